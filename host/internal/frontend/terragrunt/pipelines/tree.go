package pipelines

import (
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/model/graph"
)

// unitFiles make their folder a unit. Terragrunt prefers the first.
var unitFiles = []string{unitFile + ".json", unitFile}

// tree is the repository at one commit, with its stacks generated. Paths start at root.
type tree struct {
	commit string
	// top is the checkout, and root the folder in it that holds .gruntwork.
	top, root string
	// config is nil after configErr, which matters in an earlier commit only to its deleted units.
	config    *Config
	configErr error

	units map[string]*unit
	// stacks are the folders of the committed stack files. Those that are generated lie within them.
	stacks []string
	// links has the target of each symbolic link. Both are absolute.
	links map[string]string
	// filteredUnits and filteredStacks are those that Terragrunt's filter and exclude files leave out. Such a stack is not generated.
	filteredUnits, filteredStacks []string
	// unreadable says what Terragrunt could not read, and ungenerated why it could not generate the stacks.
	unreadable, ungenerated error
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
	Exclude      worker.Exclusion  `json:"exclude"`

	uses *uses
	// excludedBy are the dependents whose exclude block has exclude_dependencies.
	excludedBy []*unit
}

func (t *tree) noteExcludedDependencies() {
	for _, u := range t.units {
		for _, name := range u.Dependencies {
			dependency := t.units[name]
			if u.Exclude.Dependencies && dependency != nil {
				dependency.excludedBy = append(dependency.excludedBy, u)
			}
		}
	}
}

// exclusion says why `terragrunt run --all` would keep a unit from a command, and is empty if it would not.
func (t *tree) exclusion(name, command string) string {
	if t.units[name].Exclude.Covers(command) {
		return worker.ExcludedByBlock
	}
	var dependents []string
	for _, other := range t.units[name].excludedBy {
		if other.Exclude.Covers(command) {
			dependents = append(dependents, other.Path)
		}
	}
	if len(dependents) == 0 {
		return ""
	}
	return "the exclude block of " + slices.Min(dependents) + " excludes its dependencies"
}

// name takes a path that is absolute, or that starts at the root.
func (t *tree) name(file string) string {
	if !filepath.IsAbs(file) {
		file = filepath.Join(t.root, file)
	}
	return relative(t.root, file)
}

func (t *tree) names() []string { return slices.Sorted(maps.Keys(t.units)) }

// fileOf returns a unit's own file, or "" if the folder has none.
func (t *tree) fileOf(name string) string {
	for _, file := range unitFiles {
		if isFile(filepath.Join(t.root, name, file)) {
			return path.Join(name, file)
		}
	}
	return ""
}

// owner returns the nearest unit above a file, or "".
func (t *tree) owner(file string) string {
	if within(file, "..") {
		return ""
	}
	for dir := file; dir != "."; {
		dir = path.Dir(dir)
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
			node.Needs = append(node.Needs, graph.Edge{To: dependency, Pos: diag.Pos{File: t.fileOf(name)}})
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
