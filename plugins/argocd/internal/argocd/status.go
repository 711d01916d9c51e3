package argocd

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

// unforeseenObjects stands in a plan for what only Argo CD's rendering could name.
const unforeseenObjects = "whatever its hooks or Force=true make anew"

// compareStatus finds what a sync would prune, and what Argo CD has found
// among objects that were not rendered here.
func (f *forecast) compareStatus(ctx context.Context, moves []move) error {
	for _, resource := range f.listed() {
		// Where Argo CD is known to prune, its word counts, or no plan could approve that.
		marked := resource.RequiresPruning && (f.current || !f.isComplete())
		if resource.Hook || movesAway(moves, f.Key(), resource.Key) ||
			f.renders(resource.Key) && !marked || !f.isComplete() && resource.Status != application.OutOfSync {
			continue
		}
		live, err := f.lookUp(ctx, f.live, resource.Key)
		switch {
		case err != nil:
			return err
		case marked || f.isComplete():
			if live != nil && f.prunes(f.Application, resource, live) {
				f.planPrune(resource.Key)
			}
		case f.current:
			f.planned[resource.Key] = plannedObject{change: unrenderedChange(live != nil, f.order.Revisions), uncertain: true}
		}
	}
	return nil
}

func (f *forecast) planPrune(key kube.Key) {
	f.planned[key] = plannedObject{change: removalOf("")}
	f.order.Prunes = append(f.order.Prunes, key)
}

// unrenderedChange has no values to show, so an approval binds the revisions that decide them.
func unrenderedChange(exists bool, revisions []string) sdk.Change {
	after, _ := json.Marshal(map[string][]string{"revisions": revisions}) // Text always encodes.
	if exists {
		return sdk.Change{Action: sdk.ActionChange, Before: []byte("{}"), After: after}
	}
	return sdk.Change{Action: sdk.ActionAdd, After: after}
}

// planUnrenderedReplacements goes by the live objects where a forecast could not tell.
func (f *forecast) planUnrenderedReplacements(ctx context.Context) error {
	for _, resource := range f.listed() {
		planned, isPlanned := f.planned[resource.Key]
		// Only Argo CD knows of a difference in a rendered object that is not planned.
		if f.isComplete() && (isPlanned || resource.Status != application.OutOfSync) || isPlanned && planned.change.Action != sdk.ActionChange {
			continue
		}
		live, err := f.lookUp(ctx, f.live, resource.Key)
		if err != nil {
			return err
		}
		mayChange := resource.Status == application.OutOfSync || !f.current
		if reason := whyReplaced(f.withLiveStatus(), resource, live, mayChange); reason != "" {
			f.planned[resource.Key] = plannedObject{change: asReplacement(planned.change, reason), uncertain: true}
		}
	}
	return nil
}

// withLiveStatus returns the wanted Application, with what Argo CD has found of the live one.
func (f *forecast) withLiveStatus() *application.Application {
	app := *f.Application
	app.Status = f.live.Status
	return &app
}

// whyReplaced says, by a live object's own options and the last dry run, why a sync would replace it. It is empty if none would.
func whyReplaced(app *application.Application, resource application.Resource, live *kube.Object, mayChange bool) string {
	switch {
	case live == nil:
		return ""
	case resource.Hook && app.InCluster() && len(application.Phases(live)) == 0:
		return ""
	case resource.Hook:
		return hookReplacement
	case resource.RequiresPruning || resource.Status == "":
		return ""
	case app.WouldReplace(resource.Key):
		return "Argo CD's dry run replaced it"
	}
	return compare.Replacement(app, live, live, mayChange)
}

// lookUp gets one of an Application's objects. One in another cluster is taken to exist.
func (s *session) lookUp(ctx context.Context, app *application.Application, key kube.Key) (*kube.Object, error) {
	if !app.InCluster() {
		return app.Track(kube.NewCore(key), s.tracking), nil
	}
	return s.client.Get(ctx, key)
}

// prunes says whether a sync deletes a live object that is no longer rendered.
func (s *session) prunes(app *application.Application, resource application.Resource, live *kube.Object) bool {
	if app.Option(live, "Prune") == "false" || live.GetDeletionTimestamp() != nil {
		return false
	}
	// The status lists a managed namespace, which no chart renders. It also lists, with
	// no sync status, what Argo CD leaves alone, such as a copy of a tracked object.
	return resource.RequiresPruning || resource.Status != "" && app.Tracks(live, s.tracking) && resource.Key != kube.KeyOf(app.Namespace())
}

// compareEarly covers what the chart renders only before its wave's kinds exist. A second sync prunes that.
func (f *forecast) compareEarly(ctx context.Context) error {
	if f.early == nil {
		return nil
	}
	second, err := f.again()
	if err != nil {
		return err
	}
	// An object with a random name is in no other rendering either.
	f.order.Late = slices.DeleteFunc(keysOf(f.manifests.Objects, f.early.Objects...), func(key kube.Key) bool { return find(second.Objects, key) == nil })
	for _, key := range keysOf(f.early.Objects, slices.Concat(f.manifests.Objects, f.manifests.Skipped)...) {
		live, err := f.client.Get(ctx, key)
		if err != nil {
			return err
		}
		if live == nil {
			f.order.Prunes = append(f.order.Prunes, key)
		} else if f.Option(live, "Prune") != "false" {
			f.planPrune(key)
		}
	}
	return nil
}

// rendersOtherwiseLate says whether the wave's kinds make more of a difference than random values.
func (f *forecast) rendersOtherwiseLate() bool {
	if f.early == nil {
		return false
	}
	differs := func(object *kube.Object) bool {
		key := kube.KeyOf(object)
		return !slices.Contains(f.order.Random, key) && (compare.Difference{Before: find(f.early.Objects, key), After: object}).Differs()
	}
	return len(f.order.Late)+len(f.order.LateHooks) > 0 || slices.ContainsFunc(f.manifests.Objects, differs) ||
		len(keysOf(f.early.Objects, slices.Concat(f.manifests.Objects, f.manifests.Skipped)...)) > 0
}
