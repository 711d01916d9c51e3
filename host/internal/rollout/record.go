package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

func (b *bench) refreshOutputs(ctx context.Context) error {
	outputs, err := b.currentOutputs(ctx)
	if err != nil {
		return err
	}
	return b.saveOutputs(ctx, outputs)
}

// currentOutputs asks the tool. An engine reports outputs only when it applies.
func (b *bench) currentOutputs(ctx context.Context) (plan.Outputs, error) {
	outputs, err := b.session.Outputs(ctx)
	if errors.Is(err, sdk.ErrUnsupported) {
		stored, err := b.env.Outputs(ctx, b.name())
		if stored.Values == nil && b.record.Receipt != nil {
			stored.Values = b.record.Receipt.ShownOutputs()
		}
		return stored.Values, err
	}
	return outputs, err
}

func (b *bench) saveOutputs(ctx context.Context, outputs plan.Outputs) error {
	b.env.SetOutputs(b.name(), outputs)
	return b.writer.SaveOutputs(ctx, b.name(), outputs)
}

// recordReceipt writes the receipt last, after what first stores. Until then the
// attempt stays open, and the next run plans this release again and completes the records.
func (t *turn) recordReceipt(ctx context.Context, applied bool, outputs plan.Outputs, first func(fresh bool) error) (event.Status, error) {
	t.retire()
	status, receipt := event.Unchanged, t.receipt(outputs)
	if applied {
		status, receipt.Digest = event.Applied, t.result.Digest
	}
	receipt.Tool, receipt.Versions.AppliedWith = t.choice.Use(t.want), t.appliedWithVersion(applied || t.wroteState)
	if err := t.sealHidden(ctx, receipt, outputs); err != nil {
		return "", err
	}
	if err := t.storeBundle(ctx, receipt.Bundle, t.packed); err != nil {
		return "", err
	}
	previous := t.record.Receipt
	fresh := previous == nil || previous.Bundle != receipt.Bundle || t.record.Attempt != nil
	if err := first(fresh); err != nil {
		return "", err
	}
	spent, err := t.spend(ctx, nil, true)
	if err != nil {
		return "", err
	}
	err = t.writer.UpdateStep(ctx, t.record, func(next *ledger.StepRecord) {
		next.Type, next.Receipt, next.Attempt, next.ProviderLock = t.result.Type, receipt, nil, t.providerLock
		next.Last, next.Spent = t.outcome(status), spent
		// A clean `run` says nothing about a plan that waits in an update.
		if next.Waiting != nil && next.Waiting.Command[0] == t.Command[0] {
			next.Waiting = nil
		}
		t.origin.amend(next)
	})
	if err != nil || !fresh {
		return status, err
	}
	return status, t.writer.PruneBundles(ctx, t.name(), receipt.Bundle.ID)
}

func (t *turn) receipt(outputs plan.Outputs) *ledger.Receipt {
	receipt := &ledger.Receipt{
		Work: t.work(), FinishedAt: time.Now().UTC(), Changes: t.result.Changes, ApprovedBy: t.result.ApprovedBy, ApprovalReason: t.approvalReason,
		Versions:     ledger.Versions{Terrace: t.Version, Tool: t.tool(), Providers: t.ran.Providers},
		StateVersion: t.state, Lineage: t.ran.Lineage, MovableModules: t.ran.MovableModules, Outputs: t.recordable(outputs),
	}
	for _, used := range t.env.Plugins.Used() {
		receipt.Versions.Plugins = append(receipt.Versions.Plugins, ledger.Plugin{Name: used.Name, Version: used.Version, SHA256: used.SHA256})
	}
	return receipt
}

// recordable picks the outputs that are not sensitive and hold no secret.
func (b *bench) recordable(outputs plan.Outputs) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for name, output := range outputs {
		if !output.Sensitive && !output.Holds(b.env.Secrets) {
			values[name] = output.Value
		}
	}
	return values
}

// sealHidden lets a later command tell whether the step's stored outputs are those of the receipt. A unit stores none.
func (b *bench) sealHidden(ctx context.Context, receipt *ledger.Receipt, outputs plan.Outputs) (err error) {
	if b.result.Type != config.TypeUnit {
		receipt.HiddenOutputs, err = b.env.SealHidden(ctx, outputs, receipt)
	}
	return err
}

// recordOutputs puts outputs that a command by hand has changed into the step's receipt.
func (b *bench) recordOutputs(ctx context.Context) error {
	if b.record.Receipt == nil {
		return nil
	}
	outputs, err := b.env.Outputs(ctx, b.name())
	if err != nil {
		return err
	}
	receipt := *b.record.Receipt
	receipt.Outputs = b.recordable(outputs.Values)
	if err := b.sealHidden(ctx, &receipt, outputs.Values); err != nil {
		return err
	}
	return b.writer.UpdateStep(ctx, b.record, func(next *ledger.StepRecord) { next.Receipt = &receipt })
}

func (t *turn) work() ledger.Work {
	work := ledger.Work{
		Run: t.Run, ContentKey: t.contentKey, Reads: t.reads, Needs: t.result.Needs, StartedAt: t.result.StartedAt, Placement: t.placement,
		Bundle: ledger.Bundle{ID: t.key.Seal("bundle", t.packed.Digest), HasSecrets: len(t.packed.Secrets) > 0},
	}
	t.origin.describe(&work)
	return work
}

func (b *bench) tool() string { return strings.TrimSpace(b.ran.Tool + " " + b.ran.ToolVersion) }

func (t *turn) recordWaiting(ctx context.Context, waiting ledger.Waiting) error {
	spent, err := t.spend(ctx, nil, true)
	if err != nil {
		return err
	}
	carried, err := t.configWhileWaiting(ctx)
	if err != nil {
		return err
	}
	if err := t.origin.checkpoint(ctx, false); err != nil {
		return err
	}
	return t.writer.UpdateStep(ctx, t.record, func(next *ledger.StepRecord) {
		next.Type, next.Waiting, next.Spent, next.Last = t.result.Type, &waiting, spent, t.outcome(event.Waiting)
		next.Config = carried
		// The run that applies the plan has to choose the same providers.
		if next.Receipt == nil {
			next.ProviderLock = t.providerLock
		}
	})
}

func (b *bench) outcome(status event.Status) *ledger.Outcome {
	return &ledger.Outcome{Status: status, Run: b.Run, At: time.Now().UTC(), Error: b.result.Error}
}

func (b *bench) recordOutcome(ctx context.Context, status event.Status) error {
	return b.writer.UpdateStep(ctx, b.record, func(next *ledger.StepRecord) {
		next.Type, next.Last = b.result.Type, b.outcome(status)
		// The next holder of the lease looks after a state that is still in the folder.
		if next.Attempt != nil && (next.Attempt.Folder == "" || !worker.HasUnsaved(next.Attempt.Folder)) {
			ended := *next.Attempt
			ended.Ended, ended.Killed = true, b.killed
			next.Attempt = &ended
		}
		if status == event.Rejected {
			next.Waiting = nil
		}
	})
}

// drop removes the work folder and the records of a step that is destroyed.
func (b *bench) drop(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	b.close()
	if err := b.removeFolders(ctx, b.name()); err != nil {
		return err
	}
	err := b.writer.Drop(ctx, b.records, b.name())
	b.dropped = !b.records.Deployed(b.name())
	return err
}

func (b *bench) recordFailure(ctx context.Context) {
	if b.record.Attempt != nil {
		b.result.Reason = "partly applied: the step stays on this release until it succeeds or is rolled back"
	} else {
		b.result.Reason = ""
	}
	if err := b.recordOutcome(ctx, b.result.Status); err != nil && !errors.Is(err, ledger.ErrLeaseLost) {
		b.warnOfStep(fmt.Sprintf("the failure is not recorded: %v", err))
	}
}
