package render

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v4"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/sdk"
)

// awkwardTexts calls check with the same few hundred texts on every run, each
// both as the parameter v and quoted for YAML with its tags escaped.
func awkwardTexts(check func(text, typed string, facts Facts)) {
	pieces := []string{
		"$", "%", "{", "}", "${", "%{", "$${", "~}", `"`, "'", `\`, `\n`, "\n", "\r", "\t", " ", "  ", "#", "//", "/*", "*/", "EOT", "\nEOT\n", "<<",
		"{{ .step.name }}", "module.", ": ", "- ", "---", "|", "&", "*", "!", ",", "[", "]", "yes", "null", "007", "1.10", "ztag0_", "é", "😀", "\x00", "\x7f", "\u0085", "\u2028", "\uFEFF",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		text := ""
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		typed := strconv.QuoteToASCII("{{`" + text + "`}}")
		check(text, typed, Facts{Parameter: func(string) (sdk.Parameter, error) { return sdk.Parameter{Value: text}, nil }})
	}
}

func TestAnyTextSurvivesIntoHCL(t *testing.T) {
	const inputs = `
alone: "@"
seams: "$@{%@$"
nested: {list: ["@"]}
quoted: |
  "$@{%@${"!"}" # @
bare: |
  /* @ */ "${@}"
heredoc: |
  <<-EOT
    @
    $@{
  EOT
`
	awkwardTexts(func(text, typed string, facts Facts) {
		want := map[string]cty.Value{
			"alone":   cty.StringVal(text),
			"seams":   cty.StringVal("$" + text + "{%" + text + "$"),
			"nested":  cty.ObjectVal(map[string]cty.Value{"list": cty.TupleVal([]cty.Value{cty.StringVal(text)})}),
			"quoted":  cty.StringVal("$" + text + "{%" + text + "!"),
			"bare":    cty.StringVal(text),
			"heredoc": cty.StringVal(text + "\n$" + text + "{\n"),
		}
		written := strings.ReplaceAll(inputs, "@", "{{ .output-custom.v }}")
		if !strings.Contains(text, "\n") {
			written += "typed: " + typed
			want["typed"] = cty.StringVal(text)
		}
		result, err := Step(withInputs(t, config.TypeTerraform, written, nil), facts)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		body, _ := parseHCL(SourceFile{Content: result.Files["main.tf"].Content})
		arguments := hclsyntax.Attributes{}
		if len(body.Blocks) > 0 {
			arguments = body.Blocks[0].Body.Attributes
		}
		if len(arguments) != len(want)+len([]string{"source", "prefix"}) {
			t.Fatalf("%q changed the arguments:\n%s", text, result.Files["main.tf"].Content)
		}
		for name, wanted := range want {
			if got, problems := arguments[name].Expr.Value(nil); problems.HasErrors() || !got.RawEquals(wanted) {
				t.Fatalf("%s: got %#v, want %#v, %v\n%s", name, got, wanted, problems, result.Files["main.tf"].Content)
			}
		}
	})
}

func TestAnyTextSurvivesIntoYAML(t *testing.T) {
	const scalars = "double: \"@\"\nsingle: '@' # @\nplain: x@\nliteral: |\n  @\n  end\nfolded: >-\n  @\n  end\n"
	written := strings.ReplaceAll(scalars, "@", "{{ .output-custom.v }}")
	load := func(text string, into any) {
		if err := yaml.Load([]byte(text), into); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
	}
	awkwardTexts(func(text, _ string, facts Facts) {
		result, err := Step(withInputs(t, config.TypeArgoCD, written, files{"config/app/include/x.yaml": written}), facts)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		var application struct {
			Spec struct {
				Sources []struct{ Helm struct{ Values string } }
			}
		}
		load(string(result.Files["web.yaml"].Content), &application)
		for _, document := range []string{application.Spec.Sources[0].Helm.Values, string(result.Files["x.yaml"].Content)} {
			var got map[string]any
			load(document, &got)
			for key, want := range map[string]string{"double": text, "single": text, "plain": "x" + text, "literal": text + "\nend\n", "folded": text + " end"} {
				if got[key] != want {
					t.Fatalf("%s: got %#v, want %q\n%s", key, got[key], want, document)
				}
			}
		}
	})
}
