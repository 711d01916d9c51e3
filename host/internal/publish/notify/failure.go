package notify

import (
	"context"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/sdk"
)

// Failure tells of a command that failed before it could start. It does with
// the notifiers that can be opened, and warns of the others.
func Failure(ctx context.Context, env *environment.Environment, command string, cause error, warn func(string)) {
	if only, limited := limitedCommands[command]; limited && len(only) == 0 {
		return
	}
	status := event.Failed
	if ctx.Err() != nil {
		status, cause = event.Interrupted, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushLimit)
	defer cancel()
	parameters := func(string) (sdk.Parameter, error) { return sdk.Parameter{}, errNoBackend }
	if env.Backend != nil {
		parameters = env.Facts(ctx).Parameter
	}
	d := &Dispatcher{composer: composer{secrets: env.Secrets}}
	for _, entry := range env.Config.Notifications {
		c, err := open(ctx, env, entry, parameters)
		switch {
		case err == nil:
			d.channels = append(d.channels, c)
		case errors.Is(err, errNoBackend):
			warn(fmt.Sprintf("notifier %s is not told of this failure: %v", entry.Name, errNoBackend))
		default:
			warn(fmt.Sprintf("notifier %s is not told of this failure, because it cannot be opened", entry.Name))
		}
	}
	bus, described := event.NewBus(env.Secrets), env.Describe()
	d.Start(ctx, bus, "")
	d.warn = func(text string) { warn(env.Secrets.String(text)) }
	bus.Publish(event.Event{Type: event.Started, Text: command, Environment: &described})
	bus.Publish(event.Event{Type: event.Finished, Summary: &event.Summary{Status: status, Error: cause.Error()}})
	d.Close()
}

var errNoBackend = errors.New("its settings need a parameter, and the backend is not open")
