package pipelines

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Step is a unit as the scheduler runs it.
type Step struct {
	*Change
	// Dir is its folder in a checkout.
	Dir string
	// Needs are its own dependencies, in the run or not.
	Needs []string
	// TakesOutputs says that it may have mock outputs.
	TakesOutputs bool
	// Excluded says that its exclude block keeps it from this run.
	Excluded bool
}

// Steps makes sure that each unit of the changes can authenticate, and so can those that it depends on.
func (p *Project) Steps(ctx context.Context, changes *Changes, access Access) ([]Step, error) {
	var steps []Step
	var diags diag.List
	var running []member
	for _, change := range changes.Units {
		u, command := change.tree.units[change.Path], "plan"
		if p.Apply && change.Kind == Deleted {
			command = "destroy"
		} else if p.Apply {
			command = "apply"
		}
		step := Step{Change: change, Dir: change.tree.root + "/" + change.Path, Needs: u.Dependencies, Excluded: u.excludes(command)}
		step.TakesOutputs = u.uses.outputs || len(u.Dependencies) > 0
		steps = append(steps, step)
		if step.Excluded {
			continue
		}
		diags = append(diags, change.tree.checkPointers(change.Path)...)
		for _, name := range append([]string{change.Path}, u.Dependencies...) {
			running = append(running, member{change.tree, name})
		}
	}
	if err := diags.Err(); err != nil {
		return nil, err
	}
	return steps, p.tryCredentials(ctx, running, access)
}

// Serve hands out credentials to the commands of a step until stop is called. They need the variables env.
func (p *Project) Serve(ctx context.Context, step Step, access Access) (env []string, stop func(), err error) {
	return p.serveUnit(ctx, member{step.tree, step.Path}, access)
}
