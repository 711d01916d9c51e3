package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

const baseFile = "base.tf"

// requirement is an entry of a required_providers block.
type requirement struct {
	name, source, constraint string
	pos                      diag.Pos
}

// ProviderFiles names the files of providers/ that a step of these modules uses.
func ProviderFiles(modules map[string]Module) []string {
	var names []string
	for _, module := range modules {
		requirements, _ := requirementsOf(module.Files[versionsFile]) // Rendering reports a broken file.
		for _, required := range requirements {
			names = append(names, required.name+".tf")
		}
	}
	return append([]string{baseFile}, slices.DeleteFunc(sortedSet(names), func(name string) bool { return name == baseFile })...)
}

func requirementsOf(file SourceFile) ([]requirement, diag.List) {
	body, mistakes := parseHCL(file)
	var requirements []requirement
	for _, settings := range blocks(body, "terraform") {
		for _, block := range blocks(settings.Body, "required_providers") {
			for _, name := range slices.Sorted(maps.Keys(block.Body.Attributes)) {
				requirements = append(requirements, newRequirement(file.Name, block.Body.Attributes[name]))
			}
		}
	}
	return requirements, mistakes
}

// newRequirement leaves out configuration_aliases, which only a child module can have.
func newRequirement(file string, attribute *hclsyntax.Attribute) requirement {
	required := requirement{name: attribute.Name, pos: diag.Pos{File: file, Line: attribute.SrcRange.Start.Line}}
	pairs, problems := hcl.ExprMap(attribute.Expr)
	if problems.HasErrors() {
		required.constraint = literal(attribute.Expr)
	}
	for _, pair := range pairs {
		switch literal(pair.Key) {
		case "source":
			required.source = literal(pair.Value)
		case "version":
			required.constraint = literal(pair.Value)
		}
	}
	return required
}

// address is equal for all spellings of one provider.
func (q requirement) address() string {
	address := strings.ToLower(cmp.Or(q.source, q.name))
	address = strings.TrimPrefix(strings.TrimPrefix(address, "registry.opentofu.org/"), "registry.terraform.io/")
	return strings.TrimPrefix(address, "hashicorp/")
}

// rulesOut reports that other pins one version, and that q does not admit it.
func (q requirement) rulesOut(other requirement) bool {
	pinned, err := version.NewVersion(strings.TrimLeft(other.constraint, "= "))
	if err != nil || pinned.Prerelease() != "" {
		return false
	}
	constraints, err := version.NewConstraint(q.constraint)
	return err == nil && !constraints.Check(pinned)
}

// requiredProviders writes the body of the root's block. OpenTofu wants every
// module's constraint met, so joining them changes nothing.
func (r *renderer) requiredProviders(requirements []requirement) string {
	byName := map[string][]requirement{}
	for _, required := range requirements {
		r.checkRequirement(required, byName[required.name])
		byName[required.name] = append(byName[required.name], required)
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		var source string
		var constraints []string
		for _, required := range byName[name] {
			source = cmp.Or(source, required.source)
			if required.constraint != "" {
				constraints = append(constraints, required.constraint)
			}
		}
		entry := &value.Value{Kind: value.Map}
		for key, text := range map[string]string{"source": source, "version": strings.Join(sortedSet(constraints), ", ")} {
			if text != "" {
				entry = value.Merge(entry, value.Nest(value.Of(text), key))
			}
		}
		fmt.Fprintf(&out, "%s = %s\n", name, entry.HCL())
	}
	return out.String()
}

func (r *renderer) checkRequirement(required requirement, earlier []requirement) {
	for _, other := range earlier {
		switch {
		case required.address() != other.address():
			r.diagnostics.Add(r.Step.Pos, fmt.Sprintf("in step %q the name %s stands for provider %s in %s, and for %s in %s",
				r.Step.Name, required.name, other.address(), other.pos, required.address(), required.pos), "put these modules into separate steps")
			return
		case required.rulesOut(other) || other.rulesOut(required):
			r.diagnostics.Add(r.Step.Pos, fmt.Sprintf("in step %q no version of provider %s fits both %q in %s and %q in %s",
				r.Step.Name, required.name, other.constraint, other.pos, required.constraint, required.pos), "give these modules versions that agree, or put them into separate steps")
			return
		}
	}
}
