// Package event is the only way in which a rollout speaks. The terminal view,
// JSON output, reports and notifiers all subscribe to the same stream.
package event

import (
	"slices"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// Format is the version of every JSON shape that terrace prints.
const Format = 1

// Type says which of an event's fields are set.
type Type string

// The types of event.
const (
	// Started has Environment.
	Started Type = "started"
	// ReleaseStarted and ReleaseFinished have Release.
	ReleaseStarted  Type = "release_started"
	ReleaseFinished Type = "release_finished"
	// Sources has Sources, and comes before the first release.
	Sources Type = "sources"
	// Operated has Operation.
	Operated Type = "operation"
	// StepStarted has Step and Result.
	StepStarted Type = "step_started"
	// Phase has Step and Text, which is empty while the step waits for other steps.
	Phase Type = "phase"
	// TaskStarted and TaskFinished have Step and Task, and frame the Log events of a plan or an apply.
	TaskStarted  Type = "task_started"
	TaskFinished Type = "task_finished"
	// Log has Step and one line of the tool's output in Text.
	Log Type = "log"
	// Planned, ApprovalNeeded, ApprovalGiven and StepFinished have Step and Result.
	Planned        Type = "planned"
	ApprovalNeeded Type = "approval_needed"
	ApprovalGiven  Type = "approval_given"
	StepFinished   Type = "step_finished"
	// Notice and Warning have Text, and may have Step.
	Notice  Type = "notice"
	Warning Type = "warning"
	// Finished has Summary.
	Finished Type = "finished"
)

// Event is one thing that happened.
type Event struct {
	Format      int          `json:"format"`
	Type        Type         `json:"type"`
	Time        time.Time    `json:"time"`
	Step        string       `json:"step,omitempty"`
	Text        string       `json:"text,omitempty"`
	Environment *Environment `json:"environment,omitempty"`
	Release     *Release     `json:"release,omitempty"`
	Sources     []Source     `json:"sources,omitempty"`
	Operation   *Operation   `json:"operation,omitempty"`
	Task        *Task        `json:"task,omitempty"`
	Result      *StepResult  `json:"result,omitempty"`
	Summary     *Summary     `json:"summary,omitempty"`
}

// Bus hands each event to every subscriber, one event at a time and in order.
type Bus struct {
	secrets     *mask.Masker
	mu          sync.Mutex
	subscribers []func(Event)
	warnings    []Remark
}

// NewBus returns a bus that masks the text of its events.
func NewBus(secrets *mask.Masker) *Bus { return &Bus{secrets: secrets} }

// Subscribe adds a subscriber, which must not block or publish.
func (b *Bus) Subscribe(subscriber func(Event)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscribers = append(b.subscribers, subscriber)
}

// Publish stamps an event and delivers it. A warning is delivered once, though every release may find it.
func (b *Bus) Publish(e Event) {
	// The text of these two is terrace's own word, which a secret may happen to equal.
	e.Format = Format
	if e.Type != Phase && e.Type != Started {
		e.Text = b.secrets.String(e.Text)
	}
	if e.Result != nil {
		snapshot := *e.Result
		e.Step, e.Result = snapshot.Name, &snapshot
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.Type == Warning {
		warning := Remark{Step: e.Step, Text: e.Text}
		if slices.Contains(b.warnings, warning) {
			return
		}
		b.warnings = append(b.warnings, warning)
	}
	e.Time = time.Now().UTC()
	for _, subscriber := range b.subscribers {
		subscriber(e)
	}
}

// Notice publishes a remark about the whole command.
func (b *Bus) Notice(text string) { b.Publish(Event{Type: Notice, Text: text}) }

// Warn publishes a warning about the whole command.
func (b *Bus) Warn(text string) { b.Publish(Event{Type: Warning, Text: text}) }

// Warnings returns all so far, masked with the secrets that are known by now.
func (b *Bus) Warnings() []Remark {
	b.mu.Lock()
	defer b.mu.Unlock()
	warnings := slices.Clone(b.warnings)
	for i := range warnings {
		warnings[i].Text = b.secrets.String(warnings[i].Text)
	}
	return warnings
}
