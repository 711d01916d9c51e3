package ignore

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func TestMatchesWhatGitDoes(t *testing.T) {
	names := []string{"#x", "!x", "README.md", "a ", "a/a/b/c.tf", "a/b", "docs/keep.md", "docs/sub/x.tf", "mod/README.md", "mod/docs", "mod/main.tf", "{a,b}"}
	repo := gittest.New(t)
	for _, name := range names {
		repo.Write(map[string]string{name: ""})
	}
	for _, text := range []string{
		"*.md", "/*.md", "docs/", "docs", "docs/\n!docs/keep.md", "docs/**\n!docs/keep.md", "*\n!*/\n!*.tf", "*.md\n!docs", "/*\n!/mod", "**/a/b", "a/**/c.tf",
		"mod/*.[!t]?", "#x", `\#x`, `\!x`, "{a,b}", `a\ `, "\ufeff*.tf  \r\n\r\n!main.tf\r\n", "**",
	} {
		repo.Write(map[string]string{".git/info/exclude": text})
		want := strings.FieldsFunc(repo.Git("ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
		rules, err := Parse(text)
		got := slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool {
			for at := name; at != "."; at = path.Dir(at) {
				if rules.Match(at, at != name) {
					return true
				}
			}
			return false
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q keeps %q, %v; git keeps %q", text, got, err, want)
		}
	}
}
