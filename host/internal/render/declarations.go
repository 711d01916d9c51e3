package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace-iac/terrace/host/internal/diag"
	"github.com/terrace-iac/terrace/host/internal/tags"
	"github.com/terrace-iac/terrace/host/internal/value"
)

// declarations is what a module's files say of its variables and outputs.
type declarations struct {
	// complete says that the module has files, and that all of them were understood.
	complete bool
	outputs  []string
	// variables maps a name to the first word of its type, such as "string" or "map".
	variables map[string]string
}

func isTofuFile(name string) bool {
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return extension == ".tf" || extension == ".tofu"
}

func isIdentifier(name string) bool {
	return hclsyntax.ValidIdentifier(name)
}

// declarations passes over a file that it cannot parse, which is for OpenTofu to judge.
func (m *moduleFiles) declarations() *declarations {
	if m.declared != nil {
		return m.declared
	}
	m.declared = &declarations{variables: map[string]string{}}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.Files)), func(name string) bool { return !isTofuFile(name) })
	m.declared.complete = len(names) > 0
	for _, name := range names {
		body, mistakes := parseHCL(m.Files[name])
		m.declared.complete = m.declared.complete && len(mistakes) == 0
		for _, block := range labelled(body, "output") {
			m.declared.outputs = append(m.declared.outputs, block.Labels[0])
		}
		for _, block := range labelled(body, "variable") {
			m.declared.variables[block.Labels[0]] = typeWord(block.Body.Attributes["type"])
		}
	}
	return m.declared
}

func typeWord(attribute *hclsyntax.Attribute) string {
	if attribute == nil {
		return "any"
	}
	if call, isCall := attribute.Expr.(*hclsyntax.FunctionCallExpr); isCall {
		return call.Name
	}
	return hcl.ExprAsKeyword(attribute.Expr)
}

// parseHCL returns an empty body for a file that is absent or broken.
func parseHCL(file SourceFile) (*hclsyntax.Body, diag.List) {
	source, mistakes := value.File(file.Name, file.Content)
	if source == nil {
		return &hclsyntax.Body{}, mistakes
	}
	return tags.ParseHCL(source)
}

func blocks(body *hclsyntax.Body, kind string) []*hclsyntax.Block {
	return slices.DeleteFunc(slices.Clone(body.Blocks), func(block *hclsyntax.Block) bool { return block.Type != kind })
}

// labelled returns the blocks of a kind that have a name.
func labelled(body *hclsyntax.Body, kind string) []*hclsyntax.Block {
	return slices.DeleteFunc(blocks(body, kind), func(block *hclsyntax.Block) bool { return len(block.Labels) == 0 })
}

// literal returns a constant string or bool as text, and "" for anything else.
func literal(expression hcl.Expression) string {
	v, problems := expression.Value(nil)
	switch {
	case problems.HasErrors() || !v.IsKnown() || v.IsNull():
		return ""
	case v.Type() == cty.String:
		return v.AsString()
	case v.RawEquals(cty.True):
		return "true"
	default:
		return ""
	}
}

func isSet(block *hclsyntax.Block, flag string) bool {
	attribute := block.Body.Attributes[flag]
	return attribute != nil && literal(attribute.Expr) == "true"
}
