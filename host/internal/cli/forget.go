package cli

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

func forgetCommand() *command {
	return &command{
		name: "forget", group: groupRepair, args: "STEP", summary: "drop the records of a step, and leave its resources",
		details:  "For a step that left the config, or one whose state is gone for good.",
		examples: []string{"terrace forget old-queue --config config.yaml"},
		flags:    onConfig(eventsFlag),
		backend:  true,
		run: func(ctx context.Context, c *invocation) error {
			return c.withEnvironment(ctx, environment.NeedConfig, func(env *environment.Environment) error {
				return c.roll(ctx, env, job{
					resume: []string{"forget", c.args[0]}, steps: c.args,
					do: func(ctx context.Context, r *rollout.Rollout) (*event.Summary, error) { return r.Forget(ctx) },
				})
			})
		},
	}
}
