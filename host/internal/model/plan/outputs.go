package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// ErrEncrypted means that only OpenTofu itself can read a state.
var ErrEncrypted = errors.New("the state is encrypted")

// stateVersion is the state format of every OpenTofu, and of Terraform since 0.12.
const stateVersion = 4

// Outputs are a step's outputs by name, in the form of `tofu output -json`.
type Outputs map[string]Output

// Output is one value. Keeping it as JSON keeps large numbers whole.
type Output struct {
	Sensitive bool            `json:"sensitive"`
	Type      json.RawMessage `json:"type,omitempty"`
	Value     json.RawMessage `json:"value"`
}

// Holds says whether a known secret is anywhere in the value.
func (o Output) Holds(secrets *mask.Masker) bool {
	var v value
	return decodeJSON(o.Value, &v.Data) == nil && v.holdsSecret(secrets)
}

// AddSecrets adds the sensitive values to a masker.
func (o Outputs) AddSecrets(secrets *mask.Masker) {
	for _, output := range o {
		if output.Sensitive {
			secrets.AddJSON(output.Value)
		}
	}
}

// OutputsFromJSON reads what `tofu output -json` prints.
func OutputsFromJSON(raw []byte) (Outputs, error) {
	var outputs Outputs
	if err := json.Unmarshal(raw, &outputs); err != nil {
		return nil, fmt.Errorf("read outputs: %w", err)
	}
	return outputs.compact(), nil
}

// OutputsFromState reads the outputs of a state file, without OpenTofu.
func OutputsFromState(state []byte) (Outputs, error) {
	var file struct {
		Version           int     `json:"version"`
		EncryptionVersion string  `json:"encryption_version"`
		Outputs           Outputs `json:"outputs"`
	}
	switch err := json.Unmarshal(state, &file); {
	case err != nil:
		return nil, fmt.Errorf("the state is damaged; restore an earlier version of it: %w", err)
	case file.EncryptionVersion != "":
		return nil, ErrEncrypted
	case file.Version != stateVersion:
		return nil, fmt.Errorf("the state has format %d, and terrace reads format %d", file.Version, stateVersion)
	}
	return file.Outputs.compact(), nil
}

// compact gives equal outputs equal bytes, wherever they were read.
func (o Outputs) compact() Outputs {
	compacted := make(Outputs, len(o))
	for name, output := range o {
		output.Type, output.Value = compactJSON(output.Type), compactJSON(output.Value)
		compacted[name] = output
	}
	return compacted
}

func compactJSON(raw json.RawMessage) json.RawMessage {
	var compacted bytes.Buffer
	if json.Compact(&compacted, raw) != nil {
		return raw
	}
	return compacted.Bytes()
}

// SameValue says whether two JSON texts differ at most in their layout.
func SameValue(a, b json.RawMessage) bool {
	first, errFirst := json.Marshal(a)
	second, errSecond := json.Marshal(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}
