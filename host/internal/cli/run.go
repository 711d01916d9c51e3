package cli

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

var runForceFlag = flag{name: forceFlag.name, kind: switchFlag, usage: "apply empty plans too, as after a new key for the state in $TF_ENCRYPTION"}

func runCommand() *command {
	return &command{
		name: "run", group: groupRollout, summary: "apply the config at the versions in use",
		details: "Plans every step, and applies those with changes that the gate lets through.\n" +
			"It moves no module to a newer release: `terrace update` does that.\nWith --config, the config is stored in the bucket.",
		examples: []string{"terrace run --config config.yaml", "terrace run --prefix dev --cloud local --steps net,apps"},
		flags:    onConfig(slices.Concat([]flag{stepsFlag, runForceFlag, eventsFlag, reportFlag, bucketDelayFlag}, gateFlags, workFlags)...),
		backend:  true, sources: true,
		run: func(ctx context.Context, c *invocation) error {
			c.notifies = true
			resume := c.withSteps("run")
			if c.on(runForceFlag.name) {
				resume = append(resume, "--"+runForceFlag.name)
			}
			return c.withEnvironment(ctx, environment.NeedConfig, func(env *environment.Environment) error {
				return c.roll(ctx, env, job{
					resume: resume, steps: c.list("steps"), publishes: true,
					do: func(ctx context.Context, r *rollout.Rollout) (*event.Summary, error) { return r.Apply(ctx) },
				})
			})
		},
	}
}
