package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/publish/notify"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
	"github.com/terrace-iac/terrace/internal/words"
)

func notifyCommand() *command {
	return &command{
		name: "notify", group: groupSetup, summary: "try out the notifiers",
		examples: []string{"terrace notify test"},
		subcommands: []*command{{
			name: "test", args: "[NAME...]", summary: "send a sample through each notifier, or through those named",
			details:  "Sends it whatever the message_types are, and exits with 1 if one was not delivered.",
			examples: []string{"terrace notify test", "terrace notify test ops --prefix dev"},
			flags:    onEnvironment(jsonFlag),
			backend:  true,
			run:      inEnvironment(environment.NeedConfig, testNotifiers),
		}},
	}
}

type sampleReport struct {
	Format    int              `json:"format"`
	Notifiers []notify.Outcome `json:"notifiers"`
}

func testNotifiers(ctx context.Context, c *invocation, env *environment.Environment) error {
	entries, err := namedNotifications(env.Config, c.args)
	if err != nil {
		return err
	}
	report := sampleReport{event.Format, notify.Sample(ctx, env, entries)}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err = show(c, report, func(screen view.Screen, report sampleReport) {
		for _, outcome := range report.Notifiers {
			if outcome.Delivered {
				screen.Line(view.Green, "%s (%s): delivered", outcome.Name, outcome.Plugin)
			} else {
				screen.Line(view.Red, "%s (%s): failed: %s", outcome.Name, outcome.Plugin, outcome.Error)
			}
		}
	})
	if slices.ContainsFunc(report.Notifiers, func(outcome notify.Outcome) bool { return !outcome.Delivered }) {
		return cmp.Or[error](err, exitStatus(exitFailed))
	}
	return err
}

func namedNotifications(cfg *config.Config, wanted []string) ([]*config.Notification, error) {
	var names []string
	var entries []*config.Notification
	for _, entry := range cfg.Notifications {
		names = append(names, entry.Name)
		if len(wanted) == 0 || slices.Contains(wanted, entry.Name) {
			entries = append(entries, entry)
		}
	}
	if len(names) == 0 {
		return nil, diag.Errorf(diag.Pos{File: cfg.Tree.Name(config.MainFile)}, "add an entry under notifications, with a name and one of slack, teams and api", "the config has no notifications")
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, diag.Errorf(diag.Pos{}, words.Suggest(name, names), "there is no notification %q", name)
		}
	}
	return entries, nil
}
