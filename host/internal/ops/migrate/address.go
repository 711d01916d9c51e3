// Package migrate works out, offline, how the resources of an old state move into a step.
package migrate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// key tells the instances of a resource apart. The zero key is that of a
// resource with neither count nor for_each.
type key struct {
	kind value.Kind
	text string
}

var wholeNumber = regexp.MustCompile(`^(0|[1-9]\d*)$`)

func keyOf(v *value.Value) (k key, valid bool) {
	if v.Absent() {
		return key{}, true
	}
	return key{v.Kind, v.Text}, v.Kind == value.String || v.Kind == value.Number && wholeNumber.MatchString(v.Text)
}

func (k key) String() string {
	switch k.kind {
	case value.Null:
		return ""
	case value.Number:
		return "[" + k.text + "]"
	}
	return "[" + value.QuoteHCL(k.text) + "]"
}

// resource is the address of a resource in one instance of a module.
type resource struct {
	// module is empty for the root, and else as parseModule spells it.
	module    string
	typ, name string
}

func (r resource) String() string {
	return strings.TrimPrefix(r.module+"."+r.typ+"."+r.name, ".")
}

// within says whether r is in a module, in one of its instances or below it.
func (r resource) within(module string) bool {
	return module == "" || r.module == module || strings.HasPrefix(r.module, module+".") || strings.HasPrefix(r.module, module+"[")
}

// address is the address of one instance.
type address struct {
	resource
	key key
}

func (a address) String() string { return a.resource.String() + a.key.String() }

var anyKey = regexp.MustCompile(`\[(?:"(?:[^"\\]|\\.)*"|[^\]"]*)\]`)

// withoutKeys leaves the address of the block that declares an instance.
func withoutKeys(address string) string { return anyKey.ReplaceAllString(address, "") }

// part is a name in an address, with the key that follows it.
type part struct {
	name string
	key  key
}

func parseParts(text string) (parts []part, valid bool) {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, false
	}
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			parts = append(parts, part{name: step.Name})
		case hcl.TraverseAttr:
			parts = append(parts, part{name: step.Name})
		case hcl.TraverseIndex:
			last := &parts[len(parts)-1]
			if last.key != (key{}) {
				return nil, false
			}
			if step.Key.Type() == cty.String {
				last.key = key{value.String, step.Key.AsString()}
			} else {
				last.key, valid = keyOf(value.Infer(step.Key.AsBigFloat().Text('f', -1)))
				if !valid {
					return nil, false
				}
			}
		}
	}
	return parts, true
}

// parseModule gives a module's address one spelling, however its keys were escaped.
func parseModule(text string) (module string, valid bool) {
	if text == "" {
		return "", true
	}
	parts, valid := parseParts(text)
	if !valid || len(parts)%2 != 0 {
		return "", false
	}
	names := make([]string, len(parts))
	for i, p := range parts {
		if i%2 == 0 && p != (part{name: "module"}) {
			return "", false
		}
		names[i] = p.name + p.key.String()
	}
	return strings.Join(names, "."), true
}

// some lists the first few of what may be thousands.
func some[T fmt.Stringer](all []T) string {
	const limit = 5
	var texts []string
	for _, one := range all[:min(len(all), limit)] {
		texts = append(texts, one.String())
	}
	if len(all) > limit {
		texts = append(texts, fmt.Sprintf("and %d more", len(all)-limit))
	}
	return strings.Join(texts, ", ")
}
