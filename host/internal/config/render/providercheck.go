package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/words"
)

func labelsOf(file *hclwrite.Body, kind string) (labels []string) {
	for _, block := range file.Blocks() {
		if block.Type() == kind {
			labels = append(labels, block.Labels()...)
		}
	}
	return labels
}

// checkProviderInputs spares the top-level inputs, which are for all steps:
// few of those have every provider.
func (r *renderer) checkProviderInputs(file *hclwrite.Body) {
	inputs, variables := r.Step.Provider.Get("inputs"), labelsOf(file, "variable")
	for _, key := range inputs.Keys() {
		if !slices.Contains(variables, key) {
			r.diagnostics.Warn(inputs.Entry(key).Pos, fmt.Sprintf("no provider file of step %q has a variable %s", r.Step.Name, value.QuoteKey(key)),
				cmp.Or(words.Suggest(key, variables), "remove it, or declare the variable in the source's providers/ folder"))
		}
	}
}

// checkProviderBlocks warns of the settings that no provider block takes. Those
// at the top level concern only the steps that require their provider.
func (r *renderer) checkProviderBlocks(file *hclwrite.Body, requirements []requirement) {
	providers := labelsOf(file, "provider")
	for _, setting := range providerSettings {
		field := r.providerField(setting.path()...)
		if field == nil || slices.Contains(providers, setting.provider) {
			continue
		}
		fix := fmt.Sprintf("add a provider %q block to providers/%[1]s.tf in a source", setting.provider)
		if !slices.ContainsFunc(requirements, func(q requirement) bool { return q.name == setting.provider }) {
			if field != r.Step.Provider.Get(setting.path()...) {
				continue
			}
			fix = fmt.Sprintf("remove it: no module of the step requires %s in its %s", setting.provider, versionsFile)
		}
		r.diagnostics.Warn(field.Pos, fmt.Sprintf("provider.%s has no effect on step %q, whose provider files have no provider %q block",
			strings.Join(setting.path(), "."), r.Step.Name, setting.provider), fix)
	}
}
