package pipelines

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/model/graph"
)

// tree is the repository at one commit. Paths start at root.
type tree struct {
	commit string
	// top is the checkout, and root the folder in it that holds .gruntwork.
	top, root string
	// config is nil after configErr, which matters in an earlier commit only to its deleted units.
	config    *Config
	configErr error
	units     map[string]*unit
	// pointers are the files that are Git LFS pointers.
	pointers []string
}

// unit is an entry of `terragrunt find`.
type unit struct {
	Type         string            `json:"type"`
	Path         string            `json:"path"`
	Includes     map[string]string `json:"include"`
	Dependencies []string          `json:"dependencies"`
	Reading      []string          `json:"reading"`
	Exclude      struct {
		If      bool     `json:"if"`
		Actions []string `json:"actions"`
	} `json:"exclude"`

	uses uses
}

// excludes says whether the unit's exclude block keeps it from a command.
func (u *unit) excludes(command string) bool {
	return u.Exclude.If && slices.ContainsFunc(u.Exclude.Actions, func(action string) bool {
		return action == command || action == "all" || action == "all_except_output"
	})
}

// discover asks Terragrunt for the units, and what each depends on and reads.
func (t *tree) discover(ctx context.Context, env []string) error {
	t.units = map[string]*unit{}
	if !isDir(t.root) {
		return nil
	}
	listed, err := output(ctx, t.root, env, "terragrunt", "find", "--json", "--no-hidden", "--no-filters-file",
		"--dependencies", "--include", "--reading", "--exclude", "--experiment", "mark-many-as-read")
	var found []*unit
	if err == nil {
		err = json.Unmarshal([]byte(listed), &found)
	}
	if err != nil {
		return fmt.Errorf("list the units of %s, which takes Terragrunt 1.0.6 or later on the PATH: %w", Short(t.commit), err)
	}
	included, scanner := map[string]bool{unitFile: true}, newScanner(t.top, t.root)
	for _, u := range found {
		for label, file := range u.Includes {
			u.Includes[label] = t.name(file)
			included[u.Includes[label]] = true
		}
		for _, paths := range [][]string{u.Dependencies, u.Reading} {
			for i := range paths {
				paths[i] = t.name(strings.TrimSuffix(paths[i], "/"+unitFile))
			}
		}
	}
	for _, u := range found {
		// A terragrunt.hcl that others include is a parent, in the older layout.
		if u.Type == "unit" && !included[path.Join(u.Path, unitFile)] {
			u.uses, t.units[u.Path] = scanner.scan(u), u
		}
	}
	return cmp.Or(scanner.refusal, t.findPointers(ctx, env))
}

// name takes a path that is absolute, or that starts at the root.
func (t *tree) name(file string) string {
	if !filepath.IsAbs(file) {
		file = filepath.Join(t.root, file)
	}
	return relative(t.root, file)
}

func (t *tree) names() []string { return slices.Sorted(maps.Keys(t.units)) }

// owner returns the nearest unit above a file, or "".
func (t *tree) owner(file string) string {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if t.units[dir] != nil {
			return dir
		}
	}
	return ""
}

func (t *tree) graph() (*graph.Graph, error) {
	var nodes []graph.Node
	for _, name := range t.names() {
		node := graph.Node{Name: name, Complete: true}
		for _, dependency := range t.units[name].Dependencies {
			node.Needs = append(node.Needs, graph.Edge{To: dependency, Pos: diag.Pos{File: path.Join(name, unitFile)}})
		}
		nodes = append(nodes, node)
	}
	ordered, diags := graph.New(nodes)
	for i := range diags {
		diags[i].Fix = "remove one of these dependencies"
	}
	return ordered, diags.Err()
}

func (t *tree) authentication(name string) (*Authentication, error) {
	if t.configErr != nil {
		return nil, t.configErr
	}
	return t.config.authentication(name)
}
