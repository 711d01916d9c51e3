package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// folder makes files that hold their own names, and links written as "name -> target".
func folder(t *testing.T, entries ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		switch {
		case isLink:
			err = errors.Join(err, os.Symlink(target, path))
		case strings.HasSuffix(name, ".sh"):
			err = errors.Join(err, os.WriteFile(path, []byte(name), 0o700))
		default:
			err = errors.Join(err, os.WriteFile(path, []byte(name), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestRead(t *testing.T) {
	dir := folder(t, "dev.yaml", "prod.yaml", LockFile, "shared/run.sh", "ca-certificates/a.pem",
		"config/a/m.yaml -> ../../prod.yaml", "config/a/include -> ../../shared",
		"config/.DS_Store", "config/a/m.yaml~", "config/a/.m.yaml.swp", "config/a/.#m.yaml -> nowhere", "shared/.terraform/x")
	tree, err := Read(filepath.Join(dir, "dev.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	want := bundle.Files{
		MainFile:                  {Content: []byte("dev.yaml")},
		LockFile:                  {Content: []byte(LockFile)},
		"ca-certificates/a.pem":   {Content: []byte("ca-certificates/a.pem")},
		"config/a/m.yaml":         {Content: []byte("prod.yaml")},
		"config/a/include/run.sh": {Content: []byte("shared/run.sh"), Executable: true},
	}
	if diff := cmp.Diff(want, tree.Files); diff != "" {
		t.Error(diff)
	}
}

func TestReadRefuses(t *testing.T) {
	for want, entries := range map[string][]string{
		"this is a folder":         {"config.yaml/x"},
		"leads back":               {"config.yaml", "config/a/loop -> .."},
		"config/a/m.yaml: no such": {"config.yaml", "config/a/m.yaml -> gone"},
		"backslash":                {"config.yaml", `config/a\m.yaml`},
	} {
		if _, err := Read(filepath.Join(folder(t, entries...), MainFile)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Read(filepath.Join(t.TempDir(), MainFile)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}
