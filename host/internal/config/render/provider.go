package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

// backendPlaceholder is the label of the backend block in a source's base.tf.
const backendPlaceholder = "TYPE"

func (r *renderer) providerFile() []byte {
	var texts []string
	allSound := true
	for _, name := range ProviderFiles(r.Modules) {
		text, sound := r.filledProviderFile(name)
		texts, allSound = append(texts, text), allSound && sound
	}
	requirements, _ := requirementsOf(SourceFile{Name: r.Providers[baseFile].Name, Content: []byte(texts[0])})
	for _, module := range r.Step.Modules {
		required, mistakes := requirementsOf(r.Modules[module.Name].Files[versionsFile])
		r.report(mistakes)
		requirements = append(requirements, required...)
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	file, problems := hclwrite.ParseConfig(spreadBlocks(strings.Join(texts, "\n\n")+"\n"), "", hcl.InitialPos)
	if problems.HasErrors() {
		r.diagnostics.Add(r.Step.Pos, "the files of the source's providers/ folder do not join into valid HCL", "keep only blocks at the top of each")
		return nil
	}
	r.completeTerraformBlock(file.Body(), r.requiredProviders(requirements))
	r.applyProviderSettings(file.Body())
	if allSound {
		r.checkProviderInputs(file.Body())
		r.checkProviderBlocks(file.Body(), requirements)
	}
	return r.finishHCL("provider.tf", string(file.Bytes()))
}

// filledProviderFile is empty for a file that is absent or has mistakes.
func (r *renderer) filledProviderFile(name string) (text string, sound bool) {
	source, mistakes := value.File(r.Providers[name].Name, r.Providers[name].Content)
	r.report(mistakes)
	if source == nil {
		return "", len(mistakes) == 0
	}
	template, values := r.parse(scope{place: tags.InStep}, source)
	text, mistakes = template.HCLFile(values)
	r.report(mistakes)
	if len(mistakes) > 0 {
		return "", false
	}
	return strings.TrimRight(text, " \r\n"), true
}

// spreadBlocks breaks up the blocks that are written on one line, since
// hclwrite cannot add to those.
func spreadBlocks(text string) []byte {
	body, _ := tags.ParseHCL(value.Of(text))
	var breaks []int
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		if block, ok := node.(*hclsyntax.Block); ok && block.Type != "backend" && block.OpenBraceRange.End.Line == block.CloseBraceRange.Start.Line {
			breaks = append(breaks, block.OpenBraceRange.End.Byte, block.CloseBraceRange.Start.Byte)
		}
		return nil
	})
	slices.Sort(breaks)
	spread := []byte(text)
	for _, at := range slices.Backward(slices.Compact(breaks)) {
		spread = slices.Insert(spread, at, '\n')
	}
	return spread
}

// completeTerraformBlock leaves the file with one backend, which is the
// environment's: without it OpenTofu would keep state in the work folder.
func (r *renderer) completeTerraformBlock(file *hclwrite.Body, required string) {
	first := childBlock(file, "terraform")
	hasBackend, ownRequirements := false, first.FirstMatchingBlock("required_providers", nil)
	for _, settings := range file.Blocks() {
		if settings.Type() != "terraform" {
			continue
		}
		for _, block := range settings.Body().Blocks() {
			label := strings.Join(block.Labels(), " ")
			if block.Type() == "backend" && !hasBackend && (label == backendPlaceholder || label == r.Backend.StateBackend) {
				block.SetLabels([]string{r.Backend.StateBackend})
				hasBackend = true
			} else if block.Type() == "backend" || block.Type() == "cloud" || block == ownRequirements {
				settings.Body().RemoveBlock(block)
			}
		}
	}
	if !hasBackend {
		first.AppendUnstructuredTokens(code("backend " + value.QuoteHCL(r.Backend.StateBackend) + " {}\n"))
	}
	first.AppendUnstructuredTokens(code("required_providers {\n" + required + "}\n"))
}

// childBlock returns the body of a block without labels, adding it if it is missing.
func childBlock(parent *hclwrite.Body, kind string) *hclwrite.Body {
	if block := parent.FirstMatchingBlock(kind, nil); block != nil {
		return block.Body()
	}
	return parent.AppendNewBlock(kind, nil).Body()
}

// code passes finished HCL through hclwrite.
func code(text string) hclwrite.Tokens {
	return hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: []byte(text)}}
}
