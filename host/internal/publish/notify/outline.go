package notify

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

// modules lists every step of the config, whichever ones the command takes.
func (c *composer) modules() sdk.Notification {
	n := sdk.Notification{Type: typeModules, Cron: c.secrets.String(c.cron), Outline: &sdk.Outline{}}
	text := []string{fmt.Sprintf("terrace %s on %s has %s", c.command, c.target(), words.Count(len(c.steps), "step"))}
	for _, step := range c.steps {
		state := sdk.StepState{Name: step.Name, Type: step.Type.Value}
		text = append(text, fmt.Sprintf("%s (%s)", step.Name, step.Type.Value))
		for _, module := range step.Modules {
			source := c.secrets.String(module.Source.Value)
			state.Modules = append(state.Modules, sdk.ModuleState{Name: module.Name, Source: source})
			text = append(text, fmt.Sprintf("  %s: %s", module.Name, source))
		}
		n.Outline.Steps = append(n.Outline.Steps, state)
	}
	if n.Cron != "" {
		text = append(text, "update schedule: "+n.Cron)
	}
	n.Text = lines(text...)
	return n
}

func (c *composer) sources(sources []event.Source) sdk.Notification {
	n := sdk.Notification{Type: typeSources, Outline: &sdk.Outline{}}
	text := []string{fmt.Sprintf("terrace %s on %s uses %s", c.command, c.target(), words.Count(len(sources), "source"))}
	for _, source := range sources {
		// A folder is forced to a version that the config does not name.
		if source.Forced && source.Version == "" && len(source.Releases) > 0 {
			source.Version = source.Releases[0]
		}
		state := c.source(source.SourceVersion)
		state.Releases, state.Modules = source.Releases, source.Modules
		n.Outline.Sources = append(n.Outline.Sources, state)
		text = append(text, sourceLine(state), "  releases: "+span(source.Releases), "  modules: "+cmp.Or(strings.Join(source.Modules, ", "), "none"))
	}
	n.Text = lines(text...)
	return n
}

func (c *composer) source(source event.SourceVersion) sdk.SourceState {
	return sdk.SourceState{URL: c.secrets.String(source.URL), Version: c.secrets.String(source.Version), Forced: source.Forced}
}

func sourceLine(source sdk.SourceState) string {
	if source.Forced {
		return fmt.Sprintf("%s %s (forced)", source.URL, source.Version)
	}
	return strings.TrimSpace(source.URL + " " + source.Version)
}

// span shortens a long walk to its ends.
func span(releases []string) string {
	if len(releases) > listed {
		return fmt.Sprintf("%d, from %s to %s", len(releases), releases[0], releases[len(releases)-1])
	}
	return cmp.Or(strings.Join(releases, ", "), "none")
}
