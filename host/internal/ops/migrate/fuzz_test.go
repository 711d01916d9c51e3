package migrate

import (
	"strings"
	"testing"
)

func FuzzAModuleHasOneSpelling(f *testing.F) {
	for _, seed := range []string{`module.a[0].module.b["\u0041$${\"]"]`, "module . a [ 1e1 ]", "module.a.0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		module, valid := parseModule(text)
		if again, stillValid := parseModule(module); valid && (!stillValid || again != module) {
			t.Fatalf("%s is spelt %s", module, again)
		}
		if strings.ContainsAny(withoutKeys(module), `[]"`) {
			t.Fatalf("%s keeps a key: %s", module, withoutKeys(module))
		}
	})
}

func FuzzFilesAreReadOrRefusedByName(f *testing.F) {
	for _, seed := range []string{
		"import: [{type: a, source: {module: module.a, name: 'b[0]'}, destination: {index_keys: [a, 1]}}]",
		"keepBuiltIn: true\ntypeIdentifications: [{identification: '{a|b}/{c}', listSeparator: /, types: [a]}]",
		`{"version": 4, "resources": [{"mode": "managed", "type": "a", "name": "b", "instances": [{"index_key": 0, "attributes": {}, "sensitive_attributes": [[{"value": "a"}]]}]}]}`,
		`{"format_version": "1.2", "planned_values": {"root_module": {"child_modules": [{"address": "module.a", "resources": [{"mode": "managed", "type": "a", "name": "b"}]}]}}, "resource_changes": [{"change": {"actions": ["create"]}}]}`,
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		file := write(t, dir, "given", content)
		_, ofImports := ReadImports(file)
		_, ofTypes := ReadTypes(file)
		_, ofState := ReadState(file)
		_, ofPlan := ReadPlan(file)
		for _, err := range []error{ofImports, ofTypes, ofState, ofPlan} {
			if err != nil && !strings.HasPrefix(err.Error(), file) {
				t.Fatal(err)
			}
		}
	})
}
