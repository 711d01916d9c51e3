package render

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

// declarations is what a module's files say of its variables and outputs.
type declarations struct {
	// complete says that the module has files, and that all of them were understood.
	complete bool
	outputs  []string
	// outputFiles maps an output to the name of its file.
	outputFiles  map[string]string
	variables    map[string]variable
	hasResources bool
}

type variable struct {
	shape      shape
	hasDefault bool
}

func isIdentifier(name string) bool {
	return hclsyntax.ValidIdentifier(name)
}

func (m *moduleFiles) declarations() *declarations {
	if m.declared == nil {
		m.declared = declarationsOf(m.Module)
	}
	return m.declared
}

// declarationsOf passes over a file that it cannot parse, which is for OpenTofu to judge.
func declarationsOf(m Module) *declarations {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.Files)), func(name string) bool { return !hclfile.IsCode(name) })
	declared := &declarations{complete: len(names) > 0, outputFiles: map[string]string{}, variables: map[string]variable{}}
	for _, name := range names {
		body, mistakes := parseHCL(m.Files[name])
		declared.complete = declared.complete && len(mistakes) == 0
		declared.hasResources = declared.hasResources || len(blocks(body, "resource")) > 0
		for _, block := range labelled(body, "output") {
			declared.outputs, declared.outputFiles[block.Labels[0]] = append(declared.outputs, block.Labels[0]), name
		}
		for _, block := range labelled(body, "variable") {
			// An override file declares a variable again, in part.
			v := declared.variables[block.Labels[0]]
			if kind := block.Body.Attributes["type"]; kind != nil && (v.shape.word == "" || hclfile.IsOverride(name)) {
				v.shape = shapeOf(kind.Expr)
			}
			v.hasDefault = v.hasDefault || block.Body.Attributes["default"] != nil
			declared.variables[block.Labels[0]] = v
		}
	}
	return declared
}

// exports returns the outputs of a module that its step stores.
func exports(m Module) ([]*hclsyntax.Block, diag.List) {
	body, mistakes := parseHCL(m.Files[outputsFile])
	// A root module cannot have an ephemeral output.
	return slices.DeleteFunc(labelled(body, "output"), func(block *hclsyntax.Block) bool {
		return isSet(block, "ephemeral") || !isIdentifier(block.Labels[0])
	}), mistakes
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
