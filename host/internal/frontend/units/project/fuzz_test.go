package project

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func FuzzTemplatesKeepLiteralText(f *testing.F) {
	f.Add("{{ values.a[0] }}{{ '{{' }}{% raw %}{{{% endraw %}{{ values['b c'].d }} {%d {# a #}")
	e := &environmentDocument{Environment: &Environment{}, scope: tree("values: {a: [1], b c: {d: e}}")}
	f.Fuzz(func(t *testing.T, text string) {
		templates := filler{environment: e}
		if filled := templates.fill(value.Of(text)); (filled.Kind == value.Unknown) != (len(templates.mistakes) > 0) {
			t.Fatalf("got %s, with the mistakes %v", filled.Kind, templates.mistakes)
		}
		if filled := (&filler{}).fill(value.Of("a{% raw %}" + text + "{% endraw %}")); !strings.Contains(text, "endraw") && filled.Text != "a"+text {
			t.Fatalf("as raw text it is %q", filled.Text)
		}
	})
}

func FuzzSettingACommitChangesNothingElse(f *testing.F) {
	for _, seed := range []string{"spec:\r\n  source:\r\n    revision: 'main' # é\r\n", "\uFEFFspec: {source: {revision: main, commit: ~}}", "a: &a {revision: b, commit: c}\nspec: {source: *a}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		before, _ := value.ParseStream("", []byte(content))
		if len(before) == 0 || len(before[0].Mistakes) > 0 || scalar(before[0].Root.Get("spec", "source", "revision")) == "" {
			t.Skip()
		}
		if edited := setCommit([]byte(content), 0, commitA); edited != nil {
			after, _ := value.ParseStream("", edited)
			same(t, after[0].Root, value.Merge(before[0].Root, value.Nest(value.Of(commitA), "spec", "source", "commit")))
		}
	})
}

func FuzzEveryMistakeInADocumentHasItsPlace(f *testing.F) {
	f.Add(environment("dev", "cloud: local, values: {a: [b]}, unitSelector: {matchLabels: {}}") +
		unit("a", "outputs: {b: {type: string}}, attestations: [{name: c, from: external}]") +
		unit("b", "variables: {a: {fromUnit: {unit: a, output: b, pointer: /0}}}, files: '{{ values.a }}', dependsOn: [{unit: a, evidence: attested}]") +
		controller("c", "vars: [{name: a, value: b}], varsFrom: [{kind: Secret, name: a}], approvePlan: auto"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		expect.OK(t, errors.Join(os.MkdirAll(filepath.Join(dir, ".git"), 0o700), os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(content), 0o600)))
		var mistakes diag.List
		_, err := load(dir)
		mistakes.Include(diag.Pos{}, err)
		for _, mistake := range mistakes {
			if mistake.File == "" {
				t.Fatal(mistake)
			}
		}
	})
}
