package plan

import "encoding/json"

// Outputs are a step's outputs by name, in the form of `tofu output -json`.
type Outputs map[string]Output

// Output is one value. Keeping it as JSON keeps large numbers whole.
type Output struct {
	Sensitive bool            `json:"sensitive"`
	Type      json.RawMessage `json:"type,omitempty"`
	Value     json.RawMessage `json:"value"`
}
