package cli

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/ops/maintain"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

func adoptCommand() *command {
	return &command{
		name: "adopt", group: groupRepair, summary: "make this prefix, or this project of units, the owner of its bucket",
		details: "A bucket refuses another project, and another prefix with the same first 10 characters. After a\n" +
			"rename, this hands it over. The next plan treats everything in it as its own.",
		examples: []string{"terrace adopt --prefix production-eu-1 --cloud local", "terrace adopt -e production --yes"},
		flags:    onEnvironment(yesFlag, eventsFlag),
		backend:  true,
		run: func(ctx context.Context, c *invocation) error {
			options := c.environmentOptions(environment.NeedBucket)
			options.AnyOwner = true
			return c.withOptions(ctx, options, func(env *environment.Environment) error {
				return c.perform(ctx, env, rolloutUse{request: c.request(rollout.Adopt), work: maintain.Adopt})
			})
		},
	}
}
