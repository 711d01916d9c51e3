package tags

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// FuzzFilledFilesParse puts one value wherever a file has an @.
func FuzzFilledFilesParse(f *testing.F) {
	for _, seed := range [][2]string{
		{"a: @\nb: [@, '@'] # @\nc: |\n  {\"d\": \"@\"}\n@: &x 1\n---\n- *x", `"a\n'b"`},
		{"a = [@, \"$@\"] // @\nb = <<-E\n @\n E\nc = { @ = f(@) }\nd = x.@", `["a", {"b": 1}]`},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, text, encoded string) {
		v, err := value.ParseJSON([]byte(encoded))
		source, _ := value.File("f", []byte(strings.ReplaceAll(text, "@", "{{ .output-custom.v }}")))
		if err != nil || source == nil {
			t.Skip()
		}
		template, mistakes := Parse(source, InStep)
		if len(mistakes) > 0 {
			t.Skip()
		}
		values := template.Values(func(*Tag) *value.Value { return v })
		if filled, mistakes := template.YAMLFile(values); len(mistakes) == 0 {
			if _, mistakes := value.Documents("", filled); len(mistakes) > 0 {
				t.Fatalf("%v\n%s", mistakes, filled)
			}
		}
		if filled, mistakes := template.HCLFile(values); len(mistakes) == 0 {
			if _, problems := parseFile(filled); problems.HasErrors() {
				t.Fatalf("%v\n%s", problems, filled)
			}
		}
	})
}
