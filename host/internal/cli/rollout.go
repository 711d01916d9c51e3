package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/publish/destination"
	"github.com/terrace-iac/terrace/host/internal/publish/notify"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/host/internal/ui/report"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

var (
	stepsFlag  = flag{name: "steps", aliases: []string{"s"}, kind: listFlag, env: legacy("steps"), usage: "only these `STEPS`, separated by commas"}
	reportFlag = flag{name: "report", kind: listFlag, usage: "write a report to `FILE`: .json, .md or .html; may be repeated"}
	eventsFlag = flag{name: "json", kind: switchFlag, usage: "stream events as JSON, one on each line"}
)

// job is how a command uses a rollout.
type job struct {
	// resume is the command and those of its arguments that say what it does.
	resume []string
	steps  []string
	// reads marks a command whose result is plans, not events.
	reads bool
	// installs marks one whose result is operations on terrace's own resources.
	installs bool
	// publishes marks one that writes to the destinations.
	publishes bool
	// streamsLogs marks one that notifies nobody, but whose logs go to wrapper_url.
	streamsLogs bool
	// handsOver marks a command that gives the terminal to another program.
	handsOver bool
	do        func(context.Context, *rollout.Rollout) (*event.Summary, error)
}

// withSteps returns a command with its --steps, as it would be typed again.
func (c *invocation) withSteps(words ...string) []string {
	if steps := c.list("steps"); len(steps) > 0 {
		return append(words, "--steps", strings.Join(steps, ","))
	}
	return words
}

// roll runs a job with its views attached, and turns its status into an exit status.
func (c *invocation) roll(ctx context.Context, env *environment.Environment, j job) error {
	options, err := c.rolloutOptions(env, j)
	err = cmp.Or(err, c.checkComment())
	var notifiers *notify.Dispatcher
	if err == nil && (c.notifies || j.streamsLogs) {
		notifiers, err = notify.Open(ctx, env, env.Facts(ctx).Parameter)
	}
	if err == nil && j.publishes && len(env.Config.Destinations) > 0 {
		options.Destinations, err = destination.Open(ctx, env, env.Facts(ctx).Parameter)
	}
	if err != nil {
		return c.notifyFailure(ctx, env, err)
	}
	bus := event.NewBus(c.secrets)
	// They have been shown, so they come before the views are attached.
	for _, warning := range c.takeWarnings() {
		bus.Warn(warning.Text)
	}
	progress := c.watch(bus, &options, j)
	summary, err := perform(ctx, env, bus, notifiers, options, j)
	progress.Close()
	if summary == nil {
		return err
	}
	// Destinations and notifiers can warn after the last event.
	summary.Warnings = bus.Warnings()
	err = c.conclude(summary, j, err)
	if c.asksForComment() {
		err = cmp.Or(err, c.postComment(ctx, env.Plugins, summary, commentTarget{}))
	}
	return err
}

// watch attaches the views, and the questions that go through them.
func (c *invocation) watch(bus *event.Bus, options *rollout.Options, j job) *view.Progress {
	logs := c.on("print-logs") || !c.chosen("print-logs") && !c.stderr.IsTerminal()
	streams := c.on("json") && !j.reads
	progress := view.NewProgress(c.stderr, !j.handsOver && !c.logger.IsDebug() && !streams, logs)
	bus.Subscribe(progress.Handle)
	if c.interactive() {
		options.Ask = func(ctx context.Context, question rollout.Question) (bool, error) {
			return progress.Ask(ctx, c.stdin, question.Text, question.About)
		}
	}
	if !c.on(bucketDelayFlag.name) {
		options.WarnNewBucket = func(ctx context.Context, news string) error { return c.warnNewBucket(ctx, bus, news) }
	}
	if streams {
		encoder := json.NewEncoder(c.stdout)
		encoder.SetEscapeHTML(false)
		bus.Subscribe(func(e event.Event) { _ = encoder.Encode(e) }) // A reader that left must not stop the rollout.
	}
	return progress
}

// perform takes nil for notifiers that the command does not have.
func perform(ctx context.Context, env *environment.Environment, bus *event.Bus, notifiers *notify.Dispatcher, options rollout.Options, j job) (*event.Summary, error) {
	if notifiers != nil {
		notifiers.Start(ctx, bus, options.Run)
		defer notifiers.Close()
	}
	if options.Destinations != nil {
		defer options.Destinations.Close(bus.Warn)
	}
	announced := make(chan struct{})
	stopAnnouncing := context.AfterFunc(ctx, func() {
		defer close(announced)
		bus.Notice("Stopping: nothing more starts, and what is running saves its state first.")
	})
	defer func() {
		if !stopAnnouncing() {
			<-announced
		}
	}()
	return j.do(ctx, rollout.New(env, bus, options))
}

func (c *invocation) conclude(summary *event.Summary, j job, err error) error {
	switch {
	case j.reads:
		err = cmp.Or(err, show(c, summary, view.Plans))
	case c.on("json"):
	case j.installs && err == nil:
		view.Operations(c.stdout, summary.Operations, c.on(dryRunFlag.name))
	default:
		view.Summary(c.stdout, summary)
	}
	for _, path := range c.list("report") {
		if reportErr := report.Write(path, summary); reportErr != nil {
			err = errors.Join(err, reportErr)
		}
	}
	switch {
	case err != nil:
		return err
	case summary.Status == event.Waiting:
		return exitStatus(exitWaiting)
	case summary.Status == event.Drifted, summary.Status == event.Changes && c.on("detailed-exitcode"):
		return exitStatus(exitChanges)
	}
	return nil
}
