package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor/cloudjob"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/sdk"
)

// session is the worker with a step's bundle, here or in cloud jobs.
type session interface {
	Plan(context.Context, worker.PlanOptions) (*plan.Plan, error)
	Apply(context.Context) (plan.Outputs, error)
	Outputs(context.Context) (plan.Outputs, error)
	Exec(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int, err error)
	Versions() worker.Versions
	ProviderLock() worker.ProviderLock
	Close() error
}

// open hands a bundle to the worker.
func (b *bench) open(ctx context.Context, packed *bundle.Bundle) (err error) {
	if b.log == nil {
		if b.log, err = b.openLog(b.name()); err != nil {
			return err
		}
		b.result.Log = b.log.path
	}
	work := worker.Job{
		Bundle: packed, ReadOnly: b.writer == nil, Log: b.log, Phase: b.phase, Warn: b.warnOfStep, Former: b.formerModules(packed),
		ProviderLock: worker.ProviderLock{Constraints: b.record.ProviderLock.Constraints, Content: []byte(b.record.ProviderLock.Content)},
	}
	if err := b.giveTool(ctx, &work); err != nil {
		return err
	}
	if b.record.Receipt != nil {
		work.Lineage = b.record.Receipt.Lineage
	}
	if b.logins != nil {
		if work.Logins, err = b.logins(ctx); err != nil {
			return err
		}
	}
	if b.InJobs {
		return b.openInJobs(ctx, work)
	}
	b.folder = b.workFolder(ctx)
	if work.Dir = b.folder; b.ProviderCache {
		work.CacheDir = filepath.Join(b.env.Home, "cache")
	}
	if err := b.env.Equip(ctx, &work, b.placement.Cluster); err != nil {
		return err
	}
	opened, err := worker.Open(ctx, work)
	if err == nil {
		b.session = opened
	}
	return err
}

func (b *bench) openInJobs(ctx context.Context, work worker.Job) error {
	if err := b.storeLogins(ctx, work.Logins); err != nil {
		return err
	}
	watcher := cloudjob.Watcher{Log: b.log, Phase: b.phase, Warn: b.warnOfStep, Link: func(url string) {
		b.result.Job = url
		fmt.Fprintln(b.log, "terrace: job", url)
	}}
	b.session = b.jobs.Open(cloudjob.Work{
		Watcher: watcher, Bundle: work.Bundle, Placement: b.placement, Tool: b.choice,
		ProviderLock: work.ProviderLock, Former: work.Former, Logins: work.Logins, Lineage: work.Lineage, ReadOnly: work.ReadOnly,
	})
	return nil
}

// storeLogins does nothing without the lease: other environments share these secrets.
func (r *Rollout) storeLogins(ctx context.Context, logins []sdk.Login) error {
	if r.writer == nil {
		return nil
	}
	for _, login := range logins {
		_, err := r.storedLogins.Get(login.URL, func() (struct{}, error) {
			err := r.writer.UpdateInstallation(ctx, func(next *ledger.Installation) {
				next.Logins = slices.Compact(slices.Sorted(slices.Values(append([]string{login.URL}, next.Logins...))))
			})
			if err == nil {
				err = r.jobs.StoreLogin(ctx, login)
			}
			return struct{}{}, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// formerModules leaves out those that moved to another step, which takes them over.
func (b *bench) formerModules(packed *bundle.Bundle) (names []string) {
	for _, applied := range b.records.State.Step(b.name()).Modules {
		stays := slices.ContainsFunc(packed.Modules, func(module bundle.Module) bool { return module.Name == applied.Name })
		moved := slices.ContainsFunc(b.env.Config.Steps, func(step *config.Step) bool {
			return step.Name != b.name() && step.Type.Value == packed.Type && step.Module(applied.Name) != nil
		})
		if !stays && !moved {
			names = append(names, applied.Name)
		}
	}
	return names
}

// workFolder is the same for every command, since its path can show in a plan.
// Only a command that reads steps aside, when a rollout is using the folder.
func (b *bench) workFolder(ctx context.Context) string {
	folder := b.ownFolder()
	if b.writer != nil {
		return folder
	}
	probe, busy := context.WithCancel(ctx)
	defer busy()
	if worker.AwaitFolder(probe, folder, busy) != nil {
		return b.readingFolderOf(b.name())
	}
	return folder
}

func (b *bench) ownFolder() string { return b.folderOf(b.name()) }

func (b *bench) close() {
	if b.session != nil {
		if err := b.session.Close(); err != nil {
			b.warnOfStep(err.Error())
		}
		b.session = nil
	}
}

// beginTask publishes the start of a plan or an apply, and returns what publishes its end.
func (b *bench) beginTask(apply, destroy bool) (end func(*plan.Plan, error)) {
	started := event.Task{Apply: apply, Destroy: destroy, StepType: b.result.Type, Release: b.result.Release}
	b.bus.Publish(event.Event{Type: event.TaskStarted, Step: b.name(), Task: &started})
	return func(planned *plan.Plan, err error) {
		finished := started
		if finished.Plan = planned; err != nil {
			finished.Error = b.env.Secrets.String(err.Error())
		}
		b.bus.Publish(event.Event{Type: event.TaskFinished, Step: b.name(), Task: &finished})
	}
}

// planBundle opens a bundle, plans it and notes the plan in the result.
func (b *bench) planBundle(ctx context.Context, packed *bundle.Bundle, options worker.PlanOptions) (planned *plan.Plan, err error) {
	end := b.beginTask(false, options.Destroy)
	defer func() { end(planned, err) }()
	ctx, done := b.withinLimit(ctx)
	defer func() { err = done(err) }()
	if err := b.open(ctx, packed); err != nil {
		return nil, err
	}
	if b.writer == nil {
		// Opening the folder has read how an apply ended that outlived its terrace.
		b.killed = mayHaveBeenKilled(b.record.Attempt)
	}
	b.warnOfOlderTool(ctx)
	if planned, err = b.session.Plan(ctx, options); err != nil {
		return nil, err
	}
	kept := b.session.ProviderLock()
	b.ran, b.providerLock = b.session.Versions(), ledger.ProviderLock{Constraints: kept.Constraints, Content: string(kept.Content)}
	if err := b.checkRanVersion(); err != nil {
		return nil, err
	}
	b.result.Plan, b.result.Changes = planned, planned.Counts()
	b.log.writePlan(planned)
	return planned, nil
}

func (b *bench) applyPlan(ctx context.Context, destroy bool) (plan.Outputs, error) {
	end := b.beginTask(true, destroy)
	ctx, done := b.withinLimit(ctx)
	outputs, err := b.session.Apply(ctx)
	err, b.ran.Lineage = done(err), b.session.Versions().Lineage
	if err != nil {
		b.killed = errors.Is(err, worker.ErrKilled)
		err = b.rescueState(ctx, err)
	}
	end(nil, err)
	return outputs, err
}

// withinLimit interrupts work that takes the step past its limit. done explains that work's error.
func (b *bench) withinLimit(ctx context.Context) (_ context.Context, done func(error) error) {
	if b.limit == 0 {
		return ctx, func(err error) error { return err }
	}
	began := time.Now()
	overdue := fmt.Errorf("interrupted at its timeout of %s; the same command resumes the work", b.limit)
	ctx, cancel := clock.CancelAfter(ctx, b.limit-b.worked, overdue)
	return ctx, func(err error) error {
		defer cancel()
		if b.worked += time.Since(began); err != nil && errors.Is(context.Cause(ctx), overdue) {
			return fmt.Errorf("%w\n%w", overdue, err)
		}
		return err
	}
}
