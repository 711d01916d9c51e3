package cli

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

func driftCommand() *command {
	return &command{
		name: "drift", group: groupInspect, summary: "find changes that were made outside terrace",
		details: "Plans what was last applied, so config changes that are not applied yet do not count.\n" +
			"Exits with 2 if there is drift, and tells the notifiers that subscribe to it.",
		examples: []string{"terrace drift --prefix dev --cloud local"},
		flags:    onEnvironment(slices.Concat([]flag{stepsFlag, jsonFlag, reportFlag}, workFlags)...),
		backend:  true, sources: true,
		run: func(ctx context.Context, c *invocation) error {
			c.notifies = true
			return c.withEnvironment(ctx, environment.NeedConfig, func(env *environment.Environment) error {
				return c.roll(ctx, env, job{
					resume: []string{"drift"}, steps: c.list("steps"), reads: true,
					do: func(ctx context.Context, r *rollout.Rollout) (*event.Summary, error) { return r.Drift(ctx) },
				})
			})
		},
	}
}
