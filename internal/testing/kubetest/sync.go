package kubetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// operate runs the operation. It takes revision, pruning and options from there alone, and never retries.
func (a *ArgoCD) operate(ctx context.Context, app *application) error {
	state := app.Status.OperationState
	end := func(phase, message string) error {
		state.Phase, state.Message = phase, message
		delete(app.object.Object, "operation")
		return a.compare(ctx, app)
	}
	if state.Phase == "Terminating" {
		a.note("terminate", app)
		return end("Failed", "Operation terminated")
	}
	var asked operation
	if err := json.Unmarshal(app.Operation, &asked); err != nil {
		return err
	}
	commit, rendered, err := a.render(ctx, app, cmp.Or(append(asked.Sync.Revisions, asked.Sync.Revision)...))
	if err != nil {
		return end("Error", err.Error())
	}
	if held := slices.IndexFunc(rendered, a.holds); held >= 0 {
		state.Message = fmt.Sprintf("waiting for %s/%s", rendered[held].GetKind(), rendered[held].GetName())
		return nil
	}
	a.note("sync", app)
	state.SyncResult.Revision = commit
	if slices.Contains(asked.Sync.SyncOptions, "CreateNamespace=true") {
		namespace, _ := decode("{apiVersion: v1, kind: Namespace, metadata: {name: " + app.Spec.Destination.Namespace + "}}")
		namespace[0].SetLabels(app.Spec.SyncPolicy.ManagedNamespaceMetadata.Labels)
		if err := a.cluster.apply(ctx, namespace[0], controllerName); err != nil {
			return end("Failed", err.Error())
		}
	}
	phase, message := "Succeeded", "successfully synced"
	for _, object := range rendered {
		result := resource{Ref: refOf(object), Status: "Synced"}
		if err := a.applyRendered(ctx, object, slices.Contains(asked.Sync.SyncOptions, "ServerSideApply=true")); err != nil {
			phase, message, result.Status, result.Message = "Failed", "one or more objects failed to apply, reason: "+err.Error(), "SyncFailed", err.Error()
		} else {
			a.applied[result.Ref] = fmt.Sprint(object.Object)
		}
		state.SyncResult.Resources = append(state.SyncResult.Resources, result)
	}
	if asked.Sync.Prune {
		if err := a.prune(ctx, app, rendered); err != nil {
			return err
		}
	}
	return end(phase, message)
}

func (a *ArgoCD) prune(ctx context.Context, app *application, rendered []*Object) error {
	extra, err := a.extraneous(ctx, app, rendered)
	for _, live := range extra {
		if err == nil && !hasOption(live, "Prune=false") && !a.copied(app, live) {
			err = a.cluster.delete(ctx, refOf(live))
		}
	}
	return err
}

func (a *ArgoCD) applyRendered(ctx context.Context, object *Object, serverSide bool) error {
	if serverSide || hasOption(object, "ServerSideApply=true") {
		return a.cluster.apply(ctx, object, controllerName)
	}
	at, err := a.cluster.at(refOf(object), object.GroupVersionKind().Version)
	if err != nil {
		return err
	}
	live, err := a.cluster.get(ctx, refOf(object))
	if err != nil {
		return err
	}
	// What was decoded from JSON always encodes.
	record, _ := json.Marshal(object)
	object = annotated(object, lastApplied, string(record))
	if live == nil {
		_, err = at.Create(ctx, object, metav1.CreateOptions{FieldManager: controllerName})
		return err
	}
	wanted, _ := json.Marshal(object)
	current, _ := json.Marshal(live)
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(live.GetAnnotations()[lastApplied]), wanted, current)
	if err == nil {
		_, err = at.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: controllerName})
	}
	return err
}

func annotated(object *Object, name, value string) *Object {
	object = object.DeepCopy()
	annotations := map[string]string{name: value}
	for other, text := range object.GetAnnotations() {
		annotations[other] = cmp.Or(annotations[other], text)
	}
	object.SetAnnotations(annotations)
	return object
}
