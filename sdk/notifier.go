package sdk

import (
	"context"
	"time"
)

// Notifier tells people or systems what a rollout does.
type Notifier interface {
	// Open checks the settings, returning [Problems] for mistakes. It sends
	// nothing. A receiver that wants logs too is a [LogReceiver].
	Open(ctx context.Context, settings Settings) (Receiver, error)
}

// Receiver is one entry of a config's notifications.
type Receiver interface {
	// Notify gets one notification at a time, in order. It is repeated only
	// after [RetryLater] or [ErrTryAgain], with the same ID.
	Notify(ctx context.Context, notification Notification) error
}

// RetryLater is the error of Notify for a service that is busy or out of reach.
// The host tries again after growing pauses, in the background.
type RetryLater struct {
	Reason string
	// After is the pause that the service asked for, if it did.
	After time.Duration
}

func (r RetryLater) Error() string { return r.Reason }

// Notification is an event of a rollout, with its secrets masked. Its texts are
// plain UTF-8: escape them for wherever they go.
type Notification struct {
	// ID is a UUID.
	ID string
	// RunID is a UUID, shared by all notifications and logs of one command.
	RunID string
	Time  time.Time
	// Type is the config's message type: "started", "success", "failure",
	// "progress", "approvals", "drift", "modules", "sources" or "schedule". It is
	// "waiting" for a command that ends with a plan still to be approved, and
	// "test" for a sample. One that you do not know is no error.
	Type string
	// Context is the entry's own context from the config.
	Context string
	Command string
	Prefix  string
	Cloud   string
	Account string
	Region  string
	// Step is empty when the notification is about a release or the whole command.
	Step string
	// Status is one word, such as "starting", "applied", "waiting" or "failed".
	Status string
	// Text says all that happened, for a person. Its first line is a heading.
	// ApproveCommand and JobURL are among its lines.
	Text string

	// The rest is for programs, and is set where it applies.

	// Error says why a step, a release or the command did not succeed.
	Error          string
	ApproveCommand string
	ApprovedBy     string
	JobURL         string
	// Cron is the schedule of updates.
	Cron string
	// Release is set for "progress" and "approvals".
	Release *Release
	// State is set for the "progress" of a step.
	State *StepState
	// Plan is set for "drift", and for "approvals" with the status "waiting".
	Plan *PlanSummary
	// Outline is set for "modules" and "sources".
	Outline *Outline
}

// Release is one pass over the steps.
type Release struct {
	// Index counts from 1 within a command.
	Index   int
	Sources []SourceState
}

// Outline is what a command works with: the Steps for "modules", and the
// Sources for "sources".
type Outline struct {
	Steps   []StepState
	Sources []SourceState
}

// SourceState is where a source stands.
type SourceState struct {
	URL     string
	Version string
	// Forced marks the version of a source with force_version.
	Forced bool
	// Releases and Modules are what the command takes from it, in an [Outline].
	Releases []string
	Modules  []string
}

// StepState is where a step stands.
type StepState struct {
	Name string
	Type string
	// AppliedAt is its last apply, if that is known.
	AppliedAt time.Time
	Modules   []ModuleState
}

// ModuleState is where a module stands. An [Outline] has only its Name and Source.
type ModuleState struct {
	Name           string
	Source         string
	Version        string
	AppliedVersion string
	// Metadata is that of the module's agent.yaml, once its step has succeeded.
	Metadata map[string]string
}

// PlanSummary is a plan without its values, sorted by address.
type PlanSummary struct {
	Resources []PlannedChange
	Outputs   []PlannedChange
}

// PlannedChange is what happens to a resource or an output.
type PlannedChange struct {
	Address string
	// Action may also be "forget", or "keep" for one that is only moved or imported.
	Action    Action
	MovedFrom string
	Imported  bool
}
