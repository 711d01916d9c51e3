package environment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// Outputs are a step's outputs, and whether the bucket has them as their own object.
type Outputs struct {
	Values plan.Outputs
	Stored bool
}

// StateOutputs reads a step's outputs from its state, and returns nil if it has none.
func (e *Environment) StateOutputs(ctx context.Context, step string) (plan.Outputs, error) {
	access, err := e.State(ctx, step)
	if err != nil {
		return nil, err
	}
	outputs, err := e.Ledger.StateOutputs(ctx, access)
	if errors.Is(err, plan.ErrEncrypted) {
		return nil, fmt.Errorf("the stored outputs of %s are lost or out of date (%w); `terrace run --steps %s` stores them again", step, err, step)
	}
	return outputs, err
}

// SetOutputs tells later readers of outputs that were just stored.
func (e *Environment) SetOutputs(step string, values plan.Outputs) {
	e.maskOutputs(values)
	e.outputs.Set(step, Outputs{Values: values, Stored: true})
}

func (e *Environment) maskOutputs(outputs plan.Outputs) {
	for _, output := range outputs {
		if output.Sensitive {
			e.Secrets.AddJSON(output.Value)
			e.bucketSecrets.AddJSON(output.Value)
		}
	}
}

// Outputs returns a step's outputs. If the stored ones are lost, or are not
// those of its receipt, it reads them from OpenTofu's state.
func (e *Environment) Outputs(ctx context.Context, step string) (Outputs, error) {
	return e.outputs.Get(step, func() (Outputs, error) {
		outputs, err := e.readOutputs(ctx, step)
		e.maskOutputs(outputs.Values)
		return outputs, err
	})
}

func (e *Environment) readOutputs(ctx context.Context, step string) (Outputs, error) {
	stored, err := e.Ledger.Outputs(ctx, step)
	if err != nil {
		return Outputs{}, err
	}
	e.maskOutputs(stored)
	record, _ := e.settled.Get(step, func() (*ledger.StepRecord, error) { return nil, nil })
	current := stored != nil
	if current && record != nil {
		current, err = e.agree(ctx, stored, record.Receipt)
	}
	switch {
	case err != nil || current:
		return Outputs{Values: stored, Stored: current}, err
	case record != nil && (!config.RunsTool(record.Type) || record.Unit != nil && record.Unit.State != ""):
		// Neither an engine's step nor a unit with its own backend has a state here.
		return Outputs{Values: withRecorded(stored, record.Receipt)}, nil
	}
	values, err := e.StateOutputs(ctx, step)
	return Outputs{Values: values}, err
}

func withRecorded(stored plan.Outputs, receipt *ledger.Receipt) plan.Outputs {
	outputs := plan.Outputs{}
	maps.Copy(outputs, stored)
	maps.Copy(outputs, receipt.ShownOutputs())
	return outputs
}

// agree says whether outputs are those that a receipt was written with.
func (e *Environment) agree(ctx context.Context, outputs plan.Outputs, receipt *ledger.Receipt) (bool, error) {
	for name, recorded := range receipt.Outputs {
		if !plan.SameValue(outputs[name].Value, recorded) {
			return false, nil
		}
	}
	if receipt.HiddenOutputs == "" {
		return true, nil
	}
	hidden, err := e.SealHidden(ctx, outputs, receipt)
	return hidden == receipt.HiddenOutputs, err
}

// SealHidden returns a digest of the outputs that a receipt does not show.
func (e *Environment) SealHidden(ctx context.Context, outputs plan.Outputs, receipt *ledger.Receipt) (string, error) {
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
	key, err := e.DigestKey(ctx)
	return key.Seal("outputs", string(encoded)), err
}

// DigestKey returns the environment's key, which the first caller makes.
func (e *Environment) DigestKey(ctx context.Context) (approval.Key, error) {
	return e.digestKey.Get(struct{}{}, func() (approval.Key, error) { return e.Ledger.DigestKey(ctx) })
}

// noteReceipts says what stored outputs are compared with. It drops those that were read under another receipt.
func (e *Environment) noteReceipts(records *ledger.Records) {
	for _, name := range records.Names() {
		record := *records.Step(name)
		var settled *ledger.StepRecord
		if record.Receipt != nil && record.Attempt == nil {
			settled = &record
		}
		before, _ := e.settled.Get(name, func() (*ledger.StepRecord, error) { return nil, nil })
		if !reflect.DeepEqual(before, settled) {
			e.settled.Set(name, settled)
			e.outputs.Forget(name)
		}
	}
}
