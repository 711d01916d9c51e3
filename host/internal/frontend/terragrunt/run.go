// Package terragrunt is the front end for Terragrunt repositories. It turns the units that a range of commits changes into steps of a rollout.
package terragrunt

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/host/internal/tools"
)

// Pipeline is a run of a Terragrunt repository.
type Pipeline struct {
	Project *pipelines.Project
	Access  pipelines.Access
	// Env is Terragrunt's environment, with its auth provider command.
	Env []string
}

// run is a Pipeline at work.
type run struct {
	Pipeline
	rollout *rollout.Rollout
	// locked is nil for a plan, and has no writer without a backend.
	locked *rollout.Locked
	steps  map[string]*unitStep
	// states maps the places of states to the units that this run keeps there.
	states sync.Map
	// recordBegun records that head is about to change something.
	recordBegun func() error
}

// Run plans or applies the changed units. The environment needs no backend.
func (p Pipeline) Run(ctx context.Context, r *rollout.Rollout) error {
	if err := r.Tools.CheckVariables(); err != nil {
		return err
	}
	work := &run{Pipeline: p, rollout: r, steps: map[string]*unitStep{}}
	bases, err := work.findBases(ctx)
	if err != nil {
		return err
	}
	if err := work.record(ctx, bases...); err != nil {
		return err
	}
	changes, err := p.Project.Compare(ctx, bases...)
	if err != nil {
		return err
	}
	for _, warning := range changes.Warnings {
		r.Events.Warn(warning)
	}
	// A commit that applied nothing stays out of the record, so that reverting it has nothing to undo.
	work.recordBegun = sync.OnceValue(func() error { return work.record(ctx, append(bases, changes.Head)...) })
	status, err := work.roll(ctx, changes)
	if err != nil {
		return err
	}
	if status != event.Succeeded {
		return nil
	}
	return work.record(ctx, changes.Head)
}

// writer is nil unless the run applies and has a backend.
func (p *run) writer() *ledger.Writer {
	if p.locked == nil {
		return nil
	}
	return p.locked.Writer
}

func (p *run) record(ctx context.Context, commits ...string) error {
	if p.writer() == nil {
		return nil
	}
	return p.writer().SavePipelineCommits(ctx, commits...)
}

// findBases reads the record under the lease, since another apply may be about to move it.
func (p *run) findBases(ctx context.Context) (recorded []string, err error) {
	if err := p.Project.CheckCurrent(ctx, p.rollout.Events.Warn); err != nil {
		return nil, err
	}
	switch {
	case !p.Project.Apply:
	case p.rollout.Env.Ledger == nil:
		p.locked = rollout.WithoutBucket(p.rollout)
	default:
		if recorded, err = p.lock(ctx); err != nil {
			return nil, err
		}
	}
	return p.Project.Bases(ctx, recorded)
}

func (p *run) lock(ctx context.Context) (recorded []string, err error) {
	if err := p.rollout.PrepareBackend(ctx); err != nil {
		return nil, err
	}
	if p.locked, err = rollout.TakeLease(ctx, p.rollout); err != nil {
		return nil, err
	}
	if err := p.rollout.Env.Ownership.Claim(ctx, p.writer()); err != nil {
		return nil, err
	}
	return p.writer().PipelineCommits(ctx)
}

func (p *run) roll(ctx context.Context, changes *pipelines.Changes) (event.Status, error) {
	steps, err := p.Project.Steps(ctx, changes, p.Access)
	if err != nil {
		return "", err
	}
	if len(steps) == 0 {
		p.rollout.Events.Notice(fmt.Sprintf("No unit changed between %s and %s.", pipelines.Short(changes.Base), pipelines.Short(changes.Head)))
		return event.Succeeded, nil
	}
	if err := p.useDefaultTool(ctx); err != nil {
		return "", err
	}
	release := rollout.Release{Event: rollout.OnlyRelease, Executor: p}
	release.Event.Sources = []event.SourceVersion{{URL: p.Project.Name, Version: pipelines.Short(changes.Head)}}
	for _, step := range steps {
		p.steps[step.Path] = &unitStep{run: p, step: step}
		release.Steps = append(release.Steps, p.steps[step.Path])
	}
	for i, job := range changes.Jobs {
		release.Groups = append(release.Groups, rollout.Group{Notice: fmt.Sprintf("Job %d of %d: %s", i+1, len(changes.Jobs), job.Kind), Steps: job.Units})
	}
	if p.locked == nil {
		return rollout.ReadWithoutBucket(p.rollout).Plan(ctx, release), nil
	}
	status, _ := p.locked.RunRelease(ctx, release)
	return status, nil
}

func (p *run) useDefaultTool(ctx context.Context) error {
	if p.rollout.Env.Ledger == nil || p.rollout.Env.Identity.BucketMissing {
		return nil
	}
	catalog, err := tools.Read(ctx, p.rollout.Env.Ledger.Tools())
	if err != nil {
		return err
	}
	if catalog.Default == (tools.Name{}) {
		return nil
	}
	build := catalog.Build(catalog.Default, runtime.GOOS+"/"+runtime.GOARCH)
	if build == nil {
		return fmt.Errorf("the default tool %s has no build for this machine; add one with `terrace tool add %[1]s %s`", catalog.Default, p.rollout.Target)
	}
	path, err := p.rollout.Env.Tools.Unpack(ctx, build)
	p.Env = append(p.Env, "TG_TF_PATH="+path)
	return err
}
