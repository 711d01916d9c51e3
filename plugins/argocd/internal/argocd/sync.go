package argocd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/chart"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	// A repository server that has just restarted fails a few comparisons.
	refreshTries = 6
	refreshPause = 5 * time.Second
	// Argo CD learns of a change in the cluster within moments, but takes seconds for each
	// new definition. The pause grows with each look, to two minutes in all.
	lookTries = 11
	lookPause = 2 * time.Second
	// refreshEvery is for a change of health that makes Argo CD compare nothing, such as a definition's.
	refreshEvery = 15 * time.Second
	// stopLimit is within the time that the host grants after an interrupt.
	stopLimit = 75 * time.Second
)

// syncRun takes one Application from its write to Synced and Healthy.
type syncRun struct {
	*session
	*wanted
	handle application.Handle
	order  syncOrder
	moves  []move
	watch  *watch

	revisions []string
	// moved says that Argo CD compares a newer commit than the planned one.
	moved bool
	syncs int
	// keepsRandom says that new random values are no longer a reason to sync.
	keepsRandom bool
	// resynced are the objects that have had a further sync, and vouched those of them that count as in sync whatever Argo CD says.
	resynced, vouched []kube.Key
	// last is the Application as it was last seen, and state what was last logged of it.
	last  *application.Application
	state string
}

func (r *syncRun) sync(ctx context.Context) error {
	r.say("%s: writing the Application (wave %d)", r.name(r.Key()), r.Wave())
	if err := r.endEarlierSync(ctx, r.handle); err != nil {
		return err
	}
	if err := r.write(ctx); err != nil {
		return err
	}
	if err := r.writeDefinitions(ctx); err != nil {
		return err
	}
	app, err := r.refresh(ctx, r.handle)
	if err != nil {
		return err
	}
	if app, err = r.awaitHandOver(ctx, app, r.moves); err != nil {
		return err
	}
	if err := r.pinRevisions(app); err != nil {
		return err
	}
	if err := r.watch.include(ctx, app); err != nil {
		return err
	}
	if err := r.syncIfNeeded(ctx, app); err != nil {
		return err
	}
	return r.settle(ctx)
}

// writeDefinitions gets Argo CD out of a deadlock. For a server-side apply it compares by the live
// definitions, fails on a field that they are about to gain, and then refuses the sync that would add it.
func (r *syncRun) writeDefinitions(ctx context.Context) error {
	if len(r.order.Definitions) == 0 {
		return nil
	}
	app, err := compareOnce(ctx, r.handle)
	if err != nil {
		return err
	}
	if !strings.Contains(strings.Join(app.Blockers(), "\n"), "field not declared in schema") {
		return nil
	}
	manifests, err := r.render(ctx)
	if err != nil {
		return err
	}
	r.say("%s: writing %s first, as Argo CD cannot compare without the new fields", r.name(r.Key()), kube.Names(r.order.Definitions))
	return r.put(ctx, slices.DeleteFunc(manifests.Objects, func(object *kube.Object) bool { return !slices.Contains(r.order.Definitions, kube.KeyOf(object)) })...)
}

// render is for the API as it is now.
func (r *syncRun) render(ctx context.Context) (manifests chart.Manifests, err error) {
	if err := kube.Retry(ctx, func() error { return r.client.Discover(ctx) }); err != nil {
		return manifests, err
	}
	if manifests, err = r.releaseOf(r.wanted, r.client.API()).Render(); err != nil {
		return manifests, fmt.Errorf("render the chart: %w", err)
	}
	return manifests, nil
}

func (r *syncRun) pinRevisions(app *application.Application) error {
	r.revisions = slices.Clone(app.Revisions())
	if r.order.Revisions != nil && !slices.Equal(r.revisions, r.order.Revisions) {
		return fmt.Errorf("not synced, because its source has moved from %s to %s; run again to plan that", strings.Join(r.order.Revisions, ", "), strings.Join(r.revisions, ", "))
	}
	r.moved = r.revision != "" && len(r.revisions) > 0 && r.revisions[0] != r.revision
	if !r.moved {
		return nil
	}
	r.say("%s: %s has moved on to %.12s since the plan, which was of %.12s", r.name(r.Key()), r.Sources()[0].TargetRevision, r.revisions[0], r.revision)
	r.revisions[0] = r.revision
	if r.order.Rendered == nil {
		return errors.New("not synced, because what the planned revision would prune can no longer be checked; run again to plan the new one")
	}
	return nil
}

func (r *syncRun) syncIfNeeded(ctx context.Context, app *application.Application) error {
	if !r.order.Unchanged {
		return r.run(ctx, app, nil)
	}
	r.keepsRandom = true
	pending, _, err := r.outOfSync(ctx, app)
	if err != nil {
		return err
	}
	if r.order.Rendered == nil && len(pending) > 0 {
		return r.run(ctx, app, nil)
	}
	r.say("%s: none of its objects changes, so its hooks do not run", r.name(r.Key()))
	return nil
}

// run is one sync, if the plan has shown all that it deletes. only, if set, names its objects.
func (r *syncRun) run(ctx context.Context, app *application.Application, only []kube.Key) error {
	if r.order.Unchanged {
		if err := r.markUnfinished(ctx, unsynced); err != nil {
			return err
		}
	}
	if err := r.checkPrunes(ctx, app); err != nil {
		return err
	}
	app, err := r.tryUnrendered(ctx, app)
	if err != nil {
		return err
	}
	if err := r.checkReplacements(ctx, app, only); err != nil {
		return err
	}
	if r.order.Rendered == nil && !r.order.Unforeseen {
		if err := notShown("change or replace", r.changingObjects(app)); err != nil {
			return err
		}
	}
	r.say("%s: syncing %s", r.name(r.Key()), strings.Join(r.revisions, ", "))
	r.syncs++
	app, err = r.handle.Sync(ctx, app, application.SyncRequest{Revisions: r.revisions, Only: only})
	if err != nil {
		return r.stop(ctx, r.handle, app, err)
	}
	if state := app.Status.OperationState; state.Phase != "Succeeded" {
		return fmt.Errorf("the sync ended as %s%s", state.Phase, listed(syncFaults(state)))
	}
	// The sync may have brought new kinds. Without them, their objects count as missing.
	if r.order.NewKinds || r.order.Rendered == nil {
		return kube.Retry(ctx, func() error { return r.client.Discover(ctx) })
	}
	return nil
}

// tryUnrendered has Argo CD make a dry run of the objects that change, if they were not rendered here. Nothing else shows their new options.
func (r *syncRun) tryUnrendered(ctx context.Context, app *application.Application) (*application.Application, error) {
	if r.order.Rendered != nil {
		return app, nil
	}
	request := application.SyncRequest{Revisions: r.revisions, DryRun: true, Only: r.changingObjects(app)}
	if request.Only == nil {
		return app, nil
	}
	tried, err := r.handle.Sync(ctx, app, request)
	if err != nil {
		return nil, r.stop(ctx, r.handle, tried, err)
	}
	// A dry run that failed is left to the sync, which makes one too.
	app.Status.OperationState = tried.Status.OperationState
	return app, nil
}

// changingObjects returns those that a sync changes, and that may be older than this apply.
func (r *syncRun) changingObjects(app *application.Application) (keys []kube.Key) {
	for _, resource := range app.Resources() {
		if resource.Status == application.OutOfSync && !resource.RequiresPruning && (!app.InCluster() || r.watch.existed(resource.Key)) {
			keys = append(keys, resource.Key)
		}
	}
	return keys
}

func (r *syncRun) markUnfinished(ctx context.Context, text string) error {
	return r.edit(ctx, func(live *kube.Object) { kube.Annotate(live, unfinishedAnnotation, text) })
}

// finish gives the Application its automated sync back, if it has any.
func (r *syncRun) finish(ctx context.Context) error {
	return r.edit(ctx, func(live *kube.Object) {
		r.Overwrite(live)
		kube.Annotate(live, unfinishedAnnotation, "")
		kube.Annotate(live, unseenAnnotation, r.order.Unseen)
	})
}

func (r *syncRun) edit(ctx context.Context, change func(*kube.Object)) error {
	return r.handle.Edit(ctx, func(live *kube.Object) error {
		if live.GetResourceVersion() == "" {
			return application.ErrGone
		}
		change(live)
		return r.owner.claim(live)
	})
}

// endEarlierSync leaves no sync that could take up the new spec. Automated
// sync goes first, or it would start the next one at once.
func (s *session) endEarlierSync(ctx context.Context, handle application.Handle) error {
	err := handle.Edit(ctx, func(live *kube.Object) error {
		if live.GetResourceVersion() == "" {
			return nil
		}
		application.StopAutomation(live)
		return s.owner.claim(live)
	})
	if err != nil {
		return err
	}
	if err := handle.Terminate(ctx); err != nil && !errors.Is(err, application.ErrGone) {
		return fmt.Errorf("end the sync that was already running: %w", err)
	}
	return nil
}

// write holds back automated sync, which would prune before that is checked.
func (r *syncRun) write(ctx context.Context) error {
	if namespace := kube.NewKey(kube.Namespace, "", r.Key().Namespace); namespace.Name != r.home {
		err := kube.Retry(ctx, func() error {
			live, err := r.client.Get(ctx, namespace)
			if err != nil {
				return err
			}
			if live != nil {
				return nil
			}
			return r.client.Put(ctx, kube.NewCore(namespace), kube.Store)
		})
		if err != nil {
			return err
		}
	}
	unfinished := unsynced
	if r.order.Unchanged {
		unfinished = unconfirmed
	}
	return r.handle.Edit(ctx, func(live *kube.Object) error {
		r.Overwrite(live)
		application.StopAutomation(live)
		kube.Annotate(live, unfinishedAnnotation, unfinished)
		return r.owner.claim(live)
	})
}

func compareOnce(ctx context.Context, handle application.Handle) (*application.Application, error) {
	app, err := handle.Refresh(ctx)
	if err != nil {
		return nil, fmt.Errorf("wait for Argo CD to compare it: %w; check that the application controller runs, and watches the namespace %s", err, handle.Key.Namespace)
	}
	return app, nil
}

func (s *session) refresh(ctx context.Context, handle application.Handle) (*application.Application, error) {
	for try := 1; ; try++ {
		app, err := compareOnce(ctx, handle)
		if err != nil {
			return nil, err
		}
		blockers := app.Blockers()
		if len(blockers) == 0 {
			return app, nil
		}
		if try == refreshTries || s.clock.sleep(ctx, refreshPause) != nil {
			return nil, errors.New("it cannot be synced" + listed(blockers))
		}
	}
}

// refreshUntil has Argo CD compare again until check has no complaint, and returns the last one after a while.
func (s *session) refreshUntil(ctx context.Context, app *application.Application, check func(*application.Application) error) (_ *application.Application, err error) {
	for try := 1; ; try++ {
		complaint := check(app)
		if complaint == nil {
			return app, nil
		}
		if try == lookTries || s.clock.sleep(ctx, time.Duration(try)*lookPause) != nil {
			return nil, complaint
		}
		if app, err = s.refresh(ctx, s.handle(app.Key())); err != nil {
			return nil, err
		}
	}
}

// checkPrunes goes by the plan's rendering if Argo CD has compared another revision than the one to sync.
func (r *syncRun) checkPrunes(ctx context.Context, app *application.Application) error {
	var unapproved []kube.Key
	for _, resource := range app.Resources() {
		if slices.Contains(r.order.Prunes, resource.Key) || !r.moved && !resource.RequiresPruning || r.moved && slices.Contains(r.order.Rendered, resource.Key) {
			continue
		}
		live, err := r.lookUp(ctx, app, resource.Key)
		if err != nil {
			return err
		}
		if live != nil && r.prunes(app, resource, live) {
			unapproved = append(unapproved, resource.Key)
		}
	}
	return notShown("prune", unapproved)
}

// checkReplacements lets a sync replace only what the plan showed so, and what this apply has made.
func (r *syncRun) checkReplacements(ctx context.Context, app *application.Application, only []kube.Key) error {
	resources := slices.Clone(app.Status.Resources)
	for _, key := range r.order.Fresh {
		if !app.Lists(key) {
			resources = append(resources, application.Resource{Key: key})
		}
	}
	var unapproved []kube.Key
	for _, resource := range resources {
		isFresh := slices.Contains(r.order.Fresh, resource.Key)
		// A hook that is not rendered any more stays as it is.
		isIdleHook := resource.Hook && r.order.Rendered != nil && !isFresh
		if isIdleHook || slices.Contains(r.order.Replaces, resource.Key) || only != nil && !slices.Contains(only, resource.Key) {
			continue
		}
		var live *kube.Object
		err := kube.Retry(ctx, func() (err error) { live, err = r.lookUp(ctx, app, resource.Key); return err })
		if err != nil {
			return err
		}
		if live == nil || r.watch.isOwnWork(live) {
			continue
		}
		if isFresh || whyReplaced(app, resource, live, resource.Status == application.OutOfSync && !r.moved) != "" {
			unapproved = append(unapproved, resource.Key)
		}
	}
	return notShown("replace", unapproved)
}

func notShown(verb string, keys []kube.Key) error {
	if len(keys) == 0 {
		return nil
	}
	return fmt.Errorf("not synced, because Argo CD would %s what the plan did not show: %s. Run again to see that in a new plan", verb, kube.Names(keys))
}

// stop ends a sync that is no longer waited for.
func (s *session) stop(ctx context.Context, handle application.Handle, last *application.Application, cause error) error {
	name := s.name(handle.Key)
	s.say("%s: terminating the sync", name)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	var faults []string
	if last != nil && last.Status.OperationState != nil {
		faults = slices.Concat(syncFaults(last.Status.OperationState), s.healthFaults(ctx, last))
	}
	if err := handle.Terminate(ctx); err != nil && !errors.Is(err, application.ErrGone) {
		s.say("%s: the sync may still run; terminate it in Argo CD", name)
		return fmt.Errorf("%w, and the sync could not be terminated: %w%s", cause, err, listed(faults))
	}
	s.say("%s: the sync was terminated", name)
	return fmt.Errorf("%w, so the sync was terminated%s", cause, listed(faults))
}
