package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

var (
	detailedFlag = flag{name: "detailed-exitcode", kind: switchFlag, usage: "exit with 2 if there are changes"}
	plansFlag    = flag{name: "out", usage: "save each plan's JSON, with its secrets in clear, as NAME.json in `DIR`"}
)

func planCommand() *command {
	return &command{
		name: "plan", group: groupRollout, summary: "show what a run would change, and change nothing",
		details:  "Shows each step's changes, the gate's verdict and the digest to approve.\nIt needs no lease, so it works beside a run.",
		examples: []string{"terrace plan --config config.yaml", "terrace plan --update --detailed-exitcode", "terrace plan --comment"},
		flags: onConfig(slices.Concat([]flag{
			{name: "update", kind: switchFlag, usage: "plan the next release of an update"}, toFlag,
			detailedFlag, stepsFlag, jsonFlag, reportFlag, plansFlag,
		}, workFlags, commentFlags)...),
		backend: true, sources: true,
		run: func(ctx context.Context, c *invocation) error {
			if c.chosen("to") && !c.on("update") {
				return errors.New("--to goes with --update")
			}
			j, err := c.planJob(func(ctx context.Context, r *rollout.Rollout) (*event.Summary, error) {
				return r.Plan(ctx, c.on("update"), c.text("to"))
			})
			if err != nil {
				return err
			}
			j.resume, j.steps = []string{"plan"}, c.list("steps")
			return c.withEnvironment(ctx, environment.NeedConfig, func(env *environment.Environment) error { return c.roll(ctx, env, j) })
		},
	}
}

// planJob returns a job that plans, and saves the plans if --out asks for them.
func (c *invocation) planJob(plan func(context.Context, *rollout.Rollout) (*event.Summary, error)) (job, error) {
	if c.chosen(plansFlag.name) {
		if err := os.MkdirAll(c.text(plansFlag.name), 0o700); err != nil {
			return job{}, diag.Errorf(diag.Pos{}, "name a folder that you can write", "--out: %v", err)
		}
	}
	return job{reads: true, do: func(ctx context.Context, r *rollout.Rollout) (*event.Summary, error) {
		r.KeepPlans = c.chosen(plansFlag.name)
		summary, err := plan(ctx, r)
		return summary, cmp.Or(err, savePlans(c.text(plansFlag.name), summary.Steps))
	}}, nil
}

// savePlans also removes the earlier file of a step that has no plan now, which would pass for a current one.
func savePlans(dir string, steps []event.StepResult) error {
	if dir == "" {
		return nil
	}
	for _, step := range steps {
		path := filepath.Join(dir, step.Name+".json")
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if step.Plan != nil && step.Plan.JSON != nil {
			if err := os.WriteFile(path, step.Plan.JSON, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}
