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
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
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
	// settings is the text of the terraform blocks.
	settings []string
	// broken says that a file did not parse, so the rest may be incomplete.
	broken bool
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

func isConfig(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(name, ".")
}

// loads says whether a tool reads a file: only OpenTofu reads NAME.tofu, and
// then in place of NAME.tf.
func loads(dir, name string, terraform bool) bool {
	if !isConfig(name) {
		return false
	}
	native := strings.TrimSuffix(name, ".json")
	base, isTF := strings.CutSuffix(native, ".tf")
	if terraform || !isTF {
		return isTF || !terraform
	}
	_, err := os.Stat(filepath.Join(dir, base+".tofu"+name[len(native):]))
	return err != nil
}

func scanModule(dir string, terraform bool) moduleConfig {
	var config moduleConfig
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() || !loads(dir, entry.Name(), terraform) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil || !config.addFile(entry.Name(), text) {
			config.broken = true
		}
	}
	config.providers = slices.Compact(slices.Sorted(slices.Values(config.providers)))
	return config
}

func (c *moduleConfig) addFile(name string, text []byte) (parsed bool) {
	var file *hcl.File
	var problems hcl.Diagnostics
	if strings.HasSuffix(name, ".json") {
		file, problems = hcljson.Parse(text, name)
	} else {
		file, problems = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if problems.HasErrors() {
		return false
	}
	content, _, _ := file.Body.PartialContent(fileSchema)
	for _, block := range content.Blocks {
		switch block.Type {
		case "terraform":
			c.addSettings(block.Body, text)
		case "module":
			c.calls = append(c.calls, moduleCall{block.Labels[0], argument(block, "source", text), argument(block, "version", text)})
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
			c.backends = append(c.backends, block.Labels[0])
		case "cloud":
			c.backends = append(c.backends, block.Type)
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

// literal returns a constant string's value, and the text of anything else.
func literal(expr hcl.Expression, text []byte) string {
	value, problems := expr.Value(nil)
	if problems.HasErrors() || value.Type() != cty.String || value.IsNull() || !value.IsKnown() {
		return string(expr.Range().SliceBytes(text))
	}
	return value.AsString()
}
