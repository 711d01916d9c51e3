package plan

import (
	"encoding/json"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// AddShownSecrets adds the sensitive values in what `tofu show -json` prints for a state.
func AddShownSecrets(shown []byte, secrets *mask.Masker) error {
	var doc document
	if err := decodeJSON(shown, &doc.PriorState); err != nil {
		return err
	}
	return doc.addSecrets(secrets)
}

// AddStateSecrets adds each attribute of which a raw state marks any part as sensitive.
func AddStateSecrets(state []byte, secrets *mask.Masker) error {
	var file struct {
		Outputs   Outputs
		Resources []struct {
			Instances []struct {
				Attributes map[string]json.RawMessage
				Sensitive  [][]struct{ Value json.RawMessage } `json:"sensitive_attributes"`
			}
		}
	}
	if err := json.Unmarshal(state, &file); err != nil {
		return err
	}
	file.Outputs.AddSecrets(secrets)
	for _, resource := range file.Resources {
		for _, instance := range resource.Instances {
			for _, path := range instance.Sensitive {
				var name string
				if len(path) > 0 && json.Unmarshal(path[0].Value, &name) == nil {
					secrets.AddJSON(withoutType(instance.Attributes[name]))
				}
			}
		}
	}
	return nil
}

// withoutType unwraps an attribute of any type, which a state stores beside the name of that type.
func withoutType(attribute json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(attribute, &fields) == nil && len(fields) == 2 && fields["type"] != nil && fields["value"] != nil {
		return fields["value"]
	}
	return attribute
}
