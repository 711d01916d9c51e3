package environment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// Outputs reads each step's outputs once, and masks the secret ones.
type Outputs struct {
	env   *Environment
	known memo.Map[string, StepOutputs]
	// settled holds a copy of the last record that was read of each step with a receipt and no open attempt.
	settled   memo.Map[string, *ledger.StepRecord]
	digestKey memo.Map[struct{}, approval.Key]
}

// StepOutputs are a step's outputs, and whether the bucket has them as their own object.
type StepOutputs struct {
	Values plan.Outputs
	Stored bool
}

// FromState reads a step's outputs from its state, and returns nil if it has none.
func (o *Outputs) FromState(ctx context.Context, step string) (plan.Outputs, error) {
	access, err := o.env.State(ctx, step)
	if err != nil {
		return nil, err
	}
	outputs, err := o.env.Ledger.StateOutputs(ctx, access)
	if errors.Is(err, plan.ErrEncrypted) {
		return nil, fmt.Errorf("the stored outputs of %s are lost or out of date (%w); `terrace run --steps %s` stores them again", step, err, step)
	}
	return outputs, err
}

// Set tells later readers of outputs that were just stored.
func (o *Outputs) Set(step string, values plan.Outputs) {
	o.mask(values)
	o.known.Set(step, StepOutputs{Values: values, Stored: true})
}

func (o *Outputs) mask(outputs plan.Outputs) {
	outputs.AddSecrets(o.env.Secrets)
	outputs.AddSecrets(o.env.bucketSecrets)
}

// Get returns a step's outputs. If the stored ones are lost, or are not
// those of its receipt, it reads them from OpenTofu's state.
func (o *Outputs) Get(ctx context.Context, step string) (StepOutputs, error) {
	return o.known.Get(step, func() (StepOutputs, error) {
		outputs, err := o.read(ctx, step)
		o.mask(outputs.Values)
		return outputs, err
	})
}

func (o *Outputs) read(ctx context.Context, step string) (StepOutputs, error) {
	stored, err := o.env.Ledger.Outputs(ctx, step)
	if err != nil {
		return StepOutputs{}, err
	}
	o.mask(stored)
	record, _ := o.settled.Get(step, func() (*ledger.StepRecord, error) { return nil, nil })
	current := stored != nil
	if current && record != nil {
		current, err = o.agree(ctx, stored, record.Receipt)
	}
	switch {
	case err != nil || current:
		return StepOutputs{Values: stored, Stored: current}, err
	case record != nil && (!config.RunsTool(record.Type) || record.Unit != nil && record.Unit.State != ""):
		// Neither an engine's step nor a unit with its own backend has a state here.
		return StepOutputs{Values: withRecorded(stored, record.Receipt)}, nil
	}
	values, err := o.FromState(ctx, step)
	return StepOutputs{Values: values}, err
}

func withRecorded(stored plan.Outputs, receipt *ledger.Receipt) plan.Outputs {
	outputs := plan.Outputs{}
	maps.Copy(outputs, stored)
	maps.Copy(outputs, receipt.ShownOutputs())
	return outputs
}

// agree says whether outputs are those that a receipt was written with.
func (o *Outputs) agree(ctx context.Context, outputs plan.Outputs, receipt *ledger.Receipt) (bool, error) {
	for name, recorded := range receipt.Outputs {
		if !plan.SameValue(outputs[name].Value, recorded) {
			return false, nil
		}
	}
	if receipt.HiddenOutputs == "" {
		return true, nil
	}
	hidden, err := o.SealHidden(ctx, outputs, receipt)
	return hidden == receipt.HiddenOutputs, err
}

// SealHidden returns a digest of the outputs that a receipt does not show.
func (o *Outputs) SealHidden(ctx context.Context, outputs plan.Outputs, receipt *ledger.Receipt) (string, error) {
	hidden := map[string]json.RawMessage{}
	for name, output := range outputs {
		if receipt.Outputs[name] == nil {
			hidden[name] = output.Value
		}
	}
	if len(hidden) == 0 {
		return "none", nil
	}
	encoded, err := json.Marshal(hidden)
	if err != nil {
		return "", err
	}
	key, err := o.DigestKey(ctx)
	return key.Seal("outputs", string(encoded)), err
}

// DigestKey returns the environment's key, which the first caller makes.
func (o *Outputs) DigestKey(ctx context.Context) (approval.Key, error) {
	return o.digestKey.Get(struct{}{}, func() (approval.Key, error) { return o.env.Ledger.DigestKey(ctx) })
}

// noteReceipts says what stored outputs are compared with. It drops those that were read under another receipt.
func (o *Outputs) noteReceipts(records *ledger.Records) {
	for _, name := range records.Names() {
		record := *records.Step(name)
		var settled *ledger.StepRecord
		if record.Receipt != nil && record.Attempt == nil {
			settled = &record
		}
		before, _ := o.settled.Get(name, func() (*ledger.StepRecord, error) { return nil, nil })
		if !reflect.DeepEqual(before, settled) {
			o.settled.Set(name, settled)
			o.known.Forget(name)
		}
	}
}
