// Package identity tells one project of units from another, so that two of them
// never share a bucket. No single fact survives every move, so it keeps several.
package identity

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
)

// remembered bounds each list of a Project.
const remembered = 20

// Project is what a bucket knows of the project that owns it.
type Project struct {
	// Name is the Environment's project field. Where both sides have one, it alone decides.
	Name string `json:"name,omitempty"`
	// Repositories are the addresses that it was cloned from, as HOST/PATH.
	Repositories []string `json:"repositories,omitempty"`
	// Commit was checked out when it last wrote. It is empty outside git.
	Commit string `json:"commit,omitempty"`
	// Dir is its root within the repository.
	Dir string `json:"dir"`
	// Folders are the places where it lay, as HOST:PATH, and Contents hashes of
	// its units. They count only where git cannot tell.
	Folders  []string `json:"folders,omitempty"`
	Contents []string `json:"contents,omitempty"`
}

// String names the project for a person.
func (p Project) String() string {
	switch {
	case p.Name != "":
		return "the project " + p.Name
	case len(p.Repositories) > 0:
		return "the project in " + path.Join(p.Repositories[len(p.Repositories)-1], p.Dir)
	case len(p.Folders) > 0:
		return "the project in " + p.Folders[len(p.Folders)-1]
	}
	return "another project"
}

// With returns the project as a later copy of it describes itself, and keeps what earlier ones said.
func (p Project) With(later Project) Project {
	later.Name = cmp.Or(later.Name, p.Name)
	later.Commit = cmp.Or(later.Commit, p.Commit)
	later.Repositories = joined(p.Repositories, later.Repositories)
	later.Folders = joined(p.Folders, later.Folders)
	later.Contents = joined(p.Contents, later.Contents)
	return later
}

func joined(earlier, later []string) []string {
	all := slices.Clone(earlier)
	for _, item := range later {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all[max(len(all)-remembered, 0):]
}

// Copy is a project on this machine.
type Copy struct {
	Name string
	// Root and Worktree are absolute.
	Root, Worktree string
	// Content hashes its units.
	Content func() string
	// HoldsRival says whether a folder of the worktree is the root of another project with the same prefix.
	HoldsRival func(dir string) bool
}

// Describe returns what this copy can tell of itself.
func (c Copy) Describe(ctx context.Context) Project {
	dir, _ := filepath.Rel(c.Worktree, c.Root) // Both are absolute.
	clone := Clone(c.Worktree)
	p := Project{Name: c.Name, Dir: filepath.ToSlash(dir), Commit: clone.head(ctx)}
	p.Folders = []string{machine.Self().Host + ":" + c.Root}
	p.Contents = []string{c.Content()}
	if origin := clone.origin(ctx); origin != "" {
		p.Repositories = []string{origin}
	}
	return p
}

// Match is how sure it is that a copy belongs to a project.
type Match int

// A copy with only the project's history is Likely: a renamed repository looks like one that began as a copy.
const (
	No Match = iota
	Likely
	Yes
)

// Match compares this copy, which Describe gave as mine, with a recorded project.
func (c Copy) Match(ctx context.Context, mine, recorded Project) Match {
	sameFolder, sameUnits := share(mine.Folders, recorded.Folders), share(mine.Contents, recorded.Contents)
	switch {
	case mine.Name != "" && recorded.Name != "":
		return sureIf(mine.Name == recorded.Name)
	case mine.Dir != recorded.Dir && (!sameUnits || c.HoldsRival(recorded.Dir)):
		// One repository can hold several projects, also on different branches.
		return No
	case share(mine.Repositories, recorded.Repositories), sameFolder && sameUnits:
		return Yes
	case mine.Commit == "" || recorded.Commit == "":
		return sureIf(sameFolder || sameUnits)
	case mine.Commit != recorded.Commit && !Clone(c.Worktree).knows(ctx, recorded.Commit):
		return No
	case sameFolder || len(mine.Repositories) == 0 || mine.descendsFrom(recorded):
		return Yes
	}
	return Likely
}

func sureIf(same bool) Match {
	if same {
		return Yes
	}
	return No
}

// descendsFrom says whether p was cloned from one of a project's folders on this machine,
// or from a repository on it that has moved.
func (p Project) descendsFrom(recorded Project) bool {
	if slices.Contains(recorded.Folders, machine.Self().Host+":"+path.Join(p.Repositories[0], p.Dir)) {
		return true
	}
	return path.IsAbs(p.Repositories[0]) && len(recorded.Repositories) > 0 && !slices.ContainsFunc(recorded.Repositories, mayExist)
}

func mayExist(address string) bool {
	if !path.IsAbs(address) {
		return true
	}
	found, _ := filepath.Glob(address + "*") // An address has lost its .git.
	return slices.ContainsFunc(found, func(name string) bool { return strings.TrimSuffix(name, ".git") == address })
}

func share(first, second []string) bool {
	return slices.ContainsFunc(first, func(item string) bool { return slices.Contains(second, item) })
}
