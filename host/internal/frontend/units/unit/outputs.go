package unit

import (
	"encoding/json"
	"fmt"
	"math/big"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// Declared checks the tool's outputs against a unit's declarations, and returns those that may be recorded.
func Declared(u *project.Unit, outputs plan.Outputs) (plan.Outputs, error) {
	var diags diag.List
	public := plan.Outputs{}
	for _, declared := range u.Outputs {
		output := outputs[declared.Name]
		if output.Value == nil {
			output.Value = json.RawMessage("null") // The tool leaves such an output out.
		}
		if found := typeOf(output); !fits(found, declared.Type) {
			diags.Add(declared.Pos, fmt.Sprintf("output %s is declared as %s, and is %s", declared.Name, declared.Type, found), "correct the declaration or the output")
		} else if !declared.Sensitive {
			public[declared.Name] = output
		}
	}
	return public, diags.Err()
}

// fits takes null for any type, as the tool does.
func fits(found, declared string) bool {
	return found == declared || found == "null" || found == "integer" && declared == "number"
}

func typeOf(output plan.Output) string {
	parsed, err := value.ParseJSON(output.Value)
	if err != nil {
		return "no JSON"
	}
	if parsed.Kind == value.Number {
		if number, ok := new(big.Rat).SetString(parsed.Text); ok && number.IsInt() {
			return "integer"
		}
	}
	return map[value.Kind]string{
		value.Null: "null", value.String: "string", value.Number: "number", value.Bool: "boolean", value.List: "array", value.Map: "object",
	}[parsed.Kind]
}
