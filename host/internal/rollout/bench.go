package rollout

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/bundle"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/event"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/plan"
	"github.com/terrace-iac/terrace/host/internal/worker"
)

// bench is where any command works on one step: its slot, log, worker and result.
type bench struct {
	*Rollout
	record *ledger.StepRecord
	result event.StepResult
	// rank is the step's place in the queue for a slot.
	rank int

	seated, started bool
	log             *stepLog
	folder          string
	session         *worker.Session
	// ran and providerLock describe the last session, and outlast it.
	ran          worker.Versions
	providerLock ledger.ProviderLock
}

func (r *Rollout) newBench(name, stepType string, release, rank int) *bench {
	return &bench{Rollout: r, record: r.records.Step(name), rank: rank, result: event.StepResult{
		Name: name, Type: stepType, Release: release, Needs: []string{}, Modules: []event.ModuleVersion{},
	}}
}

func (b *bench) name() string { return b.result.Name }

func (b *bench) publish(kind event.Type) { b.bus.Publish(event.Event{Type: kind, Result: &b.result}) }

func (b *bench) phase(name string) {
	b.bus.Publish(event.Event{Type: event.Phase, Step: b.name(), Text: name})
}

func (b *bench) warnOfStep(text string) {
	b.bus.Publish(event.Event{Type: event.Warning, Step: b.name(), Text: text})
}

// sit waits for a slot.
func (b *bench) sit(ctx context.Context, rank int) error {
	if b.seated {
		return ctx.Err()
	}
	if err := b.slots.acquire(ctx, rank); err != nil {
		return err
	}
	b.seated = true
	if !b.started {
		b.started, b.result.StartedAt = true, time.Now().UTC()
		b.bus.Publish(event.Event{Type: event.StepStarted, Step: b.name()})
	}
	return nil
}

func (b *bench) stand() {
	if b.seated {
		b.seated = false
		b.slots.release()
	}
}

// checkState refuses a step whose state is gone, because a plan would create
// all of its resources a second time. It returns the state's version.
func (b *bench) checkState(ctx context.Context) (version string, err error) {
	if version, err = b.stateVersion(ctx); err != nil || version != "" || b.result.Type != config.TypeTerraform {
		return version, err
	}
	applied := b.records.State.Step(b.name()).Applied()
	if receipt := b.record.Receipt; receipt != nil {
		applied = receipt.StateVersion != ""
	}
	if !applied {
		return "", nil
	}
	access, _ := b.env.State(ctx, b.name())
	return "", fmt.Errorf("step %s was applied, but its state %s is missing from %s, so a plan would create its resources again.\n"+
		"Restore that object from a backup or an earlier version. If the resources are gone too, `terrace forget %[1]s %[4]s` lets the step start afresh",
		b.name(), access.Key, b.env.Identity.Bucket, b.Target)
}

func (b *bench) stateVersion(ctx context.Context) (string, error) {
	if b.result.Type != config.TypeTerraform {
		return "", nil
	}
	access, err := b.env.State(ctx, b.name())
	if err != nil {
		return "", err
	}
	return b.env.Ledger.StateVersion(ctx, access)
}

// open lays a bundle out in the step's work folder.
func (b *bench) open(ctx context.Context, packed *bundle.Bundle) (err error) {
	if b.log == nil {
		if b.log, err = b.openLog(b.name()); err != nil {
			return err
		}
		b.result.Log = b.log.path
	}
	b.folder = b.workFolder(ctx)
	job := worker.Job{
		Bundle: packed, Dir: b.folder, Terraform: b.env.Config.UseTerraform, ReadOnly: b.writer == nil,
		ProviderLock: worker.ProviderLock{Constraints: b.record.ProviderLock.Constraints, Content: []byte(b.record.ProviderLock.Content)},
		Secrets:      b.env.Secrets, Log: b.log, Phase: b.phase, StateBackend: b.env.Description.StateBackend,
	}
	if b.ProviderCache {
		job.CacheDir = filepath.Join(b.env.Home, "cache")
	}
	if packed.Type == config.TypeTerraform {
		job.State, err = b.env.State(ctx, b.name())
	} else {
		job.Engine, err = b.env.Plugins.Engine(ctx, packed.Type)
	}
	if err != nil {
		return err
	}
	if b.session, err = worker.Open(ctx, job); err != nil {
		return err
	}
	kept := b.session.ProviderLock()
	b.ran, b.providerLock = b.session.Versions(), ledger.ProviderLock{Constraints: kept.Constraints, Content: string(kept.Content)}
	return nil
}

// workFolder is the same for every command, since its path can show in a plan.
// Only a command that reads steps aside, when a rollout is using the folder.
func (b *bench) workFolder(ctx context.Context) string {
	folder := filepath.Join(b.env.Folder("work"), b.name())
	if b.writer != nil {
		return folder
	}
	probe, busy := context.WithCancel(ctx)
	defer busy()
	if worker.AwaitFolder(probe, folder, busy) != nil {
		return filepath.Join(b.env.Folder("work"), ".reading", b.name())
	}
	return folder
}

func (b *bench) close() {
	if b.session != nil {
		if err := b.session.Close(); err != nil {
			b.warnOfStep(err.Error())
		}
		b.session = nil
	}
}

// planBundle opens a bundle, plans it and notes the plan in the result.
func (b *bench) planBundle(ctx context.Context, packed *bundle.Bundle, options worker.PlanOptions) (*plan.Plan, error) {
	if err := b.open(ctx, packed); err != nil {
		return nil, err
	}
	planned, err := b.session.Plan(ctx, options)
	if err != nil {
		return nil, err
	}
	b.result.Plan, b.result.Changes = planned, planned.Counts()
	b.log.writePlan(planned)
	return planned, nil
}

// settle gives the result its final status. The step's folder is free afterwards.
func (b *bench) settle(ctx context.Context, status event.Status, err error) {
	b.close()
	b.stand()
	switch {
	case err != nil && ctx.Err() != nil:
		status = event.Interrupted
	case err != nil:
		status, b.result.Error = event.Failed, b.env.Secrets.String(b.explain(err))
	}
	if b.result.Status = status; b.result.FinishedAt.IsZero() {
		b.result.FinishedAt = time.Now().UTC()
	}
	if b.result.StartedAt.IsZero() {
		b.result.StartedAt = b.result.FinishedAt
	}
	if b.log != nil {
		b.storeLog(ctx)
	}
}

// finish settles the step and publishes its result.
func (b *bench) finish(ctx context.Context, status event.Status, err error) event.Status {
	b.settle(ctx, status, err)
	if status = b.result.Status; b.writer != nil && b.started && (status == event.Failed || status == event.Interrupted) {
		b.recordFailure(ctx)
	}
	b.publish(event.StepFinished)
	return status
}

func (b *bench) explain(err error) string {
	var locked *worker.StateLocked
	if !errors.As(err, &locked) {
		return err.Error()
	}
	return fmt.Sprintf("the state of %s is locked by %s (%s, since %s).\nIf that process is gone, free the lock with `terrace exec %s %s -- force-unlock -force %s`",
		b.name(), locked.Who, strings.TrimPrefix(locked.Operation, "OperationType"), locked.Created, b.name(), b.Target, locked.ID)
}
