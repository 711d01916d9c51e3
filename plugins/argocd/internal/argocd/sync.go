package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	// A repository server that has just restarted fails a few comparisons.
	refreshTries = 6
	refreshPause = 5 * time.Second
	// stopLimit is within the time that the host grants after an interrupt.
	stopLimit = 75 * time.Second
)

// sync takes one Application from its write to Synced and Healthy.
func (s *session) sync(ctx context.Context, w *wanted, order syncOrder) error {
	handle, name := s.handle(w.Key()), s.name(w.Key())
	s.say("%s: writing the Application (wave %d)", name, w.Wave())
	if err := s.endEarlierSync(ctx, handle); err != nil {
		return err
	}
	if err := s.write(ctx, w); err != nil {
		return err
	}
	app, err := s.refresh(ctx, handle)
	if err != nil {
		return err
	}
	revisions := slices.Clone(app.Revisions())
	if order.Revisions != nil && !slices.Equal(revisions, order.Revisions) {
		return fmt.Errorf("not synced, because its source has moved from %s to %s; run again to plan that", strings.Join(order.Revisions, ", "), strings.Join(revisions, ", "))
	}
	moved := w.revision != "" && len(revisions) > 0 && revisions[0] != w.revision
	if moved {
		s.say("%s: %s has moved on to %.12s since the plan, which was of %.12s", name, w.Sources()[0].TargetRevision, revisions[0], w.revision)
		revisions[0] = w.revision
	}
	if err := s.checkPrunes(ctx, app, order, moved); err != nil {
		return err
	}
	s.say("%s: syncing %s", name, strings.Join(revisions, ", "))
	if app, err = handle.Sync(ctx, app, revisions); err != nil {
		return s.stop(ctx, handle, app, err)
	}
	if state := app.Status.OperationState; state.Phase != "Succeeded" {
		return fmt.Errorf("the sync ended as %s%s", state.Phase, listed(syncFaults(state)))
	}
	if err := s.awaitHealth(ctx, handle, revisions); err != nil {
		return err
	}
	return handle.Edit(ctx, func(live *kube.Object) error {
		if live.GetResourceVersion() == "" {
			return application.ErrGone
		}
		w.Overwrite(live)
		kube.Annotate(live, unfinishedAnnotation, "")
		return s.owner.claim(live)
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
func (s *session) write(ctx context.Context, w *wanted) error {
	if namespace := kube.NewKey(kube.Namespace, "", w.Key().Namespace); namespace.Name != s.home {
		err := kube.Retry(ctx, func() error {
			live, err := s.client.Get(ctx, namespace)
			if err != nil {
				return err
			}
			if live != nil {
				return nil
			}
			return s.client.Put(ctx, kube.NewCore(namespace), kube.Store)
		})
		if err != nil {
			return err
		}
	}
	return s.handle(w.Key()).Edit(ctx, func(live *kube.Object) error {
		w.Overwrite(live)
		application.StopAutomation(live)
		kube.Annotate(live, unfinishedAnnotation, "the last apply did not end with this Application synced and healthy")
		return s.owner.claim(live)
	})
}

func (s *session) refresh(ctx context.Context, handle application.Handle) (*application.Application, error) {
	for try := 1; ; try++ {
		app, err := handle.Refresh(ctx)
		if err != nil {
			return nil, fmt.Errorf("wait for Argo CD to compare it: %w; check that the application controller runs, and watches the namespace %s", err, handle.Key.Namespace)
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

// checkPrunes goes by the plan's rendering if Argo CD has compared another revision than the one to sync.
func (s *session) checkPrunes(ctx context.Context, app *application.Application, order syncOrder, moved bool) error {
	if moved && order.Rendered == nil {
		return errors.New("not synced, because what the planned revision would prune can no longer be checked; run again to plan the new one")
	}
	var unapproved []kube.Key
	for _, resource := range app.Resources() {
		if slices.Contains(order.Prunes, resource.Key) || !moved && !resource.RequiresPruning || moved && slices.Contains(order.Rendered, resource.Key) {
			continue
		}
		live, err := s.lookUp(ctx, app, resource.Key)
		if err != nil {
			return err
		}
		if live != nil && s.prunes(app, resource, live) {
			unapproved = append(unapproved, resource.Key)
		}
	}
	if len(unapproved) > 0 {
		return fmt.Errorf("not synced, because Argo CD would prune what the plan did not show: %s. Run again to see that in a new plan", kube.Names(unapproved))
	}
	return nil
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

// awaitHealth also waits while an Application is Degraded, which many are on their way up.
func (s *session) awaitHealth(ctx context.Context, handle application.Handle, revisions []string) error {
	var state string
	app, err := handle.Refresh(ctx)
	if err == nil {
		app, err = handle.Await(ctx, func(app *application.Application) (bool, error) {
			if now := cmp.Or(app.Status.Sync.Status, "Unknown") + " and " + cmp.Or(app.Status.Health.Status, "Unknown"); now != state {
				state = now
				s.say("%s: %s", s.name(handle.Key), state)
			}
			if app.Status.Health.Status != application.Healthy {
				return false, nil
			}
			return s.synced(ctx, app, revisions)
		})
	}
	if err == nil || app == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	return fmt.Errorf("%w while it was %s%s", err, cmp.Or(state, "being compared"), listed(s.healthFaults(ctx, app)))
}

// synced accepts the two cases in which Argo CD would say OutOfSync for ever:
// a branch that has moved on, and objects that may not be pruned.
func (s *session) synced(ctx context.Context, app *application.Application, revisions []string) (bool, error) {
	if status := app.Status.Sync.Status; status != application.OutOfSync {
		return status == application.Synced, nil
	}
	if !slices.Equal(app.Revisions(), revisions) {
		return true, nil
	}
	kept := false
	for _, resource := range app.Resources() {
		if resource.Status != application.OutOfSync {
			continue
		}
		live, err := s.lookUp(ctx, app, resource.Key)
		kept = resource.RequiresPruning && live != nil && app.Option(live, "Prune") == "false"
		if !kept {
			return false, err
		}
	}
	return kept, nil
}
