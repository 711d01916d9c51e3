package rollout

import (
	"context"
	"fmt"
	"maps"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Rollback takes a step, or only one module of it, back to an earlier release
// and holds it there. Options.Steps names that step alone.
func (r *Rollout) Rollback(ctx context.Context, step *config.Step, only *config.Module, to string) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.survey(ctx); err != nil {
			return err
		}
		if _, _, err := r.schedule.Rollback(step, only, to); err != nil {
			return err
		}
		if err := r.lock(ctx); err != nil {
			return err
		}
		if err := r.encrypt(ctx); err != nil {
			return err
		}
		at, moved, err := r.schedule.Rollback(step, only, to)
		if err != nil {
			return err
		}
		w, err := r.newWave(ctx, at, 1, 1)
		if err != nil {
			return err
		}
		if err := r.storeApprovals(ctx); err != nil {
			return err
		}
		w.holds = map[string]string{}
		for _, module := range moved {
			w.holds[module.Name] = at.Modules[module].Version
		}
		if w.roll(ctx) == event.Succeeded {
			r.bus.Notice(fmt.Sprintf("%s is held at %s, until `terrace rollback %[1]s --end-hold %[3]s`. Steps that read its outputs follow at the next run.", r.Command[1], to, r.Target))
		}
		return r.adoptNewKeys(ctx)
	})
}

// Release ends the hold of a rollback on a step, or only on one module of it.
func (r *Rollout) Release(ctx context.Context, step *config.Step, only *config.Module) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) (err error) {
		remaining := func() (map[string]string, error) {
			holds := r.records.Step(step.Name).Holds
			left := maps.Clone(holds)
			maps.DeleteFunc(left, func(module, _ string) bool { return only == nil || module == only.Name })
			if len(left) == len(holds) {
				return nil, fmt.Errorf("%s is not held; `terrace status` shows what is", r.Command[1])
			}
			return left, nil
		}
		if r.records, err = r.env.Records(ctx, nil); err != nil {
			return err
		}
		if _, err := remaining(); err != nil {
			return err
		}
		if err := r.lock(ctx); err != nil {
			return err
		}
		record := r.records.Step(step.Name)
		if record.Attempt != nil {
			return fmt.Errorf("%s is partly applied; finish that first with `terrace run --steps %[1]s %s`, or with a rollback to a release that works", step.Name, r.Target)
		}
		left, err := remaining()
		if err != nil {
			return err
		}
		err = r.writer.UpdateStep(ctx, record, func(next *ledger.StepRecord) {
			if next.Holds = left; next.Waiting != nil && next.Waiting.Command[0] == r.Command[0] {
				next.Waiting = nil
			}
		})
		if err != nil {
			return err
		}
		r.bus.Notice(fmt.Sprintf("%s is no longer held: the next update moves it. To step over a bad release, name it in the source's skip_versions.", r.Command[1]))
		return nil
	})
}
