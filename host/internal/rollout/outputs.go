package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

// outputsToRecord returns the step's outputs, and stores them first if the bucket keeps those as an object.
func (t *applyTask) outputsToRecord(ctx context.Context, done outcome) (plan.Outputs, error) {
	if t.info.Recording == LastingReceipt {
		return t.pickOutputs(ctx, done)
	}
	if err := t.storeOutputs(ctx, done); err != nil {
		return nil, err
	}
	stored, err := t.rollout.Env.Outputs.Get(context.WithoutCancel(ctx), t.info.Name)
	return stored.Values, err
}

func (t *applyTask) pickOutputs(ctx context.Context, done outcome) (outputs plan.Outputs, err error) {
	if !done.wroteState {
		if done.outputs, err = t.session.current.Outputs(ctx); err != nil {
			return nil, err
		}
	}
	if outputs, err = t.prepared.PickOutputs(done.outputs); err != nil {
		return nil, err
	}
	recordable := t.recordable(outputs)
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if recordable[name] == nil {
			t.session.warn(fmt.Sprintf("output %s holds a secret, so it is not recorded; declare it with sensitive: true", name))
		}
	}
	return outputs, nil
}

func (t *applyTask) storeOutputs(ctx context.Context, done outcome) error {
	switch {
	case !done.wroteState && t.outputsAreCurrent(ctx):
		return nil
	case !done.wroteState, t.result.Plan.Empty() && t.info.Type != config.TypeTerraform:
		return t.refreshOutputs(ctx)
	}
	if err := t.saveOutputs(ctx, done.outputs); err != nil {
		return err
	}
	return t.readStateVersion(ctx)
}

// outputsAreCurrent says whether the stored outputs belong to the state as it is.
func (t *applyTask) outputsAreCurrent(ctx context.Context) bool {
	outputs, err := t.rollout.Env.Outputs.Get(ctx, t.info.Name)
	return err == nil && outputs.Stored && t.isApplied() && t.record().Receipt.StateVersion == t.state.version
}

// refreshOutputs asks the tool. An engine reports outputs only when it applies, so its last ones stay.
func (t *applyTask) refreshOutputs(ctx context.Context) error {
	outputs, err := t.session.current.Outputs(ctx)
	if errors.Is(err, sdk.ErrUnsupported) {
		outputs, err = t.lastOutputs(ctx)
	}
	if err != nil {
		return err
	}
	return t.saveOutputs(ctx, outputs)
}

func (t *applyTask) lastOutputs(ctx context.Context) (plan.Outputs, error) {
	stored, err := t.rollout.Env.Outputs.Get(ctx, t.info.Name)
	if receipt := t.record().Receipt; stored.Values == nil && receipt != nil {
		return receipt.ShownOutputs(), err
	}
	return stored.Values, err
}

func (t *applyTask) saveOutputs(ctx context.Context, outputs plan.Outputs) error {
	t.rollout.Env.Outputs.Set(t.info.Name, outputs)
	return t.locked.Writer.SaveOutputs(ctx, t.info.Name, outputs)
}

// recordable picks the outputs that are not sensitive and hold no secret.
func (t *applyTask) recordable(outputs plan.Outputs) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for name, output := range outputs {
		if !output.Sensitive && !output.Holds(t.rollout.Env.Secrets) {
			values[name] = output.Value
		}
	}
	return values
}

// setOutputs also seals those that a receipt does not show, so that a later command can check the stored ones. A unit stores none.
func (t *applyTask) setOutputs(ctx context.Context, receipt *ledger.Receipt, outputs plan.Outputs) (err error) {
	receipt.Outputs = t.recordable(outputs)
	if t.info.Type != config.TypeUnit {
		receipt.HiddenOutputs, err = t.rollout.Env.Outputs.SealHidden(ctx, outputs, receipt)
	}
	return err
}
