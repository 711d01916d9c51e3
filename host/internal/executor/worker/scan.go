package worker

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

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
)

// moduleConfig is what init would read from one module's files. Mistakes in
// them are left for OpenTofu to report.
type moduleConfig struct {
	calls []moduleCall
	// providers are the names that blocks use, and the sources that they require.
	providers []string
	// constraints are a provider and its version constraint each.
	constraints []string
	// backends are the types of the backend blocks, with "cloud" for a cloud block.
	backends []string
	// backendArgs are those of the last one.
	backendArgs map[string]string
	// outputs says of each whether it is sensitive.
	outputs map[string]bool
	// settings is the text of the terraform blocks.
	settings []string
	// broken says that a file did not parse, so the rest may be incomplete.
	broken bool
	// refusal is that of the first file past HCL's limits.
	refusal error
}

type moduleCall struct{ name, source, version string }

func (c moduleCall) isLocal() bool {
	return strings.HasPrefix(c.source, "./") || strings.HasPrefix(c.source, "../")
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

// IsConfig says whether a file's name is that of a module's code.
func IsConfig(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(name, ".")
}

func scanModule(dir string, terraform bool) moduleConfig {
	files, unreadable := map[string][]byte{}, false
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() && IsConfig(entry.Name()) {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			files[entry.Name()], unreadable = text, unreadable || err != nil
		}
	}
	config := scanFiles(dir, files, terraform)
	config.broken = config.broken || unreadable
	return config
}

// scanFiles reads the files of one folder, by name. Messages call that folder dir.
func scanFiles(dir string, files map[string][]byte, terraform bool) moduleConfig {
	config := moduleConfig{outputs: map[string]bool{}}
	for _, name := range inLoadOrder(files, terraform) {
		if !config.addFile(filepath.Join(dir, name), files[name]) {
			config.broken = true
		}
	}
	config.providers = slices.Compact(slices.Sorted(slices.Values(config.providers)))
	return config
}

func (c *moduleConfig) addFile(name string, text []byte) (parsed bool) {
	file, problems, refusal := hclfile.ParseRendered(name, text)
	if refusal != nil || problems.HasErrors() {
		c.refusal = cmp.Or(c.refusal, refusal)
		return false
	}
	content, _, _ := file.Body.PartialContent(fileSchema)
	for _, block := range content.Blocks {
		switch block.Type {
		case "terraform":
			c.addSettings(block.Body, text)
		case "module":
			c.calls = append(c.calls, moduleCall{block.Labels[0], argument(block, "source", text), argument(block, "version", text)})
		case "output":
			name := block.Labels[0]
			c.outputs[name] = cmp.Or(argument(block, "sensitive", text), fmt.Sprint(c.outputs[name])) == "true"
		case "provider":
			c.addProvider(block.Labels[0], argument(block, "version", text))
		default:
			implied, _, _ := strings.Cut(block.Labels[0], "_")
			c.addProvider(implied, "")
		}
	}
	return true
}

func (c *moduleConfig) addSettings(body hcl.Body, text []byte) {
	settings := text
	if native, ok := body.(*hclsyntax.Body); ok {
		settings = native.SrcRange.SliceBytes(text)
	}
	c.settings = append(c.settings, string(settings))
	content, _, _ := body.PartialContent(settingsSchema)
	for _, block := range content.Blocks {
		switch block.Type {
		case "backend":
			c.backends, c.backendArgs = append(c.backends, block.Labels[0]), arguments(block, text)
		case "cloud":
			c.backends, c.backendArgs = append(c.backends, block.Type), arguments(block, text)
		default:
			required, _ := block.Body.JustAttributes()
			for name, attribute := range required {
				c.addRequirement(name, attribute.Expr, text)
			}
		}
	}
}

func (c *moduleConfig) addRequirement(name string, expr hcl.Expression, text []byte) {
	pairs, problems := hcl.ExprMap(expr)
	if problems.HasErrors() {
		// The old form gives only a constraint.
		c.addProvider(name, literal(expr, text))
		return
	}
	fields := map[string]string{}
	for _, pair := range pairs {
		fields[literal(pair.Key, text)] = literal(pair.Value, text)
	}
	c.addProvider(cmp.Or(fields["source"], name), fields["version"])
}

func (c *moduleConfig) addProvider(name, constraint string) {
	if name == "terraform" {
		return // built in
	}
	c.providers = append(c.providers, name)
	if constraint != "" {
		c.constraints = append(c.constraints, fmt.Sprintf("%s %s", name, strings.ReplaceAll(constraint, " ", "")))
	}
}

func argument(block *hcl.Block, name string, text []byte) string {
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
