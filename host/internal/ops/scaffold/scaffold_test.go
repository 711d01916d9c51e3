package scaffold

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
)

func TestPrefix(t *testing.T) {
	taken := func(prefix string) bool { return slices.Contains([]string{"shop", "shop2", "production"}, prefix) }
	for dir, want := range map[string]string{
		"a/My Env": "my-env", "/": "dev", "日本": "dev", "platforms-eu": "platforms", "shop": "shop3", "production-eu": "productio2",
	} {
		if got := Prefix(dir, taken); got != want {
			t.Errorf("%s: got %q, want %q", dir, got, want)
		}
	}
}

func TestTheConfigIsSoundAndNamesItsSchema(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	if _, err := Write(dir, "null"); err != nil {
		t.Fatal(err)
	}
	tree, err := config.Read(filepath.Join(dir, config.MainFile))
	if err != nil {
		t.Fatal(err)
	}
	if cfg, diags := config.Parse(tree, ""); len(diags) > 0 || cfg.Prefix != "null" || cfg.Cloud.Value != Cloud {
		t.Errorf("got %+v and %v", cfg, diags)
	}
	first, _, _ := strings.Cut(string(tree.Files[config.MainFile].Content), "\n")
	if name, found := strings.CutPrefix(first, "# yaml-language-server: $schema="); !found || !exists(filepath.Join(dir, name)) {
		t.Errorf("the first line names no schema file: %s", first)
	}
}

func TestNothingIsWrittenWhenSomethingIsInTheWay(t *testing.T) {
	// The second is met only after other files have been written.
	for _, name := range []string{config.MainFile, "source"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Write(dir, "dev")
		content, _ := os.ReadFile(filepath.Join(dir, name))
		if entries, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), name) || len(entries) != 1 || string(content) != "mine" {
			t.Errorf("%s: got %v, and the folder holds %v", name, err, entries)
		}
	}
}
