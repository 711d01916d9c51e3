package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
)

// treeOf finds what modules/aws/app reaches. A content of "-> target" makes a link.
func treeOf(t *testing.T, files map[string]string) (Tree, error) {
	t.Helper()
	root := t.TempDir()
	for _, layer := range []map[string]string{{
		"modules/aws/app/versions.tf": "", "modules/aws/lib/main.tf": "", "modules/aws/lib/a b.txt": "", "modules/aws/far/main.tf": "", "data/x.txt": "x",
	}, files} {
		for name, content := range layer {
			path := filepath.Join(root, name)
			err := os.MkdirAll(filepath.Dir(path), 0o755)
			if target, isLink := strings.CutPrefix(content, "-> "); isLink && err == nil {
				err = os.Symlink(target, path)
			} else if err == nil {
				err = os.WriteFile(path, []byte(content), 0o644)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	repo, err := OpenFolder(root, "./")
	if err != nil {
		t.Fatal(err)
	}
	return New(&config.Source{}, repo).Tree(t.Context(), "", "modules/aws/app")
}

func TestWhatAModuleReaches(t *testing.T) {
	const main = "modules/aws/app/main.tf"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"nothing":            {map[string]string{main: "# see ../lib\nlocals { x = f(a...) \n y = \"wait... ../nowhere ../../../../etc\" }"}, "app"},
		"a sibling's calls":  {map[string]string{main: `module "l" { source = "../lib" }`, "modules/aws/lib/more.tf": `module "f" { source = "./../far" }`}, "app far lib"},
		"a cycle":            {map[string]string{main: `x = "../lib"`, "modules/aws/lib/more.tf": `x = "../app"`}, "app lib"},
		"one file":           {map[string]string{main: `x = file("${path.module}/../../../data/x.txt")`}, "data/x.txt app"},
		"a computed name":    {map[string]string{main: `x = file("${path.module}/../lib/for-${var.a}.txt")`}, "app lib"},
		"a format":           {map[string]string{main: `x = format("%s/../lib/%s", path.module, var.a)`}, "app lib"},
		"a space":            {map[string]string{main: `x = file("${path.module}/../lib/a b.txt")`}, "app lib/a b.txt"},
		"dirname":            {map[string]string{main: `x = dirname(path.module)`}, "modules/aws"},
		"a heredoc":          {map[string]string{main: "x = <<EOT\nsh ../lib/main.tf now\nEOT\n"}, "app lib/main.tf"},
		"JSON":               {map[string]string{main + ".json": `{"module": {"l": {"source": "../lib"}}}`}, "app lib"},
		"a script":           {map[string]string{"modules/aws/app/bin/go.sh": `cat "$(dirname "$0")/../../../../data/x.txt"`}, "data/x.txt app"},
		"a test's own needs": {map[string]string{"modules/aws/app/test/main.tf": `x = "../../lib"`}, "app"},
		"a chain of links":   {map[string]string{"modules/aws/app/x": "-> ../../../alias/x.txt", "alias": "-> data"}, "alias data/x.txt app"},
		"a linked file's needs, from where the link is": {map[string]string{main: "-> ../../../data/shared.tf", "data/shared.tf": `x = "../lib"`}, "data/shared.tf app lib"},
		"a dangling link":  {map[string]string{"modules/aws/app/x": "-> nowhere"}, "app"},
		"a link to itself": {map[string]string{"modules/aws/app/here": "-> ."}, "app"},
	} {
		tree, err := treeOf(t, c.files)
		if got := strings.ReplaceAll(strings.Join(tree.paths, " "), "modules/aws/", ""); err != nil || got != c.want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func TestALinkThatLeavesTheSourceIsRefusedByName(t *testing.T) {
	for _, target := range []string{"/etc/hostname", "../../../../outside", "x"} {
		if _, err := treeOf(t, map[string]string{"modules/aws/app/x": "-> " + target}); err == nil || !strings.Contains(err.Error(), "modules/aws/app/x -> "+target) {
			t.Errorf("%s: %v", target, err)
		}
	}
}

func TestTheDigestCoversWhatIsReachedAndNothingElse(t *testing.T) {
	digest := func(changed string) string {
		tree, err := treeOf(t, map[string]string{"modules/aws/app/main.tf": `x = "../lib"`, changed: "changed"})
		if err != nil {
			t.Fatal(err)
		}
		return tree.Digest
	}
	if plain := digest("README.md"); digest("modules/aws/far/main.tf") != plain || digest("modules/aws/lib/main.tf") == plain {
		t.Error("the digest does not follow the module's reach")
	}
}

func TestParseExternal(t *testing.T) {
	for given, want := range map[[2]string]External{
		{"git::https://h/r.git//a/b", "v1"}:   {"git::https://h/r.git//a/b?ref=v1", "https://h/r.git", "a/b", "v1"},
		{"git::https://h/r.git?ref=main", ""}: {"git::https://h/r.git?ref=main", "https://h/r.git", ".", "main"},
		{"git@h:o/r.git//a?depth=1", "v1"}:    {"git@h:o/r.git//a?depth=1&ref=v1", "git@h:o/r.git", "a", "v1"},
		{"git::file:///srv/r//a/", ""}:        {"git::file:///srv/r//a/", "file:///srv/r", "a", ""},
		{"git::https://h/r?ref=a", "b"}:       {},
		{"git::https://h/r?sshkey=a", ""}:     {},
		{"git::https://h/r//../a", ""}:        {},
	} {
		if got, err := ParseExternal(given[0], given[1]); got != want || (err != nil) != (want == External{}) {
			t.Errorf("%v: got %+v (%v), want %+v", given, got, err, want)
		}
	}
}
