package cli

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

var runForceFlag = flag{name: forceFlag.name, kind: switchFlag, usage: "apply empty plans too, as after a new key for the state in $TF_ENCRYPTION"}

func runCommand() *command {
	return &command{
		name: "run", group: groupRollout, summary: "apply the config at the versions in use",
		details: "Plans every step, and applies those with changes that the gate lets through.\n" +
			"It moves no module to a newer release: `terrace update` does that.\nWith --config, the config is stored in the bucket.",
		examples: []string{"terrace run --config config.yaml", "terrace run --prefix dev --cloud local --steps net,apps"},
		flags:    onConfig(slices.Concat([]flag{stepsFlag, runForceFlag, moveFlag, eventsFlag, reportFlag, bucketDelayFlag}, gateFlags, workFlags)...),
		backend:  true, sources: true,
		run: func(ctx context.Context, c *invocation) error {
			c.notifies = true
			return c.openAndPerform(ctx, rolloutUse{request: c.request(rollout.Run), work: steps.Run, publishes: true})
		},
	}
}
