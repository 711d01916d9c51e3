package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
)

// survey reads the records and the sources, and finds what is wrong with the
// config before anything is written.
func (r *Rollout) survey(ctx context.Context) (err error) {
	if err := environment.CheckSteps(slices.Concat(r.Steps, slices.Collect(maps.Keys(r.Approvals))), r.env.StepNames()); err != nil {
		return err
	}
	// The sources and the bucket are both far away.
	opening, giveUp := context.WithCancel(ctx)
	defer giveUp()
	opened := make(chan error)
	go func() {
		var err error
		r.stack, err = stack.Open(opening, r.env, r.env.Facts(ctx).Parameter)
		opened <- err
	}()
	err = r.readRecords(ctx)
	if err == nil {
		err = cmp.Or(r.checkRunners(ctx), r.env.CheckEmptiedInputs(ctx))
	}
	if err != nil {
		giveUp()
	}
	if err = cmp.Or(err, <-opened); err == nil {
		r.schedule, err = r.stack.Schedule(ctx, r.records)
	}
	return err
}

// readRecords also settles which tool each step gets.
func (r *Rollout) readRecords(ctx context.Context) (err error) {
	r.records, err = r.env.Records(ctx, nil)
	if err != nil {
		return err
	}
	return r.env.KeepTools(ctx, r.records)
}

func (r *Rollout) openStack(ctx context.Context) (err error) {
	if r.stack, err = stack.Open(ctx, r.env, r.env.Facts(ctx).Parameter); err != nil {
		return err
	}
	r.schedule, err = r.stack.Schedule(ctx, r.records)
	return err
}

// checkRunners makes sure that every selected step has its tool or its engine.
func (r *Rollout) checkRunners(ctx context.Context) error {
	steps := slices.DeleteFunc(slices.Clone(r.env.Config.Steps), func(step *config.Step) bool { return !r.selected(step) })
	if err := r.env.CheckEngines(ctx, steps).Err(); err != nil {
		return err
	}
	var types []string
	for _, step := range steps {
		types = append(types, step.Type.Value)
	}
	if err := r.checkConfiguredTools(ctx); err != nil || !r.InJobs {
		return err
	}
	return r.jobs.Check(ctx, types)
}

// prepareToRead gets a command that only reads ready to plan.
func (r *Rollout) prepareToRead(ctx context.Context) (err error) {
	if err := r.checkBucket(); err != nil {
		return err
	}
	if r.key, err = r.env.DigestKey(ctx); err != nil {
		if ledger.IsUnreadable(err) || ctx.Err() != nil {
			return err
		}
		r.bus.Warn(fmt.Sprintf("these digests cannot be approved, because the environment has no key for them yet: %v", err))
		r.key = approval.NewKey()
	}
	r.warnOfOrphans(false)
	return r.env.LoadSecrets(ctx, r.records)
}

// warnOfOrphans suggests commands that read the stored config, so it says when that is another one.
func (r *Rollout) warnOfOrphans(configStored bool) {
	if r.Units.Set != nil {
		return
	}
	advice := "Remove"
	if !configStored && r.env.Config.Tree.Path != "" {
		advice = "Once a run has stored this config, remove"
	}
	for _, name := range r.env.Orphans(r.records) {
		if !slices.Contains(r.Steps, name) {
			r.bus.Warn(fmt.Sprintf("step %s is orphaned: it left the config, and its resources remain. %[3]s them with `terrace destroy --steps %[1]s %[2]s`, or keep them with `terrace forget %[1]s %[2]s`", name, r.Target, advice))
		}
	}
}
