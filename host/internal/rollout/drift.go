package rollout

import (
	"context"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Drift plans what was last applied, so that only changes made outside terrace show.
func (r *Rollout) Drift(ctx context.Context) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.readRecords(ctx); err != nil {
			return err
		}
		names := slices.Concat(r.env.StepNames(), r.env.Orphans(r.records))
		if err := environment.CheckSteps(r.Steps, names); err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return len(r.Steps) > 0 && !slices.Contains(r.Steps, name) })
		if err := r.prepareToRead(ctx); err != nil {
			return err
		}
		if err := r.checkStoredTools(ctx, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return r.whyNoDrift(name) != "" })); err != nil {
			return err
		}
		w := r.configuredWave(ctx, "cannot tell which steps have config changes that are not applied yet")
		r.inRelease(w.release, func() []event.StepResult {
			results := make([]event.StepResult, len(names))
			var group sync.WaitGroup
			for i, name := range names {
				group.Go(func() {
					b := r.storedBench(name, i)
					if t := w.turn(name); t != nil && t.record.Receipt != nil {
						b.result.ConfigChanged = b.follow(ctx, t) != nil || t.record.Receipt.ContentKey != t.contentKey
					}
					status, err := b.drift(ctx)
					b.finish(ctx, status, err)
					results[i] = b.result
				})
			}
			group.Wait()
			return results
		})
		return nil
	})
}

func (b *bench) drift(ctx context.Context) (event.Status, error) {
	if b.result.Reason = b.whyNoDrift(b.name()); b.result.Reason != "" {
		return event.Skipped, nil
	}
	if err := b.sit(ctx, b.rank); err != nil {
		return "", err
	}
	if err := b.checkState(ctx); err != nil {
		return "", err
	}
	packed, err := b.env.StoredBundle(ctx, b.name(), b.record.Receipt.Bundle)
	if err != nil {
		return "", err
	}
	planned, err := b.planBundle(ctx, packed, worker.PlanOptions{})
	if err != nil || planned.Empty() {
		return event.Unchanged, err
	}
	return event.Drifted, nil
}

func (r *Rollout) whyNoDrift(name string) string {
	record := r.records.Step(name)
	switch {
	case record.Attempt != nil, r.records.LeftByAgent(name):
		return "partly applied, so there is nothing settled to compare with"
	case record.Unit != nil && record.Unit.Retained:
		return "it has left, and its resources are retained"
	case record.Receipt == nil:
		return "terrace has not applied it yet"
	case r.records.AppliedByAgent(name):
		return "the Infralib agent has applied it since terrace did; `terrace run` records it again"
	}
	return ""
}
