package render

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

// providerSetting is a field of the config's provider key, which a step
// replaces as a whole. Its keys become arguments of a provider block.
type providerSetting struct {
	provider string
	// block holds the arguments. It is empty for the provider's own.
	block string
	// exceptRegion spares the provider blocks that are tied to that region.
	exceptRegion string
}

var providerSettings = []providerSetting{
	{provider: "aws", block: "default_tags"},
	{provider: "aws", block: "ignore_tags"},
	{provider: "aws", block: "endpoints", exceptRegion: "us-east-1"},
	{provider: "kubernetes"},
}

func (s providerSetting) path() []string {
	return strings.Fields(s.provider + " " + s.block)
}

// providerField returns the step's value of a field, else the config's, else nil.
func (r *renderer) providerField(path ...string) *value.Value {
	for _, settings := range []*value.Value{r.Step.Provider, r.Config.Provider} {
		if field := settings.Get(path...); field != nil && field.Kind == value.Map && !isHollow(field) {
			return field
		}
	}
	return nil
}

func isHollow(v *value.Value) bool {
	return !v.Scalar() && len(v.Items) == 0 && !slices.ContainsFunc(v.Entries, func(e value.Entry) bool { return !isHollow(e.Value) })
}

func (r *renderer) applyProviderSettings(file *hclwrite.Body) {
	r.setVariableDefaults(file)
	for _, setting := range providerSettings {
		field := r.providerField(setting.path()...)
		for _, block := range file.Blocks() {
			if field != nil && block.Type() == "provider" && slices.Equal(block.Labels(), []string{setting.provider}) {
				setting.apply(block.Body(), mapScalars(r.resolve(scope{place: tags.InStep}, field), asString))
			}
		}
	}
}

func asString(scalar *value.Value) *value.Value {
	if scalar.Scalar() {
		return value.Of(scalar.AsText())
	}
	return scalar
}

func (r *renderer) setVariableDefaults(file *hclwrite.Body) {
	inputs := r.providerField("inputs")
	if inputs == nil {
		return
	}
	for _, block := range file.Blocks() {
		if block.Type() != "variable" || len(block.Labels()) != 1 {
			continue
		}
		if input := inputs.Get(block.Labels()[0]); !input.Absent() {
			resolved := mapScalars(r.resolve(scope{place: tags.InStep, hcl: true}, input), (*value.Value).KeepDigits)
			block.Body().SetAttributeRaw("default", code(resolved.HCL()))
		}
	}
}

func (s providerSetting) apply(body *hclwrite.Body, field *value.Value) {
	if s.exceptRegion != "" && argument(body, "region") == strconv.Quote(s.exceptRegion) {
		return
	}
	if s.block != "" {
		body = childBlock(body, s.block)
	}
	for _, key := range sortedSet(field.Keys()) {
		if added := field.Get(key); !isHollow(added) && isIdentifier(key) {
			body.SetAttributeRaw(key, code(extend(argument(body, key), added)))
		}
	}
}

// argument returns the code of an argument, or "" if it is not set.
func argument(body *hclwrite.Body, name string) string {
	if attribute := body.GetAttribute(name); attribute != nil {
		return strings.TrimSpace(string(attribute.Expr().BuildTokens(nil).Bytes()))
	}
	return ""
}

// extend appends a list to the code of a list, or merges a map into that of a
// map. Any other value replaces the code.
func extend(existing string, added *value.Value) string {
	if added.Kind == value.Map {
		added = unquoteKeys(added)
	}
	if existing == "" || added.Kind != value.List && added.Kind != value.Map {
		return added.HCL()
	}
	parsed, _ := hclsyntax.ParseExpression([]byte(existing), "", hcl.InitialPos) // It came out of a parsed file.
	source := func(e hclsyntax.Expression) string { return string(e.Range().SliceBytes([]byte(existing))) }
	var kept strings.Builder
	if list, ok := parsed.(*hclsyntax.TupleConsExpr); ok && added.Kind == value.List {
		for _, item := range list.Exprs {
			kept.WriteString(source(item) + ", ")
		}
		return "[" + kept.String() + strings.TrimPrefix(added.HCL(), "[")
	}
	if object, ok := parsed.(*hclsyntax.ObjectConsExpr); ok && added.Kind == value.Map {
		for _, item := range object.Items {
			if added.Get(literal(item.KeyExpr)) == nil {
				kept.WriteString("\n" + source(item.KeyExpr) + " = " + source(item.ValueExpr))
			}
		}
		return "{" + kept.String() + strings.TrimPrefix(added.HCL(), "{")
	}
	if added.Kind == value.List {
		return "concat(" + existing + ", " + added.HCL() + ")"
	}
	return "merge(" + existing + ", " + added.HCL() + ")"
}

// unquoteKeys accepts the keys that people quoted by hand for the Infralib agent.
func unquoteKeys(v *value.Value) *value.Value {
	unquoted := &value.Value{Kind: value.Map}
	for _, entry := range v.Entries {
		if key, err := strconv.Unquote(entry.Key); err == nil && entry.Key[0] == '"' {
			entry.Key = key
		}
		unquoted = value.Merge(unquoted, value.Nest(entry.Value, entry.Key))
	}
	return unquoted
}
