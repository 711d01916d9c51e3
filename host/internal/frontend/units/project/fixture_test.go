package project

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

const (
	commitA = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	commitB = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
)

// files maps paths to contents. A content that starts with -> makes a link.
type files map[string]string

// enter writes a worktree, and makes it the current folder.
func (f files) enter(t *testing.T) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	expect.OK(t, err)
	dir := filepath.Join(top, "worktree")
	expect.OK(t, os.MkdirAll(filepath.Join(dir, ".git"), 0o755))
	for name, content := range f {
		path := filepath.Join(dir, name)
		expect.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, link := strings.CutPrefix(content, "->"); link {
			expect.OK(t, os.Symlink(target, path))
		} else {
			expect.OK(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	t.Chdir(dir)
	return dir
}

// written is a document whose spec, the inside of a flow map, is on its fourth line.
func written(api, kind, metadata, spec string) string {
	return "apiVersion: " + api + "\nkind: " + kind + "\nmetadata: {name: " + metadata + "}\nspec: {" + spec + "}\n---\n"
}

func environment(name, spec string) string { return written(ProjectAPI, "Environment", name, spec) }

func unit(metadata, spec string) string {
	return written(UnitsAPI, "OpenTofu", metadata, withSource(spec, "{path: infra}"))
}

func controller(metadata, spec string) string {
	return written(ControllerAPI, "Terraform", metadata, withSource(spec, "{git: {url: 'https://example.org/a.git'}}"))
}

func withSource(spec, source string) string {
	if strings.HasPrefix(spec, "source:") {
		return spec
	}
	return "source: " + source + ", " + spec
}

// load returns the project, and all of its mistakes and those of its environments.
func load(dir string) (*Project, error) {
	p, mistakes := Load(dir)
	for _, e := range p.Environments {
		mistakes = append(mistakes, e.Mistakes...)
	}
	return p, mistakes.Err()
}

// sound loads a project that has no mistakes, and returns its first environment.
func sound(t *testing.T, f files, dir ...string) *Environment {
	t.Helper()
	f.enter(t)
	p, err := load(cmp.Or(append(dir, ".")...))
	expect.OK(t, err)
	return p.Environments[0]
}

// refused wants one mistake, which has all the parts.
func refused(t *testing.T, f files, parts ...string) {
	t.Helper()
	f.enter(t)
	_, err := load(".")
	var mistakes diag.List
	mistakes.Include(diag.Pos{}, err)
	if len(mistakes) != 1 {
		t.Fatalf("want one mistake, got %v", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is not in: %v", part, err)
		}
	}
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the secret is in: %v", err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	asJSON := gocmp.Transformer("JSON", func(v *value.Value) string {
		if v == nil {
			return ""
		}
		return string(v.JSON())
	})
	if diff := gocmp.Diff(want, got, asJSON, cmpopts.IgnoreTypes(diag.Pos{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func tree(text string) *value.Value {
	v, _ := value.ParseYAML("", []byte(text))
	return v
}

func unitNames(units []*Unit) string {
	var all []string
	for _, unit := range units {
		all = append(all, unit.Name)
	}
	return strings.Join(all, " ")
}
