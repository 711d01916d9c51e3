package pipelines

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Kind is what a range of commits does to a unit.
type Kind string

// The kinds of change.
const (
	Added   Kind = "added"
	Changed Kind = "changed"
	Deleted Kind = "deleted"
)

// Cause is how a file bears on a unit.
type Cause string

// The causes, of which the first that fits is given.
const (
	OwnFile      Cause = "own_file"
	IncludedFile Cause = "included_file"
	ModuleFile   Cause = "module_file"
	ReadFile     Cause = "read_file"
	FileAbove    Cause = "file_above"
)

// Reason is a changed file that puts a unit in the run.
type Reason struct {
	Cause Cause  `json:"cause"`
	File  string `json:"file"`
}

// Change is a unit of the run.
type Change struct {
	Path    string   `json:"path"`
	Kind    Kind     `json:"change"`
	Reasons []Reason `json:"reasons"`
	// Commit is the one whose files it runs from.
	Commit    string `json:"commit"`
	MovedFrom string `json:"moved_from,omitempty"`
	MovedTo   string `json:"moved_to,omitempty"`
	// After names the units of the run that must finish first.
	After []string `json:"after"`

	tree *tree
}

// Changes is the work between two commits. Units are in an order in which they can run.
type Changes struct {
	// Base is empty if head is compared with nothing.
	Base     string    `json:"base"`
	Head     string    `json:"head"`
	Units    []*Change `json:"units"`
	Jobs     []Job     `json:"jobs"`
	Warnings []string  `json:"warnings"`
}

// comparison gathers what differs between head and one or more earlier commits.
type comparison struct {
	clone    clone
	head     *tree
	changes  map[string]*Change
	warnings []string
}

func (c *comparison) note(in *tree, name string, kind Kind, reason Reason) {
	change := c.changes[name]
	if change == nil {
		change = &Change{Path: name, Kind: kind, After: []string{}}
		c.changes[name] = change
	}
	change.tree, change.Commit = in, in.commit
	if !slices.Contains(change.Reasons, reason) {
		change.Reasons = append(change.Reasons, reason)
	}
}

// add takes earlier commits from the oldest, so that a deleted unit has its last files.
func (c *comparison) add(ctx context.Context, base *tree) error {
	files, err := c.clone.changedFiles(ctx, base.commit, c.head.commit)
	if err != nil {
		return err
	}
	for i, file := range files {
		files[i] = c.fromRoot(file)
		if path.Base(file) == stackFile {
			c.warnings = append(c.warnings, files[i]+" changed, but the units that a stack generates are not run")
		}
	}
	c.findDeleted(ctx, base, files)
	for _, name := range c.head.names() {
		if base.units[name] == nil {
			c.note(c.head, name, Added, Reason{OwnFile, path.Join(name, unitFile)})
			continue
		}
		for _, file := range files {
			if cause := causeOf(file, name, c.head, base); cause != "" {
				c.note(c.head, name, Changed, Reason{cause, file})
			}
		}
	}
	return c.findMoves(ctx, base)
}

// findDeleted spares a unit that may be gone without anybody having deleted it.
func (c *comparison) findDeleted(ctx context.Context, base *tree, files []string) {
	rewritten := base.commit != "" && !c.clone.contains(ctx, c.head.commit, base.commit)
	for _, name := range base.names() {
		file := path.Join(name, unitFile)
		stack := slices.IndexFunc(files, func(changed string) bool {
			dir := path.Dir(changed)
			return path.Base(changed) == stackFile && (dir == "." || within(name, dir)) && isFile(filepath.Join(c.head.root, changed))
		})
		switch {
		case c.head.units[name] != nil || isFile(filepath.Join(c.head.root, file)):
			// A file that is still there has become a parent: nothing to destroy.
		case stack >= 0:
			c.keepResources(name, files[stack]+" may generate it now")
		case rewritten && c.changes[name] == nil:
			c.keepResources(name, "a forced push dropped "+Short(base.commit)+", which had it")
		default:
			c.note(base, name, Deleted, Reason{OwnFile, file})
		}
	}
}

func (c *comparison) keepResources(name, why string) {
	c.warnings = append(c.warnings, fmt.Sprintf("%s is gone but is not destroyed, because %s; to destroy it, restore it, and delete it in a later push", name, why))
}

// fromRoot takes a path as git gives it.
func (c *comparison) fromRoot(file string) string {
	return relative(c.head.root, filepath.Join(c.head.top, file))
}

// causeOf asks both commits, since a file that is removed or broken is no longer seen to be read.
func causeOf(file, name string, head, base *tree) Cause {
	// The files of a unit that is added or deleted within this one are not this one's.
	if owners := []string{head.owner(file), base.owner(file)}; owners[0] == name && owners[1] == name {
		return OwnFile
	}
	for _, t := range []*tree{head, base} {
		u, absolute := t.units[name], filepath.Join(t.root, file)
		switch {
		case slices.Contains(slices.Collect(maps.Values(u.Includes)), file):
			return IncludedFile
		// A submodule is one changed path, which holds the module.
		case slices.ContainsFunc(u.uses.modules, func(dir string) bool { return within(absolute, dir) || within(dir, absolute) }):
			return ModuleFile
		case slices.Contains(u.Reading, file) || u.uses.reads(absolute):
			return ReadFile
		}
	}
	isShared := path.Ext(file) == ".hcl" && head.owner(file)+base.owner(file) == "" && !strings.HasPrefix(path.Base(file), ".")
	if dir := path.Dir(file); isShared && (dir == "." || within(name, dir)) {
		return FileAbove
	}
	return ""
}

func (c *comparison) findMoves(ctx context.Context, base *tree) error {
	if base.commit == "" {
		return nil
	}
	renamed, err := c.clone.renames(ctx, base.commit, c.head.commit)
	for _, old := range slices.Sorted(maps.Keys(renamed)) {
		from, to := c.changes[path.Dir(c.fromRoot(old))], c.changes[path.Dir(c.fromRoot(renamed[old]))]
		if path.Base(old) == unitFile && from != nil && to != nil && from.Kind == Deleted && to.Kind == Added && from.MovedTo+to.MovedFrom == "" {
			from.MovedTo, to.MovedFrom = to.Path, from.Path
			c.warnings = append(c.warnings, fmt.Sprintf("%s moved to %s, which is a destroy and a create: to keep its resources, move its state first", from.Path, to.Path))
		}
	}
	return err
}

// checkDeletions refuses to destroy what a remaining unit needs.
func (c *comparison) checkDeletions() error {
	var diags diag.List
	for _, name := range c.head.names() {
		for _, dependency := range c.head.units[name].Dependencies {
			if change := c.changes[dependency]; change != nil && change.Kind == Deleted {
				diags.Add(diag.Pos{File: path.Join(name, unitFile)}, fmt.Sprintf("%s depends on %s, which is deleted", name, dependency),
					"remove the dependency, or delete this unit too")
			}
		}
	}
	return diags.Err()
}
