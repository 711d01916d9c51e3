package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/ops/scaffold"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
	"github.com/terrace-iac/terrace/internal/words"
)

func initCommand() *command {
	return &command{
		name: "init", group: groupSetup, args: "[DIR]", summary: "write a new environment that runs on this machine",
		details:  "Writes a config with two steps, their modules and a schema for editors into DIR, or into the\ncurrent folder. It needs no account and no provider, and replaces no file.",
		examples: []string{"terrace init dev"},
		flags:    []flag{{name: "prefix", aliases: []string{"p"}, usage: "the environment's `NAME` (default: the folder's)"}, jsonFlag},
		run:      initialize,
	}
}

type initialized struct {
	Format int      `json:"format"`
	Prefix string   `json:"prefix"`
	Files  []string `json:"files"`
	Next   []string `json:"next"`
}

func initialize(ctx context.Context, c *invocation) (err error) {
	dir := filepath.Clean(strings.Join(c.args, ""))
	result := initialized{Format: event.Format}
	if result.Prefix, err = newPrefix(ctx, c, dir); err != nil {
		return err
	}
	if result.Files, err = scaffold.Write(dir, result.Prefix); err != nil {
		return err
	}
	if err := (scaffold.Claims{Home: c.home}).Add(result.Prefix, dir); err != nil {
		c.warn("a later init may choose the same prefix: " + err.Error())
	}
	if dir != "." {
		result.Next = []string{"cd " + words.Shell(dir)}
	}
	result.Next = append(result.Next, "terrace doctor", "terrace plan", "terrace run", "terrace explain apps.web")
	return show(c, result, func(s view.Screen, result initialized) {
		s.Line(view.Green, "Wrote the environment %s:", result.Prefix)
		s.Line(view.Plain, "  %s\n\nNext:\n  %s", strings.Join(result.Files, "\n  "), strings.Join(result.Next, "\n  "))
	})
}

// newPrefix avoids a name that is in use, since the first run would take over that environment's state.
func newPrefix(ctx context.Context, c *invocation, dir string) (string, error) {
	taken := func(prefix string) (found bool) {
		options := c.environmentOptions(environment.NeedBucket)
		options.ConfigPath, options.Prefix, options.Cloud.Name = "", prefix, scaffold.Cloud
		// A backend that cannot be opened is for `terrace doctor` to report.
		_ = c.withOptions(ctx, options, func(env *environment.Environment) error {
			found = env.Config != nil
			return nil
		})
		return found || scaffold.Claims{Home: c.home}.Taken(prefix)
	}
	if !c.chosen("prefix") {
		return scaffold.Prefix(dir, taken), ctx.Err()
	}
	prefix, cut, err := config.NormalizePrefix(c.text("prefix"))
	if err == nil && cut {
		err = diag.Errorf(diag.Pos{}, "choose a shorter one", "the prefix %s would be cut to %s", c.text("prefix"), prefix)
	}
	if err == nil && taken(prefix) {
		err = diag.Errorf(diag.Pos{}, "choose another --prefix, or get its config with `terrace pull --prefix "+prefix+" --cloud "+scaffold.Cloud+"`",
			"there is already an environment %s on this machine", prefix)
	}
	return prefix, cmp.Or(err, ctx.Err())
}
