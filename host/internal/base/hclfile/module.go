package hclfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Module is what init would read from one module's files. Mistakes in
// them are left for OpenTofu to report.
type Module struct {
	Calls []Call
	// Providers are the names that blocks use, and the sources that they require.
	Providers []string
	// Constraints are a provider and its version constraint each.
	Constraints []string
	// Backends are the types of the backend blocks, with "cloud" for a cloud block.
	Backends []string
	// BackendArgs are those of the last one. Those that are no constant text stand as they are written.
	BackendArgs map[string]string
	// Outputs says of each whether it is sensitive.
	Outputs map[string]bool
	// Settings is the text of the terraform blocks.
	Settings []string
	// Broken says that a file did not parse, so the rest may be incomplete.
	Broken bool
	// Refusal is that of the first file past HCL's limits.
	Refusal error
}

// Backend is the type of the backend block that counts, "cloud", or empty.
func (m Module) Backend() string {
	if len(m.Backends) == 0 {
		return ""
	}
	return m.Backends[len(m.Backends)-1]
}

// Call is a module block. A work folder's record hashes its fields in this order.
type Call struct{ Name, Source, Version string }

// IsLocal says whether the source is a path from the calling module.
func (c Call) IsLocal() bool {
	return strings.HasPrefix(c.Source, "./") || strings.HasPrefix(c.Source, "../")
}

var (
	typeAndName = []string{"type", "name"}
	fileSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "output", LabelNames: []string{"name"}},
		{Type: "resource", LabelNames: typeAndName},
		{Type: "data", LabelNames: typeAndName},
		{Type: "ephemeral", LabelNames: typeAndName},
	}}
	settingsSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "backend", LabelNames: []string{"type"}},
		{Type: "cloud"},
		{Type: "required_providers"},
	}}
)

// ScanFolder reads the module in a folder, as Terraform would or else as OpenTofu would.
func ScanFolder(dir string, terraform bool) Module {
	files, unreadable := map[string][]byte{}, false
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() && IsLoaded(entry.Name()) {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			files[entry.Name()], unreadable = text, unreadable || err != nil
		}
	}
	module := ScanFiles(dir, files, terraform)
	module.Broken = module.Broken || unreadable
	return module
}

// ScanFiles reads the files of one folder, by name. Messages call that folder dir.
func ScanFiles(dir string, files map[string][]byte, terraform bool) Module {
	module := Module{Outputs: map[string]bool{}}
	for _, name := range inLoadOrder(files, terraform) {
		if !module.addFile(filepath.Join(dir, name), files[name]) {
			module.Broken = true
		}
	}
	module.Providers = slices.Compact(slices.Sorted(slices.Values(module.Providers)))
	return module
}

func (m *Module) addFile(name string, text []byte) (parsed bool) {
	file, problems, refusal := ParseRendered(name, text)
	if refusal != nil || problems.HasErrors() {
		m.Refusal = cmp.Or(m.Refusal, refusal)
		return false
	}
	content, _, _ := file.Body.PartialContent(fileSchema)
	for _, block := range content.Blocks {
		switch block.Type {
		case "terraform":
			m.addSettings(block.Body, text)
		case "module":
			m.Calls = append(m.Calls, Call{Name: block.Labels[0], Source: Argument(block, "source", text), Version: Argument(block, "version", text)})
		case "output":
			name := block.Labels[0]
			m.Outputs[name] = cmp.Or(Argument(block, "sensitive", text), fmt.Sprint(m.Outputs[name])) == "true"
		case "provider":
			m.addProvider(block.Labels[0], Argument(block, "version", text))
		default:
			implied, _, _ := strings.Cut(block.Labels[0], "_")
			m.addProvider(implied, "")
		}
	}
	return true
}

func (m *Module) addSettings(body hcl.Body, text []byte) {
	settings := text
	if native, ok := body.(*hclsyntax.Body); ok {
		settings = native.SrcRange.SliceBytes(text)
	}
	m.Settings = append(m.Settings, string(settings))
	content, _, _ := body.PartialContent(settingsSchema)
	for _, block := range content.Blocks {
		switch block.Type {
		case "backend":
			m.Backends, m.BackendArgs = append(m.Backends, block.Labels[0]), arguments(block, text)
		case "cloud":
			m.Backends, m.BackendArgs = append(m.Backends, block.Type), arguments(block, text)
		default:
			required, _ := block.Body.JustAttributes()
			for name, attribute := range required {
				m.addRequirement(name, attribute.Expr, text)
			}
		}
	}
}

func (m *Module) addRequirement(name string, expr hcl.Expression, text []byte) {
	pairs, problems := hcl.ExprMap(expr)
	if problems.HasErrors() {
		// The old form gives only a constraint.
		m.addProvider(name, literal(expr, text))
		return
	}
	fields := map[string]string{}
	for _, pair := range pairs {
		fields[literal(pair.Key, text)] = literal(pair.Value, text)
	}
	m.addProvider(cmp.Or(fields["source"], name), fields["version"])
}

func (m *Module) addProvider(name, constraint string) {
	if name == "terraform" {
		return // built in
	}
	m.Providers = append(m.Providers, name)
	if constraint != "" {
		m.Constraints = append(m.Constraints, fmt.Sprintf("%s %s", name, strings.ReplaceAll(constraint, " ", "")))
	}
}

// Argument returns a constant string's value, and any other argument as it is written in text.
func Argument(block *hcl.Block, name string, text []byte) string {
	content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attribute := content.Attributes[name]; attribute != nil {
		return literal(attribute.Expr, text)
	}
	return ""
}

// arguments returns a block's arguments, and its nested blocks as they are written.
func arguments(block *hcl.Block, text []byte) map[string]string {
	args := map[string]string{}
	attributes, _ := block.Body.JustAttributes()
	for name, attribute := range attributes {
		args[name] = literal(attribute.Expr, text)
	}
	if native, ok := block.Body.(*hclsyntax.Body); ok {
		for _, nested := range native.Blocks {
			args[nested.Type] = strings.Join(strings.Fields(string(nested.Range().SliceBytes(text))), " ")
		}
	}
	return args
}

// literal returns a constant string's value, and the text of anything else.
func literal(expr hcl.Expression, text []byte) string {
	constant, problems := expr.Value(nil)
	if problems.HasErrors() || constant.Type() != cty.String || constant.IsNull() || !constant.IsKnown() {
		return string(expr.Range().SliceBytes(text))
	}
	return constant.AsString()
}
