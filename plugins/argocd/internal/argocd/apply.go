package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

func (e engine) Apply(ctx context.Context, step sdk.Step, plan sdk.Plan, log io.Writer) (map[string]sdk.Output, error) {
	var approved orders
	if err := json.Unmarshal(plan.Private, &approved); err != nil {
		return nil, fmt.Errorf("read the saved plan: %w", err)
	}
	s, err := e.open(ctx, step, log, false)
	if err != nil {
		return nil, err
	}
	if !s.cluster.Same(approved.Cluster) {
		return nil, fmt.Errorf("the plan was made for another cluster, at %s, than the step now reaches, at %s; check the kubeconfig, and run again", approved.Cluster.Server, s.cluster.Server)
	}
	watch, err := s.startWatch(ctx, plan, approved)
	if err != nil {
		return nil, err
	}
	if !step.Destroy {
		err = s.applyWanted(ctx, approved, watch)
	}
	if err == nil {
		err = s.applyRemovals(ctx, approved)
	}
	if ctx.Err() == nil {
		watch.check(ctx, err == nil)
	}
	return nil, err
}

func (s *session) applyWanted(ctx context.Context, approved orders, watch *watch) error {
	if err := s.prepare(ctx, approved); err != nil {
		return err
	}
	runs := map[kube.Key]*syncRun{}
	for _, w := range s.wanted {
		if i := slices.IndexFunc(approved.Syncs, func(order syncOrder) bool { return order.App == w.Key() }); i >= 0 {
			runs[w.Key()] = &syncRun{session: s, wanted: w, handle: s.handle(w.Key()), order: approved.Syncs[i], moves: approved.Moves, watch: watch}
		}
	}
	for _, wave := range application.Waves(s.wanted) {
		if err := s.applyWave(ctx, wave, runs); err != nil {
			return err
		}
	}
	return nil
}

// applyWave comes back to its Applications if it has added kinds, since a chart may test for those of its neighbours.
func (s *session) applyWave(ctx context.Context, wave []*wanted, runs map[kube.Key]*syncRun) error {
	var mu sync.Mutex
	var unfinished []*syncRun
	failure := inParallel(wave, func(w *wanted) error {
		return s.within(ctx, w.Key(), func(ctx context.Context) error {
			run := runs[w.Key()]
			if run == nil {
				return s.adopt(ctx, w)
			}
			if err := run.sync(ctx); err != nil {
				return err
			}
			if !run.order.CatchesUp {
				return run.finish(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			unfinished = append(unfinished, run)
			return nil
		})
	})
	if failure != nil {
		return failure
	}
	return inParallel(unfinished, func(run *syncRun) error {
		return s.within(ctx, run.Key(), func(ctx context.Context) error {
			if err := run.catchUp(ctx); err != nil {
				return err
			}
			return run.finish(ctx)
		})
	})
}

// within gives work the time of one Application, and names that in a failure.
func (s *session) within(ctx context.Context, app kube.Key, work func(context.Context) error) error {
	ctx, cancel := s.limited(ctx)
	defer cancel()
	return s.failure(app, work(ctx))
}

// prepare gives Argo CD all that it needs before the first wave.
func (s *session) prepare(ctx context.Context, approved orders) error {
	ctx, cancel := s.limited(ctx)
	defer cancel()
	for _, w := range s.wanted {
		live, err := s.client.Get(ctx, w.Key())
		if live != nil {
			err = s.owner.check(live)
		}
		if err != nil {
			return s.failure(w.Key(), err)
		}
	}
	if module := s.argoModule(); approved.Install && module != nil {
		if err := s.install(ctx, module); err != nil {
			return fmt.Errorf("install Argo CD: %w", err)
		}
	}
	if len(s.wanted) == 0 {
		return nil
	}
	home, err := s.client.Get(ctx, kube.NewKey(kube.Namespace, "", s.home))
	if err != nil {
		return err
	}
	if home == nil || !s.client.API().Has(application.Kind) {
		return fmt.Errorf("the cluster at %s has no Argo CD in the namespace %s; add the module argocd to this step or an earlier one, or correct argocd_namespace", s.client.Server, s.home)
	}
	if err := s.writeRepositories(ctx); err != nil {
		return err
	}
	return s.handOver(ctx, approved.Moves)
}

// adopt labels an Application that has nothing to sync, so that it is found once it leaves the config.
func (s *session) adopt(ctx context.Context, w *wanted) error {
	return s.handle(w.Key()).Edit(ctx, func(live *kube.Object) error {
		if live.GetResourceVersion() == "" {
			return fmt.Errorf("%w; run again to plan it", application.ErrGone)
		}
		if labelled(live) == (owner{}) && !w.Automated() {
			application.StopAutomation(live)
		}
		return s.owner.claim(live)
	})
}

func (s *session) failure(app kube.Key, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", app.Kind, s.name(app), err)
}

// inParallel lets all work finish: a sync that is cut short is worse off than one that ends.
func inParallel[T any](items []T, work func(T) error) error {
	failures := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { failures[i] = work(item) })
	}
	group.Wait()
	return errors.Join(failures...)
}
