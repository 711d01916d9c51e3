package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

func planCommand() *command {
	return &command{
		name: "plan", group: groupRollout, summary: "show what a run would change, and change nothing",
		details:  "Shows each step's changes, the gate's verdict and the digest to approve.\nIt needs no lease, so it works beside a run.",
		examples: []string{"terrace plan --config config.yaml", "terrace plan --update --detailed-exitcode"},
		flags: onEnvironment(slices.Concat([]flag{
			{name: "update", kind: switchFlag, usage: "plan the next release of an update"}, toFlag,
			{name: "detailed-exitcode", kind: switchFlag, usage: "exit with 2 if there are changes"}, stepsFlag, jsonFlag, reportFlag,
		}, workFlags)...),
		backend: true,
		run: func(ctx context.Context, c *call) error {
			if c.chosen("to") && !c.on("update") {
				return errors.New("--to goes with --update")
			}
			return c.withEnvironment(ctx, environment.NeedConfig, func(env *environment.Environment) error {
				return c.roll(ctx, env, job{
					resume: []string{"plan"}, steps: c.list("steps"), reads: true,
					do: func(ctx context.Context, r *rollout.Rollout) (*event.Summary, error) {
						return r.Plan(ctx, c.on("update"), c.text("to"))
					},
				})
			})
		},
	}
}
