package event

import (
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/approval"
	"github.com/terrace-iac/terrace/host/internal/plan"
)

// Status is how a step, a release or a command ended.
type Status string

// The statuses of a step.
const (
	Applied   Status = "applied"
	Destroyed Status = "destroyed"
	// Unchanged follows an empty plan.
	Unchanged Status = "unchanged"
	// Skipped needed no plan.
	Skipped Status = "skipped"
	// Changes is a plan with changes, from a command that applies nothing.
	Changes Status = "changes"
	Drifted Status = "drifted"
	// Waiting is a plan that waits for approval.
	Waiting Status = "waiting"
	// Blocked could not start, for want of the steps in WaitingFor.
	Blocked     Status = "blocked"
	Rejected    Status = "rejected"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// The further statuses of a release or a command.
const (
	Running   Status = "running"
	Succeeded Status = "succeeded"
)

// Settled says whether the steps after one with this status may go on.
func (s Status) Settled() bool {
	return s == Applied || s == Destroyed || s == Unchanged || s == Skipped
}

// Environment says what a command acts on.
type Environment struct {
	Prefix  string `json:"prefix"`
	Cloud   string `json:"cloud"`
	Account string `json:"account"`
	Region  string `json:"region"`
	Bucket  string `json:"bucket"`
	// Principal is who runs the command.
	Principal string `json:"principal"`
}

// Release is one pass over the steps.
type Release struct {
	// Index counts from 1 to Of.
	Index   int             `json:"index"`
	Of      int             `json:"of"`
	Sources []SourceVersion `json:"sources"`
	Status  Status          `json:"status"`
}

// SourceVersion is where one source stands in a release.
type SourceVersion struct {
	URL     string `json:"url"`
	Version string `json:"version"`
}

// Label names a release by its sources' versions.
func Label(sources []SourceVersion) string {
	versions := make([]string, len(sources))
	for i, source := range sources {
		versions[i] = source.Version
	}
	return strings.Join(versions, " + ")
}

// StepResult is what became of one step in one release.
type StepResult struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Release is the Index of its release.
	Release int             `json:"release"`
	Status  Status          `json:"status"`
	Needs   []string        `json:"needs"`
	Modules []ModuleVersion `json:"modules"`

	Digest  string           `json:"digest"`
	Changes plan.Counts      `json:"changes"`
	Plan    *plan.Plan       `json:"plan,omitempty"`
	Verdict approval.Verdict `json:"verdict,omitempty"`
	// Reason explains the verdict, or the status of a step with no plan.
	Reason     string `json:"reason,omitempty"`
	ApprovedBy string `json:"approved_by,omitempty"`
	// ApproveCommand is set while the plan needs approval.
	ApproveCommand string   `json:"approve_command,omitempty"`
	WaitingFor     []string `json:"waiting_for,omitempty"`
	// MayChangeAfter names steps whose own plans change outputs that this one may read.
	MayChangeAfter []string `json:"may_change_after,omitempty"`
	// ConfigChanged says, in a drift check, that the config has changes that are not applied yet.
	ConfigChanged bool `json:"config_changed,omitempty"`

	Error string `json:"error,omitempty"`
	// Log is the path of the step's full log.
	Log        string    `json:"log,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// ModuleVersion is a module's version in a release, and the one before.
type ModuleVersion struct {
	Name           string `json:"name"`
	Version        string `json:"version"`
	AppliedVersion string `json:"applied_version"`
}

// Summary is a whole command. Steps are in the order of their releases, and
// within one in the order of the rollout.
type Summary struct {
	Format      int          `json:"format"`
	Run         string       `json:"run"`
	Command     string       `json:"command"`
	Environment Environment  `json:"environment"`
	Status      Status       `json:"status"`
	Error       string       `json:"error,omitempty"`
	StartedAt   time.Time    `json:"started_at"`
	FinishedAt  time.Time    `json:"finished_at"`
	Releases    []Release    `json:"releases"`
	Steps       []StepResult `json:"steps"`
}
