package pipelines

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// changedFile is a path that differs between two commits.
type changedFile struct {
	name string
	// owner is the unit that has it in both. The files of a unit that is added or deleted within another are not that one's.
	owner string
	// sharedBelow is the folder whose units all count as reading it, or "".
	sharedBelow string
	// now and before are its absolute paths in each checkout, also those through links.
	now, before []string
	// linkedInto are the units whose folders have such a link.
	linkedInto  map[string]bool
	isSubmodule bool
}

func newChangedFile(name string, head, base *tree) *changedFile {
	f := &changedFile{name: name, now: head.pathsTo(name), before: base.pathsTo(name), linkedInto: map[string]bool{}}
	f.isSubmodule = isFile(f.now[0]+"/.git") || isFile(f.before[0]+"/.git")
	if head.owner(name) == base.owner(name) {
		f.owner = head.owner(name)
	}
	if isShared(name) && head.owner(name) == "" && base.owner(name) == "" {
		f.sharedBelow = path.Dir(name)
	}
	for _, link := range f.now[1:] {
		f.linkedInto[head.owner(head.name(link))] = true
	}
	for _, link := range f.before[1:] {
		f.linkedInto[base.owner(base.name(link))] = true
	}
	return f
}

// isShared leaves out a stack's files, whose effect shows in what it generates.
func isShared(file string) bool {
	name := path.Base(file)
	return path.Ext(name) == ".hcl" && !strings.HasPrefix(name, ".") && name != stackFile && name != valuesFile
}

func causeOf(file, name string, head, base *tree) Cause {
	return newChangedFile(file, head, base).causeFor(head.units[name], base.units[name])
}

// causeFor takes a unit in both commits, since a file that is removed or broken is no longer seen to be read.
func (f *changedFile) causeFor(now, before *unit) Cause {
	if f.owner == now.Path {
		return OwnFile
	}
	cause := cmp.Or(f.readBy(now, f.now), f.readBy(before, f.before))
	switch {
	case cause != "":
		return cause
	case f.linkedInto[now.Path]:
		return ReadFile
	case f.sharedBelow == "." || f.sharedBelow != "" && within(now.Path, f.sharedBelow):
		return FileAbove
	// The unit itself is in a submodule.
	case within(now.Path, f.name):
		return OwnFile
	case now.uses.unknown || before.uses.unknown:
		return MayRead
	}
	return ""
}

func (f *changedFile) readBy(u *unit, paths []string) Cause {
	for _, file := range paths {
		cause := u.uses.cause(file, f.isSubmodule)
		if cause != "" {
			return cause
		}
	}
	return ""
}

// findLinks notes the symbolic links of the checkout.
func (t *tree) findLinks() error {
	t.links = map[string]string{}
	return filepath.WalkDir(t.top, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		target, err := os.Readlink(file)
		t.links[file] = absolute(filepath.Dir(file), target)
		return err
	})
}

// pathsTo returns a file's absolute path, and then those that lead to it through links.
func (t *tree) pathsTo(name string) []string {
	// A link to a folder above it gives paths without end.
	const mostLinksInARow = 4
	paths := []string{filepath.Join(t.root, name)}
	latest := paths
	for range mostLinksInARow {
		latest = t.throughOneLink(latest)
		paths = append(paths, latest...)
	}
	return paths
}

func (t *tree) throughOneLink(files []string) (paths []string) {
	for _, file := range files {
		for link, target := range t.links {
			switch {
			case !within(target, t.top) || within(link, target) && within(file, link):
			case within(file, target):
				paths = append(paths, link+file[len(target):])
			case within(target, file):
				paths = append(paths, link)
			}
		}
	}
	slices.Sort(paths)
	return paths
}
