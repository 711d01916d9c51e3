package rollout

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/tools"
)

// Pipeline is a run of a Terragrunt repository.
type Pipeline struct {
	Project *pipelines.Project
	Access  pipelines.Access
	// Env is Terragrunt's environment, with its auth provider command.
	Env []string
}

type pipeline struct {
	*Rollout
	Pipeline
	turns map[string]*terragruntTurn
	// states maps the places of states to the units that this run keeps there.
	states sync.Map
	// begin records that head is about to change something.
	begin func() error
}

// RunPipeline plans or applies the units that a range of commits changes. The environment needs no backend.
func (r *Rollout) RunPipeline(ctx context.Context, what Pipeline) (*event.Summary, error) {
	p := &pipeline{Rollout: r, Pipeline: what, turns: map[string]*terragruntTurn{}}
	return r.perform(ctx, p.run)
}

func (p *pipeline) run(ctx context.Context) error {
	if err := p.checkSteering(); err != nil {
		return err
	}
	bases, err := p.findBases(ctx)
	if err != nil {
		return err
	}
	if err := p.record(ctx, bases...); err != nil {
		return err
	}
	changes, err := p.Project.Compare(ctx, bases...)
	if err != nil {
		return err
	}
	for _, warning := range changes.Warnings {
		p.bus.Warn(warning)
	}
	// A commit that applied nothing stays out of the record, so that reverting it has nothing to undo.
	p.begin = sync.OnceValue(func() error { return p.record(ctx, append(bases, changes.Head)...) })
	steps, err := p.Project.Steps(ctx, changes, p.Access)
	if err != nil {
		return err
	}
	if len(steps) == 0 {
		p.bus.Notice(fmt.Sprintf("No unit changed between %s and %s.", pipelines.Short(changes.Base), pipelines.Short(changes.Head)))
	} else if err := p.useDefaultTool(ctx); err != nil {
		return err
	} else if p.rollJobs(ctx, changes, steps) != event.Succeeded {
		return nil
	}
	return p.record(ctx, changes.Head)
}

func (p *pipeline) record(ctx context.Context, commits ...string) error {
	if p.writer == nil {
		return nil
	}
	return p.writer.SavePipelineCommits(ctx, commits...)
}

// findBases reads the record under the lease, since another apply may be about to move it.
func (p *pipeline) findBases(ctx context.Context) (recorded []string, err error) {
	if err := p.Project.CheckCurrent(ctx, p.bus.Warn); err != nil {
		return nil, err
	}
	if p.Project.Apply && p.env.Ledger != nil {
		if err := p.prepareBackend(ctx); err != nil {
			return nil, err
		}
		if err := p.takeLease(ctx); err != nil {
			return nil, err
		}
		if err := p.env.Claim(ctx, p.writer); err != nil {
			return nil, err
		}
		if recorded, err = p.writer.PipelineCommits(ctx); err != nil {
			return nil, err
		}
	}
	return p.Project.Bases(ctx, recorded)
}

func (p *pipeline) useDefaultTool(ctx context.Context) error {
	if p.env.Ledger == nil || p.env.Identity.BucketMissing {
		return nil
	}
	catalog, err := tools.Read(ctx, p.env.Ledger.Tools())
	if err != nil || catalog.Default == (tools.Name{}) {
		return err
	}
	build := catalog.Build(catalog.Default, runtime.GOOS+"/"+runtime.GOARCH)
	if build == nil {
		return fmt.Errorf("the default tool %s has no build for this machine; add one with `terrace tool add %[1]s %s`", catalog.Default, p.Target)
	}
	path, err := p.env.UnpackTool(ctx, build)
	p.Env = append(p.Env, "TG_TF_PATH="+path)
	return err
}

func (p *pipeline) rollJobs(ctx context.Context, changes *pipelines.Changes, steps []pipelines.Step) event.Status {
	nodes := map[string]*node{}
	for _, step := range steps {
		t := &terragruntTurn{run: p, step: step, bench: &bench{Rollout: p.Rollout, seat: seat{slots: p.slots}, result: event.StepResult{
			Name: step.Path, Type: "terragrunt", Release: 1, Needs: step.After, Modules: []event.ModuleVersion{}, Revision: step.Commit,
		}}}
		p.turns[step.Path], nodes[step.Path] = t, &node{name: step.Path, task: t}
		for _, name := range step.After {
			nodes[step.Path].before = append(nodes[step.Path].before, nodes[name])
		}
	}
	release := event.Release{Index: 1, Of: 1, Sources: []event.SourceVersion{{URL: p.Project.Name, Version: pipelines.Short(changes.Head)}}}
	return p.inRelease(release, func() (results []event.StepResult) {
		for i, job := range changes.Jobs {
			p.bus.Notice(fmt.Sprintf("Job %d of %d: %s", i+1, len(changes.Jobs), job.Kind))
			var together []*node
			for _, name := range job.Units {
				together = append(together, nodes[name])
			}
			runNodes(ctx, together, scheduling{parallel: p.Jobs > 1})
		}
		for _, step := range steps {
			results = append(results, p.turns[step.Path].result)
		}
		return results
	})
}
