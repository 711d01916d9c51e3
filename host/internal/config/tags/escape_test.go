package tags

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

var shorthand = regexp.MustCompile(`<(\w+)>`)

// fill parses text in which <name> is a tag for that sample.
func fill(t *testing.T, text string) (Template, []*value.Value) {
	t.Helper()
	samples, _ := value.ParseYAML("", []byte(`{
word: vpc, three: "3", yes: "yes", bool: "true", zeros: "007", version: "1.10", number: 8, empty: "", none: [],
list: [a, b], map: {k: "${v}"}, code: 'file("x")', lines: "a\nEOT\n b", brace: "{x}", dollar: "$", close: "*/ x", quote: "it's \"x\"", spaced: " a "}`))
	template, mistakes := Parse(file(shorthand.ReplaceAllString(text, "{{ .output-custom.$1 }}")), InStep)
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	return template, template.Values(func(tag *Tag) *value.Value {
		if tag.Chain[0].Key == "ref" {
			return &value.Value{Kind: value.Expression, Text: "module.m.id"}
		}
		return samples.Get(tag.Chain[0].Key)
	})
}

func TestHCLFile(t *testing.T) {
	for text, want := range map[string]string{
		`a = [<three>, <bool>, <number>, <zeros>, <version>, <code>]`: `a = [3, true, 8, "007", "1.10", "file(\"x\")"]`,
		`a = [<list>, "c"]`:                  `a = ["a", "b", "c"]`,
		`a = [<empty>]`:                      `a = []`,
		`a = [<none>, "c",<empty>]`:          `a = [ "c",]`,
		`a = <empty>`:                        `a = ""`,
		`a = <list>`:                         `a = ["a", "b"]`,
		`a = concat(<list>, <none>)`:         `a = concat(["a", "b"], [])`,
		`a = coalesce(<list>)`:               `a = coalesce("a", "b")`,
		`a = var.m[<word>]`:                  `a = var.m["vpc"]`,
		`a = <map>`:                          "a = {\nk = \"$${v}\"\n}",
		`a = "<list> <map>"`:                 `a = "\"a\",\"b\" {\"k\":\"$${v}\"}"`,
		`a = "${upper(<code>)}"`:             `a = "${upper("file(\"x\")")}"`,
		`a = "${upper("<code>")}"`:           `a = "${upper("file(\"x\")")}"`,
		`a = "$<three> $<brace> %<brace>"`:   `a = "$3 \u0024{x} \u0025{x}"`,
		`a = "<dollar>{x} <dollar>${x}"`:     `a = "\u0024{x} \u0024${x}"`,
		`a = "$<empty>{x}"`:                  `a = "\u0024{x}"`,
		`a = "${x ~}<spaced>"`:               `a = "${x ~}${" a "}"`,
		"a = <<EOT\n<word> <lines>\nEOT":     "a = <<EOT\nvpc ${\"a\\nEOT\\n b\"}\nEOT",
		"a = <<vpc\n<word>\nvpc":             "a = <<vpc\n${\"vpc\"}\nvpc",
		"a = <<EOT\n$<brace>\nEOT":           "a = <<EOT\n${\"\\u0024\"}${\"{x}\"}\nEOT",
		"# <lines>\na = 1 /* <close> */":     "# a EOT  b\na = 1 /*  * / x  */",
		`a = module.<word>.id`:               `a = module.vpc.id`,
		`a = local.in_<word>`:                `a = local.in_vpc`,
		`a = <number>-1`:                     `a = 8-1`,
		`<word> = { <word> = 1, <ref> = 2 }`: `vpc = { "vpc" = 1, (module.m.id) = 2 }`,
		`resource "x" "<word>" {}`:           `resource "x" "vpc" {}`,
		`a = [<ref>, "<ref>", "$<ref>/*"]`:   `a = [module.m.id, module.m.id, "\u0024${module.m.id}/*"]`,
		`a = { "<ref>" = 1 }`:                `a = { "${module.m.id}" = 1 }`,
		`ztag0_ = "<word> ztag0_"`:           `ztag0_ = "vpc ztag0_"`,
	} {
		template, values := fill(t, text)
		if got, mistakes := template.HCLFile(values); got != want || len(mistakes) > 0 {
			t.Errorf("%s\n got %s %v\nwant %s", text, got, mistakes, want)
		}
	}
}

func TestHCLFileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nb = [<code>":              "f:2: not valid HCL",
		`a = "\<quote>"`:                  "f:1: not valid HCL",
		"a = <<EOT \nx\nEOT":              "remove the spaces",
		"a = 1\rb = 2":                    "LF or CRLF",
		"a = module.<code>.id":            "unquoted word",
		"a = <word>-<word>":               "unquoted word",
		"a = <word>_id":                   "unquoted word",
		"a = <code>(1)":                   "with its tags filled in",
		"a = " + strings.Repeat("[", 300): "nested more than",
	} {
		template, values := fill(t, text)
		if _, mistakes := template.HCLFile(values); !strings.Contains(mistakes.Error(), want) || strings.Contains(mistakes.Error(), "file(") || strings.Contains(mistakes.Error(), "ztag") {
			t.Errorf("%s: got %q, want %q and no value", text, mistakes, want)
		}
	}
}

func TestYAMLFile(t *testing.T) {
	for text, want := range map[string]string{
		"# <word>\na:    <word>-x\n\nb: [<list>]\nc: <three>\nd: <map>\ne: '<list>'\n": "# vpc\na:    vpc-x\n\nb: [\"a\",\"b\"]\nc: 3\nd: {\"k\":\"${v}\"}\ne: '\"a\",\"b\"'\n",
		"a: <yes>\nb: <zeros>\nc: <version>\nd: \"<three>\"\nkept: [yes, 1.10, 007]\n": "a: \"yes\"\nb: \"007\"\nc: \"1.10\"\nd: \"3\"\nkept: [yes, 1.10, 007]\n",
		"a: '<quote>'\n---\nb: \"<lines>\"\n":                                          "a: 'it''s \"x\"'\n---\nb: \"a\\nEOT\\n b\"\n",
		"a: |\n  x <lines>\nb: 1\n":                                                    "a: |\n  x a\n  EOT\n   b\nb: 1\n",
		"a: <list>\nb: [<empty>, c]\nc: <empty>\n":                                     "a:\n  - a\n  - b\nb: [c]\nc: null\n",
		"<three>: &x <brace> # <lines>\nb: *x\n":                                       "\"3\": &x \"{x}\" # a EOT  b\nb: *x\n",
	} {
		template, values := fill(t, text)
		if got, mistakes := template.YAMLFile(values); got != want || len(mistakes) > 0 {
			t.Errorf("%s\n got %q %v\nwant %q", text, got, mistakes, want)
		}
	}
}

func TestYAMLFileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: [<word>\n": "f:2: not valid YAML",
		"a: <ref>":           "only OpenTofu knows",
		"vpc: 1\n<word>: 2":  "two keys",
		"a: &<word> 1":       "anchor",
	} {
		template, values := fill(t, text)
		if _, mistakes := template.YAMLFile(values); !strings.Contains(mistakes.Error(), want) {
			t.Errorf("%s: got %q, want %q", text, mistakes, want)
		}
	}
}

func TestTextOfBlocks(t *testing.T) {
	for text, want := range map[string]string{
		"<list>\n":                              "\"a\",\"b\"\n",
		"<none>\n":                              "",
		"echo \"<quote>\"\n":                    "echo \"it's \"x\"\"\n",
		"a: \"<quote>\"\nb: '<quote>'\n":        "a: \"it's \\\"x\\\"\"\nb: 'it''s \"x\"'\n",
		"{\"a\": \"<lines>\", \"b\": [<list>]}": `{"a": "a\nEOT\n b", "b": ["a","b"]}`,
	} {
		template, values := fill(t, text)
		if got := template.Text(values).Text; got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// FuzzHCLString puts a value between any two literal texts, in quotes and in a heredoc.
func FuzzHCLString(f *testing.F) {
	for _, seed := range [][3]string{{"$", "{x}", ""}, {"%", "", "{"}, {"$$", "${", "$"}, {"E", "O", "T"}, {"", "\"\n$", "{"}} {
		f.Add(seed[0], seed[1], seed[2])
	}
	literal := regexp.MustCompile(`^[$%a-zA-Z{} ]*$`)
	f.Fuzz(func(t *testing.T, before, text, after string) {
		if !utf8.ValidString(text) || !literal.MatchString(before+after) || regexp.MustCompile(`[$%]\{`).MatchString(before+" "+after) {
			t.Skip()
		}
		for _, frame := range [][3]string{{`"`, `"`, ""}, {"<<EOT\n", "\nEOT", "\n"}} {
			template := Template{source: file(""), texts: []string{frame[0] + before, after + frame[1]}, Tags: []*Tag{{}}}
			code, mistakes := template.HCLExpression([]*value.Value{value.Of(text)})
			if len(mistakes) > 0 {
				t.Fatal(mistakes)
			}
			expression, _ := hclsyntax.ParseExpression([]byte(code.Text+"\n"), "", hcl.InitialPos)
			if got, problems := expression.Value(nil); problems.HasErrors() || !got.RawEquals(cty.StringVal(before+text+after+frame[2])) {
				t.Fatalf("%s gives %#v, %v", code.Text, got, problems)
			}
		}
	})
}
