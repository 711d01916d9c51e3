package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/textfile"
)

// instance is one managed object of a state or a plan.
type instance struct {
	address
	// attributes lacks what a plan does not know yet.
	attributes *value.Value
	// sensitive names the attributes that hold a secret, at any depth.
	sensitive []string
	tainted   bool
}

// text returns an attribute that is a single value, or "".
func (i *instance) text(path ...string) string {
	if v := i.attributes.Get(path...); !v.Absent() && v.Scalar() {
		return v.AsText()
	}
	return ""
}

// inventory holds instances, in the order of their file.
type inventory struct {
	instances  []*instance
	resources  []resource
	byResource map[resource][]*instance
	byAddress  map[address]*instance
}

func newInventory() inventory {
	return inventory{byResource: map[resource][]*instance{}, byAddress: map[address]*instance{}}
}

// add checks the address, since it ends up in commands and in HCL.
func (v *inventory) add(r resource, index, attributes json.RawMessage) (*instance, error) {
	module, validModule := parseModule(r.module)
	k, validKey := keyOf(parsed(index))
	if !validModule || !validKey || !hclsyntax.ValidIdentifier(r.typ) || !hclsyntax.ValidIdentifier(r.name) {
		return nil, fmt.Errorf("%q has no valid address", r)
	}
	r.module = module
	added := &instance{address: address{r, k}, attributes: parsed(attributes)}
	if v.byAddress[added.address] != nil {
		return nil, fmt.Errorf("%s is listed twice", added)
	}
	if v.byResource[r] == nil {
		v.resources = append(v.resources, r)
	}
	v.instances, v.byResource[r], v.byAddress[added.address] = append(v.instances, added), append(v.byResource[r], added), added
	return added, nil
}

// find lists the resources of a type that match, with any name if none is given.
func (v *inventory) find(typ, name string, matches func(resource) bool) (found []resource) {
	for _, r := range v.resources {
		if r.typ == typ && (name == "" || r.name == name) && matches(r) {
			found = append(found, r)
		}
	}
	return found
}

// parsed returns nil for a field that its document lacks.
func parsed(field json.RawMessage) *value.Value {
	v, _ := value.ParseJSON(field) // The document has been read, so only an absent field fails.
	return v
}

// readJSON decodes a file, and returns it as UTF-8. Its errors quote nothing
// of the file, which holds secrets.
func readJSON[T any](path, what, fix string, into *T) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, fix, "read the %s: %v", what, err)
	}
	content = textfile.Decode(content)
	if !utf8.Valid(content) && json.Valid(content) {
		// The decoder would replace the bytes, within identifiers too.
		return nil, diag.Errorf(diag.Pos{File: path}, fix, "the %s is not UTF-8 text", what)
	}
	var mismatch *json.UnmarshalTypeError
	var syntax *json.SyntaxError
	switch err := json.Unmarshal(content, into); {
	case errors.As(err, &mismatch):
		return nil, diag.Errorf(diag.Pos{File: path}, fix, "this JSON is not a %s", what)
	case err != nil:
		pos := diag.Pos{File: path}
		if errors.As(err, &syntax) {
			pos.Line = 1 + bytes.Count(content[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
		return nil, diag.Errorf(pos, fix, "the %s is not JSON, or is cut short", what)
	}
	return content, nil
}
