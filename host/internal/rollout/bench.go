package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/sdk"
)

// bench is where any command works on one step: its slot, log, worker and result.
type bench struct {
	*Rollout
	record *ledger.StepRecord
	result event.StepResult
	// logins is nil for a step that is not in the config, or cannot be read from it.
	logins    func(context.Context) ([]sdk.Login, error)
	want      tools.Want
	placement placement.Placement
	// limit, if set, is how long the step may work, and worked how long it has.
	limit, worked time.Duration
	// rank is the step's place in the queue for a slot.
	rank int
	seat seat
	// keepsSeat says that the scheduler frees the slot in the end.
	keepsSeat bool

	// dropped says that the step's record is gone, and a late failure must not bring it back.
	dropped bool

	// killed says that the step's last apply may have been cut off.
	killed bool
	// stateMayBeLost says that the step has no state, and may never have had one.
	stateMayBeLost bool
	started        bool
	log            *stepLog
	folder         string
	session        session
	// ran, providerLock and choice describe the last session, and outlast it.
	ran          worker.Versions
	providerLock ledger.ProviderLock
	choice       tools.Choice
	toolCompared bool
	// state is the version of the state that the last plan saw, and stateWriter that of the tool which wrote it.
	state, stateWriter string
}

func (r *Rollout) newBench(name, stepType string, release, rank int) *bench {
	record := r.records.Step(name)
	return &bench{Rollout: r, record: record, killed: mayHaveBeenKilled(record.Attempt), rank: rank, seat: seat{slots: r.slots}, result: event.StepResult{
		Name: name, Type: stepType, Release: release, Needs: []string{}, Modules: []event.ModuleVersion{},
		AppliedAt: r.records.State.Step(name).AppliedAt,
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
	if err := b.seat.take(ctx, rank); err != nil {
		return err
	}
	if !b.started {
		b.started, b.result.StartedAt = true, time.Now().UTC()
		b.publish(event.StepStarted)
	}
	return nil
}

func (b *bench) stand() { b.seat.leave() }

// retire frees the slot of a step that has only records left to write.
func (b *bench) retire() {
	if !b.keepsSeat {
		b.stand()
	}
}

func (b *bench) schedule(rank int, keep bool) *seat {
	b.rank, b.keepsSeat = rank, keep
	return &b.seat
}

// checkState refuses a step whose state is gone, because a plan would create
// all of its resources a second time. It notes the state's version.
func (b *bench) checkState(ctx context.Context) (err error) {
	if err := b.checkSaved(ctx); err != nil {
		return err
	}
	b.stateMayBeLost = false
	if b.state, err = b.stateVersion(ctx); err != nil || b.state != "" || b.result.Type != config.TypeTerraform {
		return err
	}
	applied := b.records.State.Step(b.name()).Applied()
	if receipt := b.record.Receipt; receipt != nil {
		applied = receipt.StateVersion != ""
	}
	if !applied {
		return nil
	}
	if b.record.Receipt == nil {
		// The Infralib agent applies no empty plan, so such a step has neither a state nor outputs.
		outputs, err := b.env.Ledger.Outputs(ctx, b.name())
		b.stateMayBeLost = err == nil && len(outputs) == 0
		if err != nil || b.stateMayBeLost {
			return err
		}
	}
	access, _ := b.env.State(ctx, b.name())
	return fmt.Errorf("step %s was applied, but its state %s is missing from %s, so a plan would create its resources again.\n"+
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

// settle gives the result its final status. The step's folder is free afterwards.
func (b *bench) settle(ctx context.Context, status event.Status, err error) {
	b.close()
	b.retire()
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
	if status = b.result.Status; b.writer != nil && b.started && !b.dropped && (status == event.Failed || status == event.Interrupted) {
		b.recordFailure(ctx)
	}
	b.publish(event.StepFinished)
	return status
}

func (b *bench) explain(err error) string {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EROFS) {
		return err.Error() + "\nMake room there, or set TERRACE_HOME to a folder that you can write."
	}
	var locked *worker.StateLocked
	if !errors.As(err, &locked) {
		return err.Error()
	}
	return fmt.Sprintf("the state of %s is locked by %s (%s, since %s).\nIf that process is gone, free the lock with `terrace exec %s %s -- force-unlock -force %s`",
		b.name(), locked.Who, strings.TrimPrefix(locked.Operation, "OperationType"), locked.Created, b.name(), b.Target, locked.ID)
}
