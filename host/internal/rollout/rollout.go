// Package rollout takes steps through plan, gate, apply and receipt, in order
// and release by release. It prints nothing: it publishes events.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/executor/cloudjob"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/publish/destination"
	"github.com/terrace-iac/terrace/sdk"
)

// Options are the choices of one command.
type Options struct {
	// Run identifies the command in records and events.
	Run string
	// Command is the command and those of its arguments that resume it.
	Command []string
	// Flags are those with which it resumes.
	Flags ledger.Flags
	// Force plans units that have not changed, and applies empty plans.
	Force bool
	// Steps limits the command to these; empty means all.
	Steps []string
	// Jobs is how many steps may run at once.
	Jobs int
	// Approvals maps steps to the digests that the caller approves.
	Approvals map[string][]string
	// Wait is how long a plan waits for its approval.
	Wait time.Duration
	// Ask puts a yes-or-no question to a person. It is nil if nobody is there.
	Ask func(ctx context.Context, question Question) (bool, error)
	// Target is the flags that name this environment in a suggested command.
	Target string

	Units UnitOptions

	// WarnNewBucket, if set, comes before a missing bucket is created.
	WarnNewBucket func(ctx context.Context, news string) error
	// Destinations is nil if there are none.
	Destinations *destination.Set
	// KeepPlans fills the JSON of each plan in the summary.
	KeepPlans bool
	// DryRun is for Bootstrap and Remove.
	DryRun bool

	// InJobs runs the steps in the backend's jobs, each for at most JobLimit.
	InJobs        bool
	JobLimit      time.Duration
	ProviderCache bool
	// LogsDir replaces the home's folder for logs.
	LogsDir string
	// Version is terrace's own.
	Version string
}

// Question is something that a person has to confirm.
type Question struct {
	Text string
	// About is the plan in question, if there is one.
	About *event.StepResult
}

// Rollout is one command on one environment.
type Rollout struct {
	Options
	env   *environment.Environment
	bus   *event.Bus
	slots *slots

	stack    *stack.Stack
	schedule *release.Schedule
	records  *ledger.Records
	key      approval.Key
	// writer is nil for a command that only reads.
	writer *ledger.Writer
	// unowned says that the bucket holds units and names no project, and mayBeOthers that none of them is recognised.
	unowned, mayBeOthers bool
	// inheritedConfigs stands in for the applied config of steps whose records have none.
	inheritedConfigs map[string]string
	// changesAhead says that the update which was planned goes on to change modules.
	changesAhead bool
	// afterwards, if set, follows work that succeeded, once the lease is free.
	afterwards func(context.Context) error
	// stop ends the command's context.
	stop context.CancelCauseFunc

	// jobs is nil on a backend without any.
	jobs           *cloudjob.Runner
	storedLogins   memo.Map[string, struct{}]
	agent          agentPlan
	encryptedUnder map[string]string
	toolbox        toolbox
	// unsaved lists the steps whose newest state lies beside the one that OpenTofu reads.
	unsaved memo.Map[struct{}, []string]

	summary event.Summary
	pruning sync.Once
}

// New prepares one command. Call one of the rollout's methods, once.
func New(env *environment.Environment, bus *event.Bus, options Options) *Rollout {
	r := &Rollout{Options: options, env: env, bus: bus, slots: newSlots(options.Jobs)}
	if env.Description.Can(sdk.CanRunJobs) {
		r.jobs = cloudjob.NewRunner(env, cloudjob.Options{Limit: options.JobLimit, ProviderCache: options.ProviderCache, Notice: bus.Notice})
	}
	return r
}

// perform frames a command's work with its first and last events, its history
// entry and the release of its lease. The summary is returned on errors too.
func (r *Rollout) perform(ctx context.Context, work func(context.Context) error) (*event.Summary, error) {
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	described := r.env.Describe()
	r.summary = event.Summary{
		Format: event.Format, Run: r.Run, Command: r.Command[0], Environment: described,
		Status: event.Running, StartedAt: time.Now().UTC(), Releases: []event.Release{}, Steps: []event.StepResult{},
	}
	r.bus.Publish(event.Event{Type: event.Started, Text: r.Command[0], Environment: &described})
	r.warn(r.env.Diagnostics.Warnings())

	err := work(ctx)
	status := overall(r.summary.Steps)
	if status == event.Succeeded && r.changesAhead {
		status = event.Changes
	}
	switch {
	case ctx.Err() != nil && (err != nil || status != event.Succeeded):
		status, err = event.Interrupted, context.Cause(ctx)
	case err != nil:
		status = event.Failed
	case status == event.Failed:
		err = failureOf(r.summary.Steps)
	}
	r.conclude(status, err)
	var lateErr error
	if r.writer != nil {
		lateErr = r.closeBooks(ctx)
	}
	if r.afterwards != nil && err == nil && lateErr == nil {
		lateErr = r.afterwards(ctx)
	}
	if lateErr != nil && err == nil {
		err = lateErr
		r.conclude(event.Failed, err)
	}
	r.summary.Warnings = r.bus.Warnings()
	published := r.summary
	r.bus.Publish(event.Event{Type: event.Finished, Summary: &published})
	return &r.summary, err
}

func (r *Rollout) conclude(status event.Status, err error) {
	r.summary.Status, r.summary.FinishedAt = status, time.Now().UTC()
	if err != nil {
		r.summary.Error = r.env.Secrets.String(err.Error())
	}
}

// overall returns the status of a release or a command from those of its steps.
func overall(steps []event.StepResult) event.Status {
	for _, rule := range []struct{ step, whole event.Status }{
		{event.Interrupted, event.Interrupted}, {event.Failed, event.Failed}, {event.Rejected, event.Failed},
		{event.Waiting, event.Waiting}, {event.Pending, event.Waiting}, {event.Drifted, event.Drifted}, {event.Changes, event.Changes}, {event.Blocked, event.Changes},
	} {
		if slices.ContainsFunc(steps, func(step event.StepResult) bool { return step.Status == rule.step }) {
			return rule.whole
		}
	}
	return event.Succeeded
}

func failureOf(steps []event.StepResult) error {
	var parts []string
	for _, step := range steps {
		switch step.Status {
		case event.Failed:
			parts = append(parts, fmt.Sprintf("step %s failed", step.Name))
		case event.Rejected:
			parts = append(parts, fmt.Sprintf("step %s was rejected: %s", step.Name, step.Reason))
		default:
		}
	}
	return errors.New(strings.Join(parts, "; "))
}

func (r *Rollout) warn(warnings diag.List) {
	for _, warning := range warnings {
		r.bus.Warn(warning.String())
	}
}

func (r *Rollout) selected(step *config.Step) bool {
	return len(r.Steps) == 0 || slices.Contains(r.Steps, step.Name)
}

func (r *Rollout) selection(pass *stack.StepsAtRelease) []*stack.Step {
	return slices.DeleteFunc(slices.Clone(pass.Steps), func(step *stack.Step) bool { return !r.selected(step.Config) })
}

// inRelease publishes a release around the work on its steps, and returns its status.
func (r *Rollout) inRelease(release event.Release, work func() []event.StepResult) event.Status {
	release.Status, release.Sources = event.Running, append([]event.SourceVersion{}, release.Sources...)
	started := release
	r.bus.Publish(event.Event{Type: event.ReleaseStarted, Release: &started})
	results := work()
	release.Status = overall(results)
	r.summary.Releases = append(r.summary.Releases, release)
	r.summary.Steps = append(r.summary.Steps, results...)
	r.bus.Publish(event.Event{Type: event.ReleaseFinished, Release: &release})
	return release.Status
}
