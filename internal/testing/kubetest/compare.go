package kubetest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// compare refreshes an Application's status.
func (a *ArgoCD) compare(ctx context.Context, app *application) error {
	now := &app.Status
	now.Sync.ComparedTo.Source, now.Sync.ComparedTo.Sources, now.Conditions = rounded(app.Spec.Source), allRounded(app.Spec.Sources), nil
	now.Sync.ComparedTo.Destination = app.Spec.Destination
	commit, rendered, failure := a.render(ctx, app, "")
	if failure == nil {
		failure = a.checkSchemas(ctx, app, rendered.objects)
	}
	if failure != nil {
		// Argo CD goes on as if nothing were rendered, so it marks every object for pruning.
		tracked, err := a.tracked(ctx, app, nil)
		now.Sync.Status, now.Conditions = "Unknown", []condition{{"ComparisonError", failure.Error()}}
		now.Sync.Revisions, now.Resources = nil, nil
		for _, live := range tracked {
			now.Resources = append(now.Resources, resource{Ref: refOf(live), Status: "Unknown", Hook: isHook(live), RequiresPruning: !a.copied(app, live)})
		}
		return cmp.Or(err, ctx.Err())
	}
	if slices.ContainsFunc(rendered.hooks, func(hook *Object) bool { return hook.GetAnnotations()[helmHook] == "pre-delete" }) &&
		!slices.Contains(app.object.GetFinalizers(), preDeleteFinalizer) {
		app.object.SetFinalizers(append(app.object.GetFinalizers(), preDeleteFinalizer))
	}
	now.Sync.Revision, now.Sync.Revisions = commit, nil
	if app.Spec.Sources != nil {
		now.Sync.Revision, now.Sync.Revisions = "", []string{commit}
	}
	extra, err := a.extraneous(ctx, app, rendered)
	if err != nil {
		return err
	}
	wasWell := now.Sync.Status == "Synced" && now.Health.Status == "Healthy"
	now.Sync.Status, now.Health.Status, now.Resources = "Synced", "Healthy", nil
	for _, object := range rendered.skipped {
		now.Resources = append(now.Resources, resource{Ref: refOf(object)})
	}
	for _, object := range rendered.objects {
		live, err := a.cluster.get(ctx, refOf(object))
		if err != nil {
			return err
		}
		found := resource{Ref: refOf(object), Status: "Synced"}
		if live == nil || a.applied[found.Ref] != content(object) || live.GetAnnotations()[trackingAnnotation] != object.GetAnnotations()[trackingAnnotation] {
			found.Status, now.Sync.Status = "OutOfSync", "OutOfSync"
		}
		now.Resources = append(now.Resources, found)
		health, err := a.runWorkload(ctx, live)
		if err != nil {
			return err
		}
		now.Health.Status = cmp.Or(health, now.Health.Status)
	}
	for _, live := range extra {
		found := resource{Ref: refOf(live), Hook: isHook(live), RequiresPruning: !a.copied(app, live)}
		if found.RequiresPruning && !found.Hook {
			now.Sync.Status, found.Status = "OutOfSync", "OutOfSync"
		}
		now.Resources = append(now.Resources, found)
	}
	if !wasWell && now.Sync.Status == "Synced" && now.Health.Status == "Healthy" && now.OperationState != nil {
		a.note("healthy", app)
	}
	return nil
}

// checkSchemas fails as Argo CD's comparison for a server-side apply does, on a field that the live definition lacks.
func (a *ArgoCD) checkSchemas(ctx context.Context, app *application, objects []*Object) error {
	if !slices.Contains(app.Spec.SyncPolicy.SyncOptions, "ServerSideApply=true") {
		return nil
	}
	for _, object := range objects {
		at, err := a.cluster.at(refOf(object), object.GroupVersionKind().Version)
		if err != nil || !strings.HasSuffix(refOf(object).Group, ".test") {
			continue
		}
		_, err = at.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: controllerName, Force: true, DryRun: []string{metav1.DryRunAll}})
		if err != nil && strings.Contains(err.Error(), "field not declared in schema") {
			return err
		}
	}
	return nil
}

// content is an object as text, whichever Application it belongs to.
func content(object *Object) string {
	return fmt.Sprint(annotated(object, trackingAnnotation, "").Object)
}

func (a *ArgoCD) instance(app *application) string {
	if namespace := app.object.GetNamespace(); namespace != a.namespace {
		return namespace + "_" + app.object.GetName()
	}
	return app.object.GetName()
}

func (a *ArgoCD) tracks(app *application, live *Object) bool {
	if a.label != "" {
		return live.GetLabels()[a.label] == a.instance(app)
	}
	return strings.HasPrefix(live.GetAnnotations()[trackingAnnotation], a.instance(app)+":")
}

func (a *ArgoCD) trackingID(app *application, ref Ref) string {
	return fmt.Sprintf("%s:%s/%s:%s/%s", a.instance(app), ref.Group, ref.Kind, cmp.Or(ref.Namespace, app.Spec.Destination.Namespace), ref.Name)
}

// copied tells a tracked object with another object's id. It is listed, and never pruned.
func (a *ArgoCD) copied(app *application, live *Object) bool {
	id := live.GetAnnotations()[trackingAnnotation]
	return id != "" && id != a.trackingID(app, refOf(live))
}

// tracked finds the live objects whose id names the Application, or that are in a hook's place. Argo CD
// looks everywhere; this looks at what it knows of, at the hooks, and at ConfigMaps.
func (a *ArgoCD) tracked(ctx context.Context, app *application, hooks []*Object) ([]*Object, error) {
	configMaps, err := a.cluster.list(ctx, "ConfigMap", app.Spec.Destination.Namespace, "")
	if err != nil {
		return nil, err
	}
	var candidates []Ref
	for _, known := range app.Status.Resources {
		candidates = append(candidates, known.Ref)
	}
	others := slices.Clone(hooks)
	for _, configMap := range configMaps {
		others = append(others, &configMap)
	}
	for _, other := range others {
		if !slices.Contains(candidates, refOf(other)) {
			candidates = append(candidates, refOf(other))
		}
	}
	var tracked []*Object
	for _, ref := range candidates {
		live, err := a.cluster.get(ctx, ref)
		if err != nil {
			return nil, err
		}
		inHooksPlace := slices.ContainsFunc(hooks, func(hook *Object) bool { return refOf(hook) == ref })
		if live != nil && (inHooksPlace || a.tracks(app, live)) {
			tracked = append(tracked, live)
		}
	}
	return tracked, nil
}

func (a *ArgoCD) extraneous(ctx context.Context, app *application, rendered manifests) ([]*Object, error) {
	tracked, err := a.tracked(ctx, app, rendered.hooks)
	known := slices.Concat(rendered.objects, rendered.skipped)
	return slices.DeleteFunc(tracked, func(live *Object) bool {
		return slices.ContainsFunc(known, func(object *Object) bool { return refOf(object) == refOf(live) })
	}), err
}

func hasOption(object *Object, option string) bool {
	return strings.Contains(object.GetAnnotations()[optionsAnnotation], option)
}
