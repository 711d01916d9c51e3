package sdk

import (
	"context"
	"time"
)

// Notifier tells people or systems what a rollout does.
type Notifier interface {
	// Open checks the settings, returning [Problems] for mistakes. It sends nothing.
	Open(ctx context.Context, settings Settings) (Receiver, error)
}

// Receiver is one entry of a config's notifications.
type Receiver interface {
	// Notify gets one notification at a time, in order. It is repeated only
	// after [ErrTryAgain], with the same ID.
	Notify(ctx context.Context, notification Notification) error
}

// Notification is an event of a rollout, with its secrets masked. Its text is
// plain: escape it for wherever it goes.
type Notification struct {
	ID string
	// RunID is shared by all notifications of one command.
	RunID string
	Time  time.Time
	// Type is the config's message type: "started", "success", "failure",
	// "progress", "approvals", "drift". Ignore one that you do not know.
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
	// Text says what happened, for a person.
	Text string
}
