package argocd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

// expectation ties a change of the plan to its object.
type expectation struct {
	App, Object kube.Key
	// Version is that of the API in which the change is spelled, if any.
	Version string
	// Uncertain says that the sync may do less than the change says.
	Uncertain bool
}

// watch holds the objects that an apply may touch, as they were before it. It is safe for concurrent use.
type watch struct {
	*session
	changes map[string]sdk.Change
	// unrendered are the Applications whose additions and changes no plan could list in full.
	unrendered map[kube.Key]bool

	mu      sync.Mutex
	objects map[kube.Key]*watched
}

type watched struct {
	expectation
	// before is nil for an object that did not exist.
	before *kube.Object
}

// startWatch reads what the plan names, before anything is written.
func (s *session) startWatch(ctx context.Context, plan sdk.Plan, approved orders) (*watch, error) {
	ctx, cancel := s.limited(ctx)
	defer cancel()
	w := &watch{session: s, changes: map[string]sdk.Change{}, unrendered: map[kube.Key]bool{}, objects: map[kube.Key]*watched{}}
	for _, change := range plan.Changes {
		w.changes[change.Address] = change
	}
	expected := approved.Expected
	for _, order := range approved.Syncs {
		w.unrendered[order.App] = order.Rendered == nil
		for _, key := range slices.Concat(order.Rendered, order.Prunes) {
			expected = append(expected, expectation{App: order.App, Object: key})
		}
	}
	return w, w.read(ctx, w.add(expected))
}

// include adds what Argo CD lists for an Application that is about to be synced.
func (w *watch) include(ctx context.Context, app *application.Application) error {
	return w.read(ctx, w.add(listedIn(app, app.Status.Resources)))
}

func listedIn(app *application.Application, resources []application.Resource) (listed []expectation) {
	if !app.InCluster() {
		return nil
	}
	for _, resource := range resources {
		listed = append(listed, expectation{App: app.Key(), Object: resource.Key})
	}
	return listed
}

// add returns those that are new. The first mention of an object counts.
func (w *watch) add(expected []expectation) (added []*watched) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, one := range expected {
		if w.objects[one.Object] == nil && !strings.HasSuffix(one.Object.Name, anyName) {
			w.objects[one.Object] = &watched{expectation: one}
			added = append(added, w.objects[one.Object])
		}
	}
	return added
}

func (w *watch) read(ctx context.Context, objects []*watched) error {
	return w.getAll(ctx, objects, func(object *watched, live *kube.Object) {
		object.before = live
		if live != nil {
			object.Version = live.GroupVersionKind().Version
		}
	})
}

// getAll calls use for one object at a time.
func (w *watch) getAll(ctx context.Context, objects []*watched, use func(*watched, *kube.Object)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, object := range objects {
		group.Go(func() error {
			return kube.Retry(ctx, func() error {
				live, err := w.client.GetAs(ctx, object.Object, object.Version)
				if err != nil {
					return err
				}
				w.mu.Lock()
				defer w.mu.Unlock()
				use(object, live)
				return nil
			})
		})
	}
	return group.Wait()
}

func (w *watch) existed(key kube.Key) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.objects[key] != nil && w.objects[key].before != nil
}

// isOwnWork says that a live object is known to have been made by this apply.
func (w *watch) isOwnWork(live *kube.Object) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	object := w.objects[kube.KeyOf(live)]
	return object != nil && (object.before == nil || object.before.GetUID() != live.GetUID())
}

// check reports what the apply did otherwise than planned. What it left undone counts only if it has finished.
func (w *watch) check(ctx context.Context, finished bool) {
	ctx, cancel := w.limited(ctx)
	defer cancel()
	deviations, err := w.deviations(ctx, finished)
	if err != nil {
		deviations = append(deviations, sdk.Deviation{Address: "what the apply did", Found: fmt.Sprintf("it could not be checked: %v", err)})
	}
	slices.SortFunc(deviations, func(a, b sdk.Deviation) int { return cmp.Compare(a.Address, b.Address) })
	for _, deviation := range deviations {
		w.say("Not as planned: %s: %s", deviation.Address, deviation.Found)
		if w.step.Report != nil {
			w.step.Report(deviation)
		}
	}
}

func (w *watch) deviations(ctx context.Context, finished bool) (deviations []sdk.Deviation, err error) {
	if err := kube.Retry(ctx, func() error { return w.client.Discover(ctx) }); err != nil {
		return nil, err
	}
	// What an Application lists only now did not exist before.
	for key := range w.unrendered {
		app, err := w.handle(key).Get(ctx)
		if err != nil {
			return nil, err
		}
		if app != nil && finished {
			w.add(listedIn(app, slices.DeleteFunc(app.Resources(), func(resource application.Resource) bool { return resource.Status == "" })))
		}
	}
	err = w.getAll(ctx, slices.Collect(maps.Values(w.objects)), func(object *watched, after *kube.Object) {
		address := w.address(object.App, object.Object)
		result := outcome{watched: object, after: after, change: w.changes[address], unrendered: w.unrendered[object.App]}
		found := result.excess()
		if found == "" && finished && !object.Uncertain {
			found = result.shortfall()
		}
		if found != "" {
			deviations = append(deviations, sdk.Deviation{Address: address, Planned: result.change.Action, Found: found})
		}
	})
	return deviations, err
}

// outcome is what has become of an object.
type outcome struct {
	*watched
	// after is nil for an object that does not exist.
	after *kube.Object
	// change is zero for an object that the plan lacks.
	change     sdk.Change
	unrendered bool
}

// excess says what happened beyond the plan, if anything.
func (o outcome) excess() string {
	action := o.change.Action
	switch {
	case o.before == nil && o.after != nil && action == "" && !o.unrendered:
		return "it was added"
	case o.before == nil, action == sdk.ActionDestroy, action == sdk.ActionReplace:
		return ""
	case o.after == nil:
		return "it was deleted"
	case o.before.GetUID() != o.after.GetUID():
		return "it was deleted and made anew"
	case o.unrendered:
		return ""
	}
	planned := o.plannedFields()
	written := changedFields(compare.Difference{Before: o.before, After: o.after}.WithoutOthers(o.after))
	if unplanned := without(written, planned); len(unplanned) > 0 {
		return "it changed in " + words.Some(unplanned)
	}
	return ""
}

// shortfall says what was planned and did not happen, if anything.
func (o outcome) shortfall() string {
	action := o.change.Action
	switch {
	case action == "":
		return ""
	case action == sdk.ActionDestroy && o.after != nil && o.after.GetDeletionTimestamp() == nil:
		return "it still exists"
	case action != sdk.ActionDestroy && o.after == nil:
		return "it does not exist"
	case action != sdk.ActionChange || o.before == nil:
		return ""
	}
	if undone := without(o.plannedFields(), changedFields(compare.Difference{Before: o.before, After: o.after})); len(undone) > 0 {
		return "it did not change in " + words.Some(undone)
	}
	return ""
}

func (o outcome) plannedFields() []string {
	return compare.ChangedFields(o.change.Before, o.change.After)
}

// changedFields spells them as a plan does.
func changedFields(d compare.Difference) []string {
	return compare.ChangedFields(compare.Difference{Before: compare.Bare(d.Before), After: compare.Bare(d.After)}.Show())
}

func without(all, others []string) []string {
	return slices.DeleteFunc(all, func(one string) bool { return slices.Contains(others, one) })
}
