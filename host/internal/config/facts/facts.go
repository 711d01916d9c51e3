// Package facts reads the file that stands in for a backend in `terrace render --facts`.
package facts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

// File is a facts file.
type File struct {
	// Cloud is the backend whose description applies, and may be empty.
	Cloud      string
	path       string
	identity   sdk.Identity
	outputs    map[string]plan.Outputs
	parameters map[string]sdk.Parameter
}

var (
	keys = []string{"cloud", "account_id", "region", "organization_id", "provider_domain", "vault_id", "outputs", "parameters"}
	// agentFacts maps keys to the names of their .agent tags.
	agentFacts = map[string]string{"organization_id": "organizationId", "provider_domain": "providerDomain", "vault_id": "vaultId"}
)

// Read reads a facts file, and reports all of its mistakes.
func Read(path string) (*File, error) {
	content, err := value.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--facts: %w", err)
	}
	root, diags := value.ParseYAML(path, content)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	f := &File{path: path, identity: sdk.Identity{Facts: map[string]string{}}, outputs: map[string]plan.Outputs{}, parameters: map[string]sdk.Parameter{}}
	for _, entry := range entries(root, "a facts file", &diags) {
		switch entry.Key {
		case "outputs":
			for _, step := range entries(entry.Value, entry.Key, &diags) {
				f.outputs[step.Key] = plan.Outputs{}
				for _, output := range entries(step.Value, "a step's outputs", &diags) {
					f.outputs[step.Key][output.Key] = plan.Output{Value: output.Value.JSON()}
				}
			}
		case "parameters":
			for _, parameter := range entries(entry.Value, entry.Key, &diags) {
				f.parameters[parameter.Key] = readParameter(parameter, &diags)
			}
		default:
			f.readScalar(entry, &diags)
		}
	}
	return f, diags.Err()
}

func (f *File) readScalar(entry value.Entry, diags *diag.List) {
	if !slices.Contains(keys, entry.Key) {
		diags.Add(entry.Pos, fmt.Sprintf("unknown key %q", entry.Key), words.Suggest(entry.Key, keys))
		return
	}
	switch text := text(entry.Value, entry.Key, diags); entry.Key {
	case "cloud":
		f.Cloud = text
		if text != strings.ToLower(text) {
			diags.Add(entry.Pos, fmt.Sprintf("cloud cannot be %q", text), "write "+strings.ToLower(text))
		}
	case "account_id":
		f.identity.Account = text
	case "region":
		f.identity.Region = text
	default:
		f.identity.Facts[agentFacts[entry.Key]] = text
	}
}

func readParameter(entry value.Entry, diags *diag.List) sdk.Parameter {
	if entry.Value.Absent() || entry.Value.Kind != value.List {
		return sdk.Parameter{Value: text(entry.Value, entry.Key, diags)}
	}
	var items []string
	for _, item := range entry.Value.Items {
		items = append(items, text(item, "an item of "+entry.Key, diags))
	}
	return sdk.Parameter{Value: strings.Join(items, ","), Indexable: true}
}

func entries(v *value.Value, what string, diags *diag.List) []value.Entry {
	if v.Absent() {
		return nil
	}
	if v.Kind != value.Map {
		diags.Add(v.Pos, fmt.Sprintf("%s must be a map, not %s", what, v.Kind), "write it as lines of `name: value`")
	}
	return v.Entries
}

func text(v *value.Value, what string, diags *diag.List) string {
	if v.Absent() {
		return ""
	}
	if !v.Scalar() {
		diags.Add(v.Pos, fmt.Sprintf("%s must be text, not %s", what, v.Kind), "give one value, in quotes")
	}
	return v.Text
}

// Facts returns what tags read. Each parameter that is read goes to hide first.
func (f *File) Facts(hide func(sdk.Parameter)) render.Facts {
	return render.Facts{
		File:     f.path,
		Identity: f.identity,
		Outputs:  func(step string) (plan.Outputs, error) { return f.outputs[step], nil },
		Parameter: func(name string) (sdk.Parameter, error) {
			parameter, found := f.parameters[name]
			if !found {
				return parameter, sdk.ErrNotFound
			}
			hide(parameter)
			return parameter, nil
		},
	}
}
