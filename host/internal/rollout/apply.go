package rollout

import (
	"context"
	"os"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// apply opens an attempt, applies the saved plan and records the result.
func (t *turn) apply(ctx context.Context, granted *approval.Record) (event.Status, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err := t.origin.checkpoint(ctx, true); err != nil {
		return "", err
	}
	spent, err := t.spend(ctx, granted, false)
	if err != nil {
		return "", err
	}
	err = t.openAttempt(ctx, t.work(), t.packed, t.destroy, func(next *ledger.StepRecord) {
		next.Spent = spent
		t.origin.amend(next)
	})
	if err != nil {
		return "", err
	}
	outputs, err := t.applyPlan(ctx, t.destroy)
	if err != nil {
		return "", err
	}
	// The apply is done, so an interrupt must not keep it out of the records.
	return t.origin.conclude(context.WithoutCancel(ctx), true, outputs)
}

// concludeEmpty applies an empty plan too if the step has changed, since that can still change
// the state: its encryption key, or a resource's dependencies or provider. It counts as no change.
func (t *turn) concludeEmpty(ctx context.Context) (event.Status, error) {
	if t.destroy || !config.RunsTool(t.result.Type) || t.stateHasContent() && !t.Force {
		return t.origin.conclude(ctx, false, nil)
	}
	if err := t.checkMayWrite(ctx); err != nil {
		return "", err
	}
	outputs, err := t.applyPlan(ctx, false)
	if err != nil {
		return "", err
	}
	t.wroteState = true
	return t.origin.conclude(context.WithoutCancel(ctx), false, outputs)
}

// stateHasContent says whether an apply of the step as it is now has written the state.
func (t *turn) stateHasContent() bool {
	if attempt := t.record.Attempt; attempt != nil {
		return attempt.ContentKey == t.contentKey && !t.killed
	}
	return t.asApplied() && !t.modulesMoved
}

func (b *bench) checkMayWrite(ctx context.Context) error {
	if err := b.checkRival(ctx); err != nil {
		return err
	}
	return b.writer.Confirm(ctx)
}

// openAttempt records, in one conditional write, that an apply begins.
func (b *bench) openAttempt(ctx context.Context, work ledger.Work, packed *bundle.Bundle, destroy bool, also func(*ledger.StepRecord)) error {
	if err := b.storeBundle(ctx, work.Bundle, packed); err != nil {
		return err
	}
	if err := b.checkMayWrite(ctx); err != nil {
		return err
	}
	work.Tool = b.choice.Use(b.want)
	b.killed = false
	return b.writer.UpdateStep(ctx, b.record, func(next *ledger.StepRecord) {
		next.Type, next.Waiting, next.ProviderLock = b.result.Type, nil, b.providerLock
		next.Attempt = &ledger.Attempt{Work: work, Destroy: destroy, Process: machine.Self(), Folder: b.folder, Creates: creates(b.result.Plan)}
		also(next)
	})
}

// storeBundle uploads a bundle unless the bucket has it whole.
func (b *bench) storeBundle(ctx context.Context, stored ledger.Bundle, packed *bundle.Bundle) error {
	info, err := os.Stat(packed.Path)
	if err != nil {
		return err
	}
	latest := b.record.Latest()
	if latest != nil && latest.Bundle == stored && (latest.Run == b.Run || b.writer.SweptBundleSize(b.name(), stored.ID) == info.Size()) {
		return nil
	}
	return b.writer.SaveBundle(ctx, b.name(), stored.ID, packed.Path)
}
