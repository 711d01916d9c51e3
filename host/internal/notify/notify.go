// Package notify delivers a command's events to the config's notifiers,
// without ever slowing or failing the command.
package notify

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/diag"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/event"
	"github.com/terrace-iac/terrace/host/internal/render"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	queueSize = 1024
	// flushLimit is how long a finished command waits for its notifiers.
	flushLimit = 10 * time.Second
)

// Dispatcher has a queue for each notifier.
type Dispatcher struct {
	channels []*channel
	composer composer
	warn     func(string)

	delivering sync.WaitGroup
	abandon    context.CancelFunc
}

type channel struct {
	entry    *config.Notification
	context  string
	receiver sdk.Receiver
	queue    chan sdk.Notification
	// lost and cause belong to the delivering goroutine, overflowed to the publisher.
	lost, overflowed int
	cause            error
}

// Open has each notifier check its settings. It sends nothing.
func Open(ctx context.Context, env *environment.Environment, parameters func(string) (sdk.Parameter, error)) (*Dispatcher, error) {
	d := &Dispatcher{}
	var diags diag.List
	for _, entry := range env.Config.Notifications {
		c, err := open(ctx, env, entry, parameters)
		diags.Include(entry.Plugin.Pos, err)
		d.channels = append(d.channels, c)
	}
	return d, diags.Err()
}

func open(ctx context.Context, env *environment.Environment, entry *config.Notification, parameters func(string) (sdk.Parameter, error)) (*channel, error) {
	notifier, err := env.Plugins.Notifier(ctx, entry.Plugin.Value)
	if err != nil {
		return nil, err
	}
	settings, err := render.Settings(env.Config, entry.Settings, parameters)
	if err != nil {
		return nil, err
	}
	c := &channel{entry: entry, queue: make(chan sdk.Notification, queueSize)}
	if c.context, err = render.Text(env.Config, entry.Context, parameters); err != nil {
		return nil, err
	}
	c.context = env.Secrets.String(c.context)
	if c.receiver, err = notifier.Open(ctx, settings); err != nil {
		return nil, entry.Settings.Diagnose(err).Err()
	}
	return c, nil
}

// Start subscribes to a bus. Deliveries outlast ctx, so that an interrupt is reported too.
func (d *Dispatcher) Start(ctx context.Context, bus *event.Bus, run string) {
	ctx, d.abandon = context.WithCancel(context.WithoutCancel(ctx))
	d.composer.run, d.warn = run, bus.Warn
	for _, c := range d.channels {
		d.delivering.Go(func() { c.deliver(ctx) })
	}
	bus.Subscribe(d.enqueue)
}

func (d *Dispatcher) enqueue(e event.Event) {
	notification, worthSending := d.composer.compose(e)
	for _, c := range d.channels {
		if !worthSending || !slices.Contains(c.entry.MessageTypes, notification.Type) {
			continue
		}
		notification.Context = c.context
		// Progress leaves the last part of the queue to approvals and failures.
		if notification.Type == typeProgress && len(c.queue) >= queueSize*3/4 || len(c.queue) == queueSize {
			c.overflowed++
		} else {
			c.queue <- notification
		}
	}
}

func (c *channel) deliver(ctx context.Context) {
	for notification := range c.queue {
		err := ctx.Err()
		if err == nil {
			err = c.receiver.Notify(ctx, notification)
		}
		if err == nil {
			continue
		}
		if c.lost++; c.cause == nil {
			if c.cause = err; ctx.Err() != nil {
				c.cause = fmt.Errorf("it was not done %s after the command's end", flushLimit)
			}
		}
	}
}

// Close delivers what is queued, for a limited time, and warns of what was
// lost. Call it after the last event.
func (d *Dispatcher) Close() {
	defer d.abandon()
	deadline := time.AfterFunc(flushLimit, d.abandon)
	defer deadline.Stop()
	for _, c := range d.channels {
		close(c.queue)
	}
	d.delivering.Wait()
	for _, c := range d.channels {
		if c.lost > 0 {
			d.warn(fmt.Sprintf("notifier %s missed %d notifications: %v", c.entry.Name, c.lost, c.cause))
		}
		if c.overflowed > 0 {
			d.warn(fmt.Sprintf("notifier %s was too slow, so %d notifications were dropped", c.entry.Name, c.overflowed))
		}
	}
}
