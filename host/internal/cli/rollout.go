package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/approval"
	"github.com/terrace-iac/terrace/host/internal/diag"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/event"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/notify"
	"github.com/terrace-iac/terrace/host/internal/report"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/host/internal/view"
)

var (
	stepsFlag  = flag{name: "steps", aliases: []string{"s"}, kind: listFlag, env: legacy("steps"), usage: "only these `STEPS`, separated by commas"}
	reportFlag = flag{name: "report", kind: listFlag, usage: "write a report to `FILE`: .json, .md or .html; may be repeated"}
	eventsFlag = flag{name: "json", kind: switchFlag, usage: "stream events as JSON, one on each line"}

	// workFlags belong to every command that runs OpenTofu.
	workFlags = []flag{
		{name: "jobs", kind: numberFlag, env: own("jobs"), inFile: true, usage: "work on at most `N` steps at once (default: one for each core, from 2 to 8)"},
		{name: "allow-parallel", aliases: []string{"apl"}, kind: switchFlag, env: legacy("allow-parallel"), inFile: true, fallback: "true",
			usage: "with =false, work on one step at a time"},
		{name: "pipeline-type", aliases: []string{"pt"}, env: legacy("pipeline-type"), choices: []string{"cloud", "local"},
			usage: "`WHERE` steps run; local is the only choice on a backend without jobs"},
		{name: "print-logs", aliases: []string{"pl"}, kind: switchFlag, env: legacy("print-logs"), inFile: true,
			usage: "show OpenTofu's output (default: true, but on a terminal false)"},
		{name: "logs-path", aliases: []string{"lp"}, env: legacy("logs-path"), inFile: true, usage: "write the steps' logs to `DIR`"},
		{name: "terraform-cache", aliases: []string{"tc"}, kind: switchFlag, env: legacy("terraform-cache"), inFile: true, fallback: "true",
			usage: "share one copy of each provider between steps"},
	}

	// gateFlags belong to every command that may need an approval.
	gateFlags = []flag{
		{name: "approve", kind: listFlag, usage: "approve `STEP=DIGEST` for this command; may be repeated"},
		{name: "wait", kind: durationFlag, env: own("wait"), usage: "keep a plan waiting for its approval for this `DURATION`, such as 30m"},
	}

	// agentFlags are the Infralib agent's remaining flags of run and update.
	agentFlags = []flag{
		{name: "skip-bucket-creation-delay", aliases: []string{"sb"}, kind: switchFlag, env: legacy("skip-bucket-creation-delay"),
			usage: "create a missing bucket at once, as the local backend always does"},
		{name: "offline-trust-bundle", aliases: []string{"otb"}, env: legacy("offline-trust-bundle"), usage: "trust roots for signed sources; not available in this version"},
	}
)

// job is how a command uses a rollout.
type job struct {
	// resume is the command and those of its arguments that say what it does.
	resume []string
	steps  []string
	// reads marks a command whose result is plans, not events.
	reads    bool
	notifies bool
	// handsOver marks a command that gives the terminal to another program.
	handsOver bool
	do        func(context.Context, *rollout.Rollout) (*event.Summary, error)
}

// withSteps returns a command with its --steps, as it would be typed again.
func (c *call) withSteps(words ...string) []string {
	if steps := c.list("steps"); len(steps) > 0 {
		return append(words, "--steps", strings.Join(steps, ","))
	}
	return words
}

// roll runs a job with its views attached, and turns its status into an exit status.
func (c *call) roll(ctx context.Context, env *environment.Environment, j job) error {
	options, err := c.rolloutOptions(env, j)
	if err != nil {
		return err
	}
	bus := event.NewBus(c.secrets)
	logs := c.on("print-logs") || !c.chosen("print-logs") && !c.stderr.IsTerminal()
	streams := c.on("json") && !j.reads
	progress := view.NewProgress(c.stderr, !j.handsOver && !c.logger.IsDebug() && !streams, logs)
	bus.Subscribe(progress.Handle)
	if c.interactive() {
		options.Ask = func(ctx context.Context, question rollout.Question) (bool, error) {
			return progress.Ask(ctx, c.stdin, question.Text, question.About)
		}
	}
	if streams {
		encoder := json.NewEncoder(c.stdout)
		encoder.SetEscapeHTML(false)
		bus.Subscribe(func(e event.Event) { _ = encoder.Encode(e) }) // A reader that left must not stop the rollout.
	}
	summary, err := c.perform(ctx, env, bus, options, j)
	progress.Close()
	if summary == nil {
		return err
	}
	return c.conclude(summary, j, err)
}

func (c *call) perform(ctx context.Context, env *environment.Environment, bus *event.Bus, options rollout.Options, j job) (*event.Summary, error) {
	if j.notifies {
		notifiers, err := notify.Open(ctx, env, env.Facts(ctx).Parameter)
		if err != nil {
			return nil, err
		}
		notifiers.Start(ctx, bus, options.Run)
		defer notifiers.Close()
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

func (c *call) conclude(summary *event.Summary, j job, err error) error {
	if j.reads {
		err = cmp.Or(err, show(c, summary, view.Plans))
	} else if !c.on("json") {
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

func (c *call) rolloutOptions(env *environment.Environment, j job) (rollout.Options, error) {
	options := rollout.Options{
		Run: ledger.NewID(time.Now()), Command: j.resume, Steps: j.steps, Jobs: c.number("jobs"), Wait: c.duration("wait"),
		Target: c.target(env), ProviderCache: c.on("terraform-cache"), LogsDir: c.text("logs-path"), Version: ownVersion(),
		Approvals: map[string][]string{},
	}
	if options.Jobs == 0 {
		options.Jobs = min(max(runtime.NumCPU(), 2), 8)
	}
	if c.chosen("allow-parallel") && !c.on("allow-parallel") {
		options.Jobs = 1
	}
	var diags diag.List
	// An empty list from a script must not widen a command to every step.
	if c.origins["steps"] == fromLine && len(c.list("steps")) == 0 {
		diags.Add(diag.Pos{}, "--steps names no step", "name some, or leave the flag out to take all")
	}
	if strings.EqualFold(c.text("pipeline-type"), "cloud") {
		diags.Add(diag.Pos{}, "the "+env.Cloud+" backend cannot run steps as cloud jobs", "use --pipeline-type local, or leave the flag out")
	}
	if c.chosen("offline-trust-bundle") {
		diags.Add(diag.Pos{}, "--offline-trust-bundle is not available in this version", "leave it out")
	}
	if dir := options.LogsDir; dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			diags.Add(diag.Pos{}, "--logs-path: "+err.Error(), "name a folder that you can write")
		}
	}
	for _, path := range c.list("report") {
		diags.Include(diag.Pos{}, report.Check(path))
	}
	for _, pair := range c.list("approve") {
		step, digest, _ := strings.Cut(pair, "=")
		if err := checkDigest(digest); err != nil {
			diags.Add(diag.Pos{}, "--approve "+pair+" is not of the form STEP=DIGEST", digestHint)
		}
		options.Approvals[step] = slices.Compact(append(options.Approvals[step], digest))
	}
	return options, diags.Err()
}

const digestHint = "copy the 32 characters that `terrace plan` or `terrace approvals` shows"

func checkDigest(digest string) error {
	if !approval.IsDigest(digest) {
		return diag.Errorf(diag.Pos{}, digestHint, "%q is no change digest", digest)
	}
	return nil
}
