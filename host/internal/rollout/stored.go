package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// configuredWave returns the config's steps at the versions in use, for a
// command that can do without them. On trouble it warns and returns no steps.
func (r *Rollout) configuredWave(ctx context.Context, consequence string) *wave {
	if r.Units.Set != nil {
		return r.unitWave()
	}
	err := r.openStack(ctx)
	if err == nil {
		var w *wave
		if w, err = r.newWave(ctx, r.schedule.Current(), 1, 1); err == nil {
			return w
		}
	}
	if ctx.Err() == nil {
		r.bus.Warn(fmt.Sprintf("%s: %v", consequence, err))
	}
	return &wave{Rollout: r, release: event.Release{Index: 1, Of: 1}}
}

// storedBench is a bench for a step as the records have it.
func (r *Rollout) storedBench(name string, rank int) *bench {
	record := r.records.Step(name)
	b := r.newBench(name, record.Type, 1, rank)
	b.want = r.storedWant(name)
	switch configured := r.env.Config.Step(name); {
	case record.Unit != nil:
		b.limit = record.Unit.Timeout
	case r.env.Units() != nil:
		b.result.Type = config.TypeUnit
	case record.Type == "" && configured != nil:
		b.result.Type = configured.Type.Value
	}
	if latest := record.Latest(); latest != nil {
		b.result.Needs = append(b.result.Needs, latest.Needs...)
		b.placement = latest.Placement
	}
	for _, module := range r.records.State.Step(name).Modules {
		b.result.Modules = append(b.result.Modules, event.ModuleVersion{Name: module.Name, Version: module.AppliedVersion, AppliedVersion: module.AppliedVersion})
	}
	return b
}

// lockStored takes the lease for a command that may name orphans, and that can
// work from stored bundles.
func (r *Rollout) lockStored(ctx context.Context) (w *wave, err error) {
	if err := r.readRecords(ctx); err != nil {
		return nil, err
	}
	if err := environment.CheckSteps(r.Steps, slices.Concat(r.env.StepNames(), r.env.Orphans(r.records))); err != nil {
		return nil, err
	}
	if err := r.lock(ctx); err != nil {
		return nil, err
	}
	return r.configuredWave(ctx, "using the bundles that were last applied, because the config cannot be rendered"), nil
}

// follow renders the configured step, and takes its logins and its place, which are more current than the records'.
func (b *bench) follow(ctx context.Context, configured *turn) error {
	err := configured.origin.render(ctx)
	if err == nil {
		b.logins, b.want, b.placement = configured.logins, configured.want, configured.placement
	}
	return err
}

// bundleOf prefers the config, whose credentials are current, to the bundle
// that was last applied. The configured turn is nil for an orphan.
func (b *bench) bundleOf(ctx context.Context, configured *turn) (*bundle.Bundle, ledger.Work, error) {
	cause := errors.New("it is not in the config")
	if configured != nil {
		if cause = b.follow(ctx, configured); cause == nil {
			configured.packed, cause = configured.origin.pack(ctx)
		}
		if cause == nil {
			configured.result.StartedAt = b.result.StartedAt
			return configured.packed, configured.work(), nil
		}
	}
	latest := b.record.Latest()
	if latest == nil {
		return nil, ledger.Work{}, fmt.Errorf("terrace has no stored bundle of %s, and cannot render it: %w\nPut the step in the config as it was applied", b.name(), cause)
	}
	if configured != nil {
		b.warnOfStep(fmt.Sprintf("using the bundle that was last applied: %v", cause))
	}
	packed, err := b.env.StoredBundle(ctx, b.name(), latest.Bundle)
	return packed, *latest, err
}
