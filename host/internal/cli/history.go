package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/ops/inspect"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

func historyCommand() *command {
	return &command{
		name: "history", group: groupInspect, summary: "list runs, approvals and repairs, from the newest",
		examples: []string{"terrace history --limit 5"},
		flags:    onEnvironment(flag{name: "limit", kind: numberFlag, fallback: "30", usage: "list `N` entries; 0 lists all"}, jsonFlag),
		backend:  true,
		run: inEnvironment(environment.NeedBucket, func(ctx context.Context, c *invocation, env *environment.Environment) error {
			history, err := inspect.HistoryOf(ctx, env, c.number("limit"))
			if err != nil {
				return err
			}
			return show(c, history, view.History)
		}),
	}
}

func logsCommand() *command {
	return &command{
		name: "logs", group: groupInspect, args: "STEP", summary: "print a step's stored log, with its secrets masked",
		examples: []string{"terrace logs net", "terrace logs net --run 20260131-091502417-3fa91c"},
		flags:    onEnvironment(flag{name: "run", usage: "the run's `ID` from `terrace history` (default: the last one)"}, jsonFlag),
		backend:  true,
		run:      inEnvironment(environment.NeedBucket, logs),
	}
}

type stepLog struct {
	Format int    `json:"format"`
	Step   string `json:"step"`
	Run    string `json:"run"`
	Log    string `json:"log"`
}

func logs(ctx context.Context, c *invocation, env *environment.Environment) error {
	result := stepLog{Format: event.Format, Step: c.args[0], Run: c.text("run")}
	runs, err := env.Ledger.LoggedRuns(ctx, result.Step)
	switch {
	case err != nil:
		return err
	case len(runs) == 0:
		if err := environment.CheckSteps(c.args, env.StepNames()); err != nil {
			return err
		}
		return fmt.Errorf("step %s has no stored log yet; a run, an update or a destroy leaves one", result.Step)
	case result.Run == "":
		result.Run = runs[len(runs)-1]
	case !slices.Contains(runs, result.Run):
		return fmt.Errorf("run %q left no log of %s; the last that did is %s", result.Run, result.Step, runs[len(runs)-1])
	}
	log, err := env.Ledger.Log(ctx, result.Step, result.Run)
	if err != nil {
		return err
	}
	result.Log = string(log)
	return show(c, result, func(s view.Screen, result stepLog) { fmt.Fprint(s, view.Printable(result.Log)) })
}
