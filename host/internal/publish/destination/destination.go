// Package destination publishes each step's rendered files to the config's
// destinations, without ever slowing or failing the command.
package destination

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/sdk"
)

// How long a command waits for its destinations at its end, and after an interrupt.
const (
	flushLimit       = time.Minute
	interruptedLimit = 10 * time.Second
)

// Stage says how far a step's files have come.
type Stage string

// The stages.
const (
	Plan  Stage = "plan"
	Apply Stage = "apply"
)

// Set is a command's destinations. It is safe for concurrent use.
type Set struct {
	prefix      string
	targets     []*target
	onInterrupt func(func()) (stop func() bool)
	abandon     context.CancelFunc
	working     sync.WaitGroup

	mu sync.Mutex
	// latest spares the queues what a long update renders again and again.
	latest map[place]bundle.Files
}

// Check has each destination check its settings. It reaches no network.
func Check(ctx context.Context, env *environment.Environment, parameters func(string) (sdk.Parameter, error)) error {
	var diags diag.List
	for _, entry := range env.Config.Destinations {
		_, err := open(ctx, env, entry, parameters)
		diags.Include(entry.Plugin.Pos, err)
	}
	return diags.Err()
}

// Open checks the settings and reaches each destination. It changes nothing there.
func Open(ctx context.Context, env *environment.Environment, parameters func(string) (sdk.Parameter, error)) (*Set, error) {
	var diags diag.List
	var targets []*target
	for _, entry := range env.Config.Destinations {
		publisher, err := Reach(ctx, env, entry, parameters)
		diags.Include(entry.Plugin.Pos, err)
		targets = append(targets, newTarget(entry.Name, publisher, env.Secrets))
	}
	if err := cmp.Or(ctx.Err(), diags.Err()); err != nil {
		return nil, err
	}
	return start(ctx, env.Prefix, targets), nil
}

// Reach opens one destination, and makes sure that it would take files.
func Reach(ctx context.Context, env *environment.Environment, entry *config.Destination, parameters func(string) (sdk.Parameter, error)) (sdk.Publisher, error) {
	publisher, err := open(ctx, env, entry, parameters)
	if err != nil {
		return nil, err
	}
	if err := publisher.Check(ctx); err != nil {
		return nil, fmt.Errorf("destination %s: %w", entry.Name, err)
	}
	return publisher, nil
}

func open(ctx context.Context, env *environment.Environment, entry *config.Destination, parameters func(string) (sdk.Parameter, error)) (sdk.Publisher, error) {
	kind, err := env.Plugins.Destination(ctx, entry.Plugin.Value)
	if err != nil {
		return nil, err
	}
	settings, err := render.Settings(env.Config, entry.Settings, parameters)
	if err != nil {
		return nil, err
	}
	for _, written := range entry.Credentials {
		credential, err := render.Text(env.Config, written, parameters)
		if err != nil {
			return nil, err
		}
		env.Secrets.Add(credential)
	}
	publisher, err := kind.Open(ctx, settings)
	return publisher, entry.Settings.Diagnose(err).Err()
}

// start lets the work outlast ctx, so that what was applied before an interrupt is published.
func start(ctx context.Context, prefix string, targets []*target) *Set {
	s := &Set{prefix: prefix, targets: targets, latest: map[place]bundle.Files{}}
	s.onInterrupt = func(f func()) func() bool { return context.AfterFunc(ctx, f) }
	lasting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	s.abandon = abandon
	for _, t := range targets {
		s.working.Go(func() { t.work(lasting) })
	}
	return s
}

// Publish queues a step's folder, and returns at once. With no files the folder
// is removed. The files must not be changed afterwards.
func (s *Set) Publish(stage Stage, step string, files bundle.Files) {
	if len(s.targets) == 0 {
		return
	}
	at := place{stage, path.Join("steps", ledger.Folder(s.prefix, step))}
	s.mu.Lock()
	defer s.mu.Unlock()
	if before, seen := s.latest[at]; seen && reflect.DeepEqual(before, files) {
		return
	}
	s.latest[at] = files
	for _, t := range s.targets {
		t.add(change{at, files})
	}
}

// Close publishes what is queued, for a limited time, and warns of what is left.
func (s *Set) Close(warn func(string)) {
	defer s.abandon()
	defer time.AfterFunc(flushLimit, s.abandon).Stop()
	// The interrupt may come during this wait.
	defer s.onInterrupt(func() { time.AfterFunc(interruptedLimit, s.abandon) })()
	ended := time.Now()
	for _, t := range s.targets {
		close(t.closing)
	}
	s.working.Wait()
	for _, t := range s.targets {
		if left := t.report(time.Since(ended).Round(time.Second)); left != "" {
			warn(left)
		}
	}
}
