package kubetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// operate runs the operation. It takes revision, pruning and options from there alone, and never retries.
func (a *ArgoCD) operate(ctx context.Context, app *application) error {
	state := app.Status.OperationState
	var asked operation
	if err := json.Unmarshal(app.Operation, &asked); err != nil {
		return err
	}
	commit, rendered, err := a.render(ctx, app, cmp.Or(append(asked.Sync.Revisions, asked.Sync.Revision)...))
	if state.Phase == "Terminating" {
		return a.terminate(ctx, app, rendered.hooks)
	}
	if err != nil {
		return a.end(ctx, app, "Error", err.Error())
	}
	if asked.Sync.DryRun {
		return a.tryObjects(ctx, app, asked, rendered.objects)
	}
	if err := a.createNamespace(ctx, app, asked); err != nil {
		return a.end(ctx, app, "Failed", err.Error())
	}
	if asked.Sync.Resources != nil {
		rendered.hooks = nil
	}
	if finished, err := a.runHooks(ctx, app, rendered.hooks, "PreSync", "Sync"); !finished {
		return err
	}
	state.SyncResult.Revision = commit
	failure := a.applyObjects(ctx, app, asked, rendered.objects)
	if err := a.prune(ctx, app, asked, rendered); err != nil {
		return err
	}
	if failure != nil {
		a.note("sync", app)
		return a.end(ctx, app, "Failed", "one or more objects failed to apply, reason: "+failure.Error())
	}
	if finished, err := a.runHooks(ctx, app, rendered.hooks, "PostSync"); !finished {
		return err
	}
	a.note("sync", app)
	for _, hook := range rendered.hooks {
		state.SyncResult.Resources = append(state.SyncResult.Resources, resource{Ref: refOf(hook), Status: "Synced"})
	}
	if err := a.deleteSucceededHooks(ctx, rendered.hooks); err != nil {
		return err
	}
	return a.end(ctx, app, "Succeeded", "successfully synced")
}

func (a *ArgoCD) end(ctx context.Context, app *application, phase, message string) error {
	app.Status.OperationState.Phase, app.Status.OperationState.Message = phase, message
	delete(app.object.Object, "operation")
	return a.compare(ctx, app)
}

func (a *ArgoCD) terminate(ctx context.Context, app *application, hooks []*Object) error {
	for _, hook := range hooks {
		if !a.holds(hook) {
			continue
		}
		if err := a.cluster.delete(ctx, refOf(hook)); err != nil {
			return err
		}
	}
	a.note("terminate", app)
	return a.end(ctx, app, "Failed", "Operation terminated")
}

func (a *ArgoCD) createNamespace(ctx context.Context, app *application, asked operation) error {
	if !slices.Contains(asked.Sync.SyncOptions, "CreateNamespace=true") {
		return nil
	}
	namespace, _ := decode(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", app.Spec.Destination.Namespace))
	if managed := app.Spec.SyncPolicy.ManagedNamespaceMetadata; managed != nil {
		namespace[0].SetLabels(managed.Labels)
		namespace[0].SetAnnotations(map[string]string{optionsAnnotation: "ServerSideApply=true"})
	}
	return a.cluster.apply(ctx, namespace[0], controllerName)
}

// applyObjects puts definitions first, and returns the last failure.
func (a *ArgoCD) applyObjects(ctx context.Context, app *application, asked operation, objects []*Object) (failure error) {
	result := &app.Status.OperationState.SyncResult
	result.Resources = nil
	for _, definitions := range []bool{true, false} {
		for _, object := range objects {
			if isDefinition(object) != definitions || !asked.selects(refOf(object)) {
				continue
			}
			outcome := resource{Ref: refOf(object), Status: "Synced"}
			if known := a.applied[outcome.Ref]; definitions && known != "" && known != content(object) {
				a.redefined[definedKind(object)] = !slices.Contains(asked.Sync.SyncOptions, "ServerSideApply=true")
			}
			if err := a.write(ctx, object, asked.Sync.SyncOptions); err != nil {
				failure, outcome.Status, outcome.Message = err, "SyncFailed", err.Error()
			} else if a.storedWhole(ctx, object) && !a.redefined[Ref{Group: outcome.Group, Kind: outcome.Kind}] {
				a.applied[outcome.Ref] = content(object)
			}
			result.Resources = append(result.Resources, outcome)
		}
	}
	return failure
}

// tryObjects only tells a replacement from an apply.
func (a *ArgoCD) tryObjects(ctx context.Context, app *application, asked operation, objects []*Object) error {
	result := &app.Status.OperationState.SyncResult
	for _, object := range objects {
		outcome := resource{Ref: refOf(object), Status: "Synced", Message: object.GetName() + " configured (dry run)"}
		if hasOption(object, "Replace=true") {
			outcome.Message = object.GetName() + " replaced (dry run)"
		}
		if asked.selects(outcome.Ref) {
			result.Resources = append(result.Resources, outcome)
		}
	}
	return a.end(ctx, app, "Succeeded", "successfully synced")
}

// storedWhole is false if the cluster has dropped a field of a spec, which leaves the object out of sync.
func (a *ArgoCD) storedWhole(ctx context.Context, object *Object) bool {
	wanted, _ := object.Object["spec"].(map[string]any)
	live, _ := a.cluster.get(ctx, refOf(object)) // The next comparison reports a failure.
	stored, _ := cmp.Or(live, &Object{}).Object["spec"].(map[string]any)
	for field := range wanted {
		if stored[field] == nil {
			return false
		}
	}
	return true
}

func (a *ArgoCD) prune(ctx context.Context, app *application, asked operation, rendered manifests) error {
	if !asked.Sync.Prune {
		return nil
	}
	extra, err := a.extraneous(ctx, app, rendered)
	if err != nil {
		return err
	}
	for _, live := range extra {
		if isHook(live) || hasOption(live, "Prune=false") || a.copied(app, live) || !asked.selects(refOf(live)) {
			continue
		}
		if err := a.cluster.delete(ctx, refOf(live)); err != nil {
			return err
		}
	}
	return nil
}
