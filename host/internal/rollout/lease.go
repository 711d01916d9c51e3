package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
)

// lock takes the lease of an environment that exists, and that no other agent works on.
func (r *Rollout) lock(ctx context.Context) error {
	if err := r.checkBucket(); err != nil {
		return err
	}
	if err := r.checkRival(ctx); err != nil {
		return err
	}
	return r.prepareAndLock(ctx)
}

// prepareAndLock reads again what another run may have changed before the lease was taken.
func (r *Rollout) prepareAndLock(ctx context.Context) (err error) {
	if err := r.prepareBackend(ctx); err != nil {
		return err
	}
	if err := r.takeLease(ctx); err != nil {
		return err
	}
	if err := r.env.CheckStoredConfig(ctx); err != nil {
		return err
	}
	if err := r.claim(ctx); err != nil {
		return err
	}
	if r.key, err = r.env.DigestKey(ctx); err != nil {
		return err
	}
	if r.stack != nil {
		if r.schedule, err = r.stack.Schedule(ctx, r.records); err != nil {
			return err
		}
	}
	return r.env.LoadSecrets(ctx, r.records)
}

// takeLease returns with current records, and with nothing left running by an earlier holder.
func (r *Rollout) takeLease(ctx context.Context) (err error) {
	holder := ledger.Holder{
		Run: r.Run, Command: r.Command[0], Principal: r.summary.Environment.Principal, Process: machine.Self(), Since: r.summary.StartedAt,
	}
	r.writer, err = r.env.Ledger.Lock(ctx, holder, r.bus.Notice, r.stop)
	if held := (*ledger.HeldError)(nil); errors.As(err, &held) {
		return fmt.Errorf("%w\nWait for that run to end. If it is gone, free the lease with `terrace unlock %s`", err, r.Target)
	} else if err != nil {
		return err
	}
	if err := r.writer.Note(ctx, r.historyEntry()); err != nil {
		return err
	}
	if r.records, err = r.env.Records(ctx, r.records); err != nil {
		return err
	}
	killedJobs, err := r.awaitJobs(ctx)
	if err != nil {
		return err
	}
	if err := r.awaitAttempts(ctx, killedJobs); err != nil {
		return err
	}
	return r.writer.SweepBundles(ctx, r.records)
}

// awaitAttempts waits for applies that outlived the terrace that began them, and
// records how they ended. killedJobs says that of the steps whose jobs were found.
func (r *Rollout) awaitAttempts(ctx context.Context, killedJobs map[string]bool) error {
	for _, name := range r.records.Names() {
		record := r.records.Step(name)
		if record.Attempt == nil || record.Attempt.Ended && !killedJobs[name] {
			continue
		}
		attempt := *record.Attempt
		if err := r.awaitFolder(ctx, name, attempt); err != nil {
			return err
		}
		if left := worker.CheckSaved(attempt.Folder); attempt.Folder != "" && left != nil && (left.Lost || r.moveToBucket(ctx, name, left) != nil) {
			continue // For as long as the attempt has not ended, other machines are warned.
		}
		killed, found := killedJobs[name]
		attempt.Killed = killed || !found && mayHaveBeenKilled(&attempt)
		attempt.Ended = true
		if err := r.writer.UpdateStep(ctx, record, func(next *ledger.StepRecord) { next.Attempt = &attempt }); err != nil {
			return err
		}
	}
	return nil
}

// mayHaveBeenKilled is false for no attempt. Of one that nobody saw end, only its work folder on this machine can tell.
func mayHaveBeenKilled(attempt *ledger.Attempt) bool {
	if attempt == nil || attempt.Ended {
		return attempt != nil && attempt.Killed
	}
	return attempt.Folder == "" || !attempt.Process.Here() || worker.ApplyWasKilled(attempt.Folder)
}

func (r *Rollout) awaitFolder(ctx context.Context, step string, attempt ledger.Attempt) error {
	if attempt.Folder == "" {
		return nil // It was a job, and those have ended.
	}
	if !attempt.Process.Here() {
		r.bus.Warn(fmt.Sprintf("an apply of %s was begun by %s and not seen to end; if it still runs there, only OpenTofu's state lock keeps the two apart. If it could not save its state, that is in %s there", step, attempt.Process, worker.UnsavedState(attempt.Folder)))
	}
	return worker.AwaitFolder(ctx, attempt.Folder, func() {
		r.bus.Notice(fmt.Sprintf("Waiting for the apply of %s that %s left running.", step, attempt.Process))
	})
}

// closeBooks completes the history entry and frees the lease.
func (r *Rollout) closeBooks(ctx context.Context) error {
	if err := r.writer.Note(ctx, r.historyEntry()); err != nil && !errors.Is(err, ledger.ErrLeaseLost) {
		r.bus.Warn(fmt.Sprintf("this run is not complete in the history: %v", err))
	}
	return r.writer.Close(ctx)
}
