package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

func sourceCommands() []*command {
	return []*command{{
		name: "source", group: groupConfig, summary: "look at the sources of modules",
		examples: []string{"terrace source list"},
		subcommands: []*command{{
			name: "list", summary: "show each source's releases, revision, modules and signature",
			details: "The revision and the modules are those of the highest version that the config allows. The exit\n" +
				"status is 1 if a source cannot be read or verified; the others are listed all the same.",
			examples: []string{"terrace source list --config config.yaml --json"},
			flags:    onConfig(jsonFlag), backend: true,
			run: listSources,
		}},
	}}
}

type sourceList struct {
	Format  int                `json:"format"`
	Sources []stack.SourceInfo `json:"sources"`
}

func listSources(ctx context.Context, c *invocation) error {
	need := environment.NeedDescription
	if c.configPath() == "" {
		need = environment.NeedConfig
	}
	return c.withEnvironment(ctx, need, func(env *environment.Environment) error {
		if err := cmp.Or(env.Diagnostics.Err(), env.CheckFlags()); err != nil {
			return err
		}
		list := sourceList{event.Format, stack.DescribeSources(ctx, env, env.Parameters.Lazy(ctx))}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := show(c, list, func(s view.Screen, list sourceList) { view.Sources(s, list.Sources) }); err != nil {
			return err
		}
		if slices.ContainsFunc(list.Sources, func(info stack.SourceInfo) bool { return info.Error != "" }) {
			return exitStatus(exitFailed)
		}
		return nil
	})
}
