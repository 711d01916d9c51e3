package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	routineAttempts = 5
	urgentAttempts  = 10
)

// urgentTypes are those that somebody may be waiting for.
var urgentTypes = []string{typeApprovals, typeFailure, typeSuccess, typeWaiting, typeDrift}

// channel is one entry of the config's notifications.
type channel struct {
	name, context string
	types         []string
	receiver      sdk.Receiver
	queue         *queue
	// logs is nil for a receiver that takes none.
	logs *logs

	// The rest belongs to whoever sends.
	pacer
	lost  int
	cause error
}

func newChannel(name, context string, types []string, receiver sdk.Receiver) *channel {
	c := &channel{name: name, context: context, types: types, receiver: receiver, queue: newQueue(), pacer: pacer{ending: make(chan struct{})}}
	if follower, takesLogs := receiver.(sdk.LogReceiver); takesLogs {
		c.logs = &logs{receiver: follower, latest: map[string]*Log{}}
	}
	return c
}

// takes gives the end of a command that waits to all who would expect an end.
func (c *channel) takes(kind string) bool {
	if kind == typeWaiting {
		return c.takes(typeStarted) || c.takes(typeSuccess) || c.takes(typeProgress)
	}
	return slices.Contains(c.types, kind)
}

func (c *channel) enqueue(notification sdk.Notification) {
	if c.takes(notification.Type) {
		c.queue.push(notification)
	}
}

// deliver empties the queue until it is closed.
func (c *channel) deliver(urgent, routine context.Context) {
	for {
		notification, found := c.queue.pop()
		if !found {
			return
		}
		ctx, attempts := routine, routineAttempts
		if slices.Contains(urgentTypes, notification.Type) {
			ctx, attempts = urgent, urgentAttempts
		}
		if err := c.send(ctx, notification, attempts); err != nil {
			c.lost++
			c.cause = cmp.Or(c.cause, err)
		}
	}
}

func (c *channel) send(ctx context.Context, notification sdk.Notification, attempts int) error {
	notification.ID, notification.Context = uuid.NewString(), c.context
	return c.retry(ctx, attempts, func() error { return c.receiver.Notify(ctx, notification) })
}

// undelivered says what never arrived. Call it after deliver has returned.
func (c *channel) undelivered() (warnings []string) {
	if c.lost > 0 {
		warnings = append(warnings, fmt.Sprintf("notifier %s missed %s: %v", c.name, words.Count(c.lost, "notification"), c.cause))
	}
	if dropped := c.queue.dropped; dropped > 0 {
		warnings = append(warnings, fmt.Sprintf("notifier %s fell behind, and lost %s", c.name, words.Count(dropped, "progress notification")))
	}
	return warnings
}
