package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/identity"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/unit"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
	"github.com/terrace-iac/terrace/internal/clock"
)

// watchUnits reconciles round after round, and holds the lease only while there is work.
func watchUnits(ctx context.Context, c *invocation) error {
	c.unattended = true
	var polls unit.Polls
	var warned diag.List
	var began watched
	for first := true; ; first = false {
		p, diags := c.readProject()
		if warnings := diags.Warnings(); !slices.Equal(warnings, warned) {
			warned = warnings
			c.warnAll(warnings)
		}
		err := diags.Err()
		if err == nil && first {
			began, err = watchedIn(ctx, c, p)
		}
		if err == nil {
			err = began.check(ctx, c, p)
		}
		if err == nil {
			err = withWatched(ctx, c, p, first, func(env *environment.Environment) error {
				first = false
				return watchRound(ctx, c, env, &polls, func() error { return began.check(ctx, c, p) })
			})
		}
		switch {
		case ctx.Err() != nil:
		case first:
			return err
		case err != nil:
			c.warn(err.Error())
		}
		c.takeWarnings() // They belong to no later round.
		if clock.Pause(ctx, polls.Pause(time.Now(), err != nil)) != nil {
			c.stderr.Line(view.Plain, "Stopped watching.")
			return nil //nolint:nilerr // A signal is how a watch ends.
		}
	}
}

// watched is what a watch was started on. It acts on nothing else, since every unit that is missing there would count as having left.
type watched struct {
	root, environment, branch string
	hasMarker                 bool
}

func watchedIn(ctx context.Context, c *invocation, p *project.Project) (watched, error) {
	doc, err := p.Environment(c.text(environmentFlag.name))
	if err != nil {
		return watched{}, err
	}
	_, err = os.Stat(filepath.Join(p.Root, project.MarkerFile))
	w := watched{root: p.Root, environment: doc.Name, hasMarker: err == nil}
	w.branch, _ = identity.Clone(p.Worktree).Branch(ctx)
	return w, nil
}

// check returns why the watch must not act on the project as it is now.
func (w watched) check(ctx context.Context, c *invocation, p *project.Project) error {
	const restart = "nothing is done until that is back, or the watch is restarted"
	// Git moves HEAD only after the files, and so is asked about its lock first.
	if _, busy := identity.Clone(p.Worktree).Branch(ctx); busy {
		return errors.New("git is changing the worktree, so this round does nothing")
	}
	now, err := watchedIn(ctx, c, p)
	switch {
	case err != nil:
		return err
	case now.branch != w.branch:
		return fmt.Errorf("the watch began on %s, and the worktree is now on %s; %s", cmp.Or(w.branch, "no branch"), cmp.Or(now.branch, "no branch"), restart)
	case now.root != w.root || now.environment != w.environment || w.hasMarker && !now.hasMarker:
		return fmt.Errorf("the watch began on environment %s of the project in %s, which is missing; %s", w.environment, w.root, restart)
	}
	return nil
}

// withWatched opens and loads the environment. Only at first must each named unit be known, since one may be torn down.
func withWatched(ctx context.Context, c *invocation, p *project.Project, first bool, work func(*environment.Environment) error) error {
	doc, err := p.Environment(c.text(environmentFlag.name))
	if err != nil {
		return err
	}
	return c.withDocument(ctx, c.environmentOptions(environment.NeedConfig), p, doc, func(env *environment.Environment) error {
		if err := c.units.Load(ctx); err != nil {
			return err
		}
		for _, name := range c.args {
			if known := c.units.Known(); first && !slices.Contains(known, name) {
				return c.units.NoSuchUnit(name, known)
			}
		}
		return work(env)
	})
}

// watchRound looks at the units whose time has come, and reconciles those that have work.
func watchRound(ctx context.Context, c *invocation, env *environment.Environment, polls *unit.Polls, checkSameProject func() error) error {
	set := c.units
	names := slices.DeleteFunc(set.Known(), func(name string) bool { return len(c.args) > 0 && !slices.Contains(c.args, name) })
	polled := polls.Due(names, time.Now())
	if len(polled) == 0 {
		return nil
	}
	report, err := set.Report(ctx, polled, c.target(env))
	if err != nil {
		return err
	}
	var due, failed []string
	for _, status := range report.Units {
		// A broken unit must not hold the others back.
		if status.State != unit.Unknown {
			if mistakes := set.Check(ctx, []string{status.Name}).Err(); mistakes != nil {
				status.State, status.Reason = unit.Unknown, mistakes.Error()
			}
		}
		if status.State == unit.Unknown && ctx.Err() == nil {
			c.warn(status.Name + ": " + status.Reason)
			failed = append(failed, status.Name)
		} else if status.Due && (status.State != unit.PendingTeardown || c.on("allow-teardown")) {
			due = append(due, status.Name)
		}
	}
	var settled []string
	if len(due) > 0 {
		// All files are read by now, and a switch may have come in between.
		if err := checkSameProject(); err != nil {
			return err
		}
		var unsettled []string
		if settled, unsettled, err = reconcileSome(ctx, c, env, due); err != nil {
			return err
		}
		failed = append(failed, unsettled...)
	}
	polls.Note(set, polled, failed, settled, time.Now())
	return nil
}

// reconcileSome returns an error only if no unit had its turn.
func reconcileSome(ctx context.Context, c *invocation, env *environment.Environment, names []string) (settled, failed []string, err error) {
	var results []event.StepResult
	j := reconcileJob(c, names)
	j.useSummary = func(summary *event.Summary) error {
		results = summary.Steps
		return nil
	}
	if err := c.perform(ctx, env, j); len(results) == 0 && !errors.As(err, new(exitStatus)) {
		return nil, nil, err
	}
	for _, result := range results {
		if result.Status.Settled() {
			settled = append(settled, result.Name)
		} else if result.Status == event.Failed {
			failed = append(failed, result.Name)
		}
	}
	return settled, failed, nil
}
