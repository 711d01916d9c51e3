package render

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// MissingOutputs is the error of a step that lacks nothing but outputs of other steps.
type MissingOutputs struct {
	// Steps is sorted.
	Steps []string
	// Mistakes names each tag that went without a value.
	Mistakes diag.List
}

func (m *MissingOutputs) Error() string { return m.Mistakes.Error() }

// Unwrap returns the mistakes.
func (m *MissingOutputs) Unwrap() error { return m.Mistakes }

// Needs finds the steps whose outputs a step reads, in the config's order, and
// every mistake that shows without facts.
func Needs(in Input) ([]Need, diag.List) {
	r := newRenderer(in, nil)
	r.render()
	all := placementNeeds(in)
	maps.Copy(all, r.needs)
	var needs []Need
	for _, step := range in.Config.Steps {
		if need, found := all[step.Name]; found {
			needs = append(needs, need)
		}
	}
	return needs, r.diagnostics.Sorted()
}

// Preflight finds the mistakes that show with every fact but other steps' outputs,
// such as a missing parameter.
func Preflight(in Input, facts Facts, asJob bool) error {
	r := newRenderer(in, remember(facts))
	r.outputsUnknown = true
	r.render()
	r.place(asJob)
	return r.err()
}

// Step renders a step. Its error is a diag.List for mistakes, a
// *MissingOutputs, or what Facts returned.
func Step(in Input, facts Facts) (*Result, error) {
	if in.Step.Type.Value == config.TypeTerraform && in.Backend.StateBackend == "" {
		return nil, errors.New("the backend does not say where OpenTofu keeps its state")
	}
	known := remember(facts)
	r := newRenderer(in, known)
	result := r.render()
	if err := r.err(); err != nil {
		return nil, err
	}
	r = newRenderer(in, known)
	r.versionless = true
	result.Content = r.render().hash()
	result.VersionMatters = r.versionMatters
	if err := r.err(); err != nil {
		return nil, err
	}
	return result, nil
}

// BackendConf writes the file for OpenTofu's -backend-config.
func BackendConf(config map[string]string) []byte {
	var out []byte
	for _, key := range slices.Sorted(maps.Keys(config)) {
		out = fmt.Appendf(out, "%s=%s\n", key, value.QuoteHCL(config[key]))
	}
	return out
}

func (r *renderer) render() *Result {
	files := bundle.Files{}
	for name, file := range r.Config.Certificates {
		files[path.Join(config.CertificatesDir, name)] = file
	}
	for _, name := range slices.Sorted(maps.Keys(r.Step.Includes)) {
		files[name] = r.included(name)
	}
	switch r.Step.Type.Value {
	case config.TypeTerraform:
		files["main.tf"] = bundle.File{Content: r.mainFile()}
		files["provider.tf"] = bundle.File{Content: r.providerFile()}
	case config.TypeArgoCD:
		for _, module := range r.Step.Modules {
			files[module.Name+".yaml"] = bundle.File{Content: r.application(module)}
		}
	default:
		for _, module := range r.Step.Modules {
			files[module.Name+".json"] = bundle.File{Content: append(withoutNulls(r.resolvedInputs(module)).JSON(), '\n')}
		}
	}
	settings := r.settings(scope{place: tags.InStep}, r.Step.Settings)
	addresses := map[string]string{}
	for _, module := range r.Step.Modules {
		addresses[module.Name] = r.location(module).ModuleSource
	}
	r.checkProxy()
	return &Result{
		Files: files, Addresses: addresses, Settings: settings, Warnings: r.diagnostics.Warnings(),
		Secrets: r.shortSecrets, HasUnmaskable: r.hasUnmaskable,
	}
}

func (r *renderer) included(name string) bundle.File {
	file := r.Step.Includes[name]
	source, mistakes := r.Config.IncludedText(r.Step, name)
	r.report(mistakes)
	if source == nil {
		return file
	}
	template, values := r.parse(scope{place: tags.InStep}, source)
	// Any other file may be a template for some tool, and no HCL or YAML yet.
	loaded := map[string]string{config.TypeTerraform: ".tf", config.TypeArgoCD: ".yaml"}[r.Step.Type.Value]
	var text string
	switch extension := strings.ToLower(path.Ext(name)); {
	case len(values) == 0 && (extension != loaded || strings.Contains(name, "/")):
		text = template.Text(nil).Text
	case extension == ".tf" || extension == ".tofu" || extension == ".hcl":
		text, mistakes = template.HCLFile(values)
	default:
		text, mistakes = template.YAMLFile(values)
	}
	r.report(mistakes)
	file.Content = []byte(text)
	return file
}

func (r *Result) hash() []byte {
	var listing []byte
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		listing = fmt.Appendf(listing, "%q %t %x\n", name, r.Files[name].Executable, sha256.Sum256(r.Files[name].Content))
	}
	sum := sha256.Sum256(append(listing, r.Settings...))
	return sum[:]
}
