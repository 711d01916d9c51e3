package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

// StateVersion returns the version of a step's OpenTofu state, or "" if it has none.
func (l *Ledger) StateVersion(ctx context.Context, access sdk.StateAccess) (string, error) {
	object, err := l.bucket.Stat(ctx, access.Key)
	switch {
	case errors.Is(err, sdk.ErrNotFound), err == nil && object.Size == 0:
		return "", nil
	case err != nil:
		return "", fmt.Errorf("look for %s: %w", access.Key, err)
	}
	return object.Version, nil
}

// StateOutputs reads a step's outputs from its OpenTofu state, and returns nil if it has none.
func (l *Ledger) StateOutputs(ctx context.Context, access sdk.StateAccess) (plan.Outputs, error) {
	content, _, err := l.getIfAny(ctx, access.Key)
	if err != nil {
		return nil, err
	}
	if len(content) == 0 {
		return nil, nil
	}
	outputs, err := plan.OutputsFromState(content)
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w", access.Key, l.name, err)
	}
	return outputs, nil
}

// StateHasResources is true for a state that it cannot read, such as an encrypted one.
func (l *Ledger) StateHasResources(ctx context.Context, access sdk.StateAccess) (bool, error) {
	content, _, err := l.getIfAny(ctx, access.Key)
	if err != nil {
		return false, err
	}
	if len(content) == 0 {
		return false, nil
	}
	return !listsNoResources(content), nil
}

// SetBrokenStateAside renames a step's OpenTofu state if it is no JSON, as even
// an encrypted one is. It returns the new key, or "".
func (w *Writer) SetBrokenStateAside(ctx context.Context, access sdk.StateAccess) (key string, err error) {
	content, version, err := w.getIfAny(ctx, access.Key)
	if err != nil {
		return "", err
	}
	if len(content) == 0 || json.Valid(content) {
		return "", nil
	}
	key = access.Key + ".broken"
	if _, err := w.put(ctx, key, content, sdk.Condition{}); err != nil {
		return "", err
	}
	return key, w.delete(ctx, access.Key, asRead(version))
}

// SharesSerial says whether a state has the lineage and the serial of the stored one.
func (l *Ledger) SharesSerial(ctx context.Context, access sdk.StateAccess, state []byte) bool {
	var stored, given struct {
		Lineage string
		Serial  uint64
	}
	content, _, err := l.getIfAny(ctx, access.Key)
	return err == nil && json.Unmarshal(content, &stored) == nil && json.Unmarshal(state, &given) == nil && stored == given
}

func listsNoResources(content []byte) bool {
	var state struct{ Resources *[]struct{} }
	return json.Unmarshal(content, &state) == nil && state.Resources != nil && len(*state.Resources) == 0
}
