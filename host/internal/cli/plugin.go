package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/unit"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

func pluginCommand() *command {
	return &command{
		name: "plugin", group: groupSetup, summary: "list, install, pin and verify plugins",
		examples:    []string{"terrace plugin list"},
		subcommands: []*command{pluginListCommand(), pluginInstallCommand(), pluginRemoveCommand(), pluginLockCommand(), pluginVerifyCommand()},
	}
}

// withPlugins gives work the plugins as the config and its lock see them. Only
// a stored config needs a plugin started: the backend that holds it.
func (c *invocation) withPlugins(ctx context.Context, work func(*environment.Environment) error) error {
	if c.configPath() == "" && c.text("prefix") != "" {
		return c.withEnvironment(ctx, environment.NeedConfig, work)
	}
	return c.withLocalPlugins(environment.NeedAccount, true, work)
}

func (c *invocation) withLocalPlugins(need environment.Need, withLock bool, work func(*environment.Environment) error) error {
	// No backend is started that could vouch for a flag, which may be a slip of the pen.
	for _, name := range slices.Sorted(maps.Keys(c.backendFlags)) {
		if findFlag(c.command.allFlags(), name) == nil {
			return unknownFlag(c.command, name)
		}
	}
	options := c.environmentOptions(need)
	if c.aboutUnits() {
		p, doc, err := c.loadDocument()
		if err != nil {
			return err
		}
		options.Units = unit.Describe(p, doc)
	}
	env, err := environment.OpenPlugins(options, withLock)
	if err != nil {
		return err
	}
	defer env.Close()
	return work(env)
}

type pluginReport[T any] struct {
	Format  int `json:"format"`
	Plugins []T `json:"plugins"`
}

func newPluginReport[T any](plugins []T) pluginReport[T] {
	return pluginReport[T]{event.Format, append([]T{}, plugins...)}
}

// showOutcomes reports what was done, also when err says that not all of it was.
func showOutcomes(c *invocation, outcomes []plugin.Outcome, err error) error {
	if err != nil && len(outcomes) == 0 {
		return err
	}
	return cmp.Or(err, show(c, newPluginReport(outcomes), drawOutcomes))
}

func drawOutcomes(s view.Screen, report pluginReport[plugin.Outcome]) {
	var rows [][]view.Cell
	for _, outcome := range report.Plugins {
		row := view.Row(outcome.Name, outcome.Version, outcome.Status, outcome.Path, outcome.Detail)
		if outcome.Failed() {
			row[2].Color, row[4].Text = view.Red, "" // The detail follows as an error.
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		s.Line(view.Plain, "No plugin is pinned or installed.")
		return
	}
	s.Table([]string{"NAME", "VERSION", "STATUS", "PATH", "NOTE"}, rows)
}

func pluginListCommand() *command {
	return &command{
		name: "list", summary: "show the plugins that terrace can find, and which it would start",
		details: "Folders are searched in this order: --plugin-dir, $" + plugin.PathEnv + ", $TERRACE_HOME/plugins, and\n" +
			"beside terrace itself. A config's constraints and lock decide which version is chosen.",
		examples: []string{"terrace plugin list --config config.yaml"},
		flags:    onEnvironment(jsonFlag),
		backend:  true,
		run: func(ctx context.Context, c *invocation) error {
			return c.withPlugins(ctx, func(env *environment.Environment) error {
				listed, err := env.Plugins.Installs.List(ctx)
				if err != nil {
					return err
				}
				return show(c, newPluginReport(listed), func(s view.Screen, _ pluginReport[plugin.Listed]) { drawPlugins(c, s, listed) })
			})
		},
	}
}

func drawPlugins(c *invocation, s view.Screen, listed []plugin.Listed) {
	if len(listed) == 0 {
		s.Line(view.Plain, "No plugin is installed; `terrace plugin install --help` says how to add one.")
		return
	}
	var rows [][]view.Cell
	for _, one := range listed {
		row := view.Row(one.Name, one.Version, "no", strings.Join(one.Kinds, ","), strings.Join(one.Capabilities, ","), one.Path)
		if one.Chosen {
			row[2] = view.Cell{Color: view.Green, Text: "yes"}
		}
		rows = append(rows, row)
	}
	s.Table([]string{"NAME", "VERSION", "CHOSEN", "KINDS", "CAPABILITIES", "PATH"}, rows)
	for _, one := range listed {
		if one.Problem != "" {
			c.warn(one.Problem)
		}
	}
}

func pluginVerifyCommand() *command {
	return &command{
		name: "verify", summary: "check plugins against their checksums, without running them",
		details:  "With a lock it checks every pinned plugin. Without one it checks that the installed plugins\nare as they were installed.",
		examples: []string{"terrace plugin verify --config config.yaml"},
		flags:    onEnvironment(jsonFlag),
		backend:  true,
		run: func(ctx context.Context, c *invocation) error {
			return c.withPlugins(ctx, func(env *environment.Environment) error {
				outcomes := env.Plugins.Installs.Verify(env.PluginNames())
				var failures diag.List
				for _, outcome := range outcomes {
					if outcome.Failed() {
						failures.Add(diag.Pos{}, outcome.Detail, "")
					}
				}
				return showOutcomes(c, outcomes, failures.Err())
			})
		},
	}
}
