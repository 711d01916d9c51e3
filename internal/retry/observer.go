package retry

import (
	"context"
	"time"

	"github.com/terrace-iac/terrace/internal/clock"
)

const (
	// quietWait is how long a wait may last before the user is told of it.
	quietWait = time.Second
	noticeGap = 30 * time.Second
	beatGap   = 250 * time.Millisecond
)

// Observer hears of the waits under a context. Either function may be nil.
type Observer struct {
	// Notice gets a line for the user.
	Notice func(string)
	// Beat is called throughout a pause, so that the pause is not taken for a hang.
	Beat func()
}

type observerKey struct{}

// Observe returns a context whose waits are reported to the observer.
func Observe(ctx context.Context, observer Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, observer)
}

// Tell gives the user a line about a wait.
func Tell(ctx context.Context, line string) { observerOf(ctx).notice(line) }

func observerOf(ctx context.Context) Observer {
	observer, _ := ctx.Value(observerKey{}).(Observer)
	return observer
}

func (o Observer) notice(line string) {
	if o.Notice != nil {
		o.Notice(line)
	}
}

func (o Observer) beat() {
	if o.Beat != nil {
		o.Beat()
	}
}

func (o Observer) keepBeating() (stop func()) {
	o.beat()
	return clock.Every(beatGap, o.beat)
}
