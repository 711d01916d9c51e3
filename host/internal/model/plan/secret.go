package plan

import (
	"bytes"
	"encoding/json"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// Holds says whether a known secret is anywhere in an output's value.
func (o Output) Holds(secrets *mask.Masker) bool {
	decoder := json.NewDecoder(bytes.NewReader(o.Value))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		switch leaf := token.(type) {
		case string:
			if secrets.Contains(leaf) {
				return true
			}
		case json.Number:
			if secrets.Contains(leaf.String()) {
				return true
			}
		}
	}
}
