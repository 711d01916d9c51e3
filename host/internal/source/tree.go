package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/sdk"
)

// Tree is a module's folder and everything else in the repository that it reaches.
type Tree struct {
	// Digest is equal for equal content, in any revision.
	Digest string
	paths  []string
}

func newTree(paths []string, digests map[string]string) Tree {
	hash := sha256.New()
	for _, name := range paths {
		fmt.Fprintf(hash, "%q %q\n", name, digests[name])
	}
	return Tree{Digest: hex.EncodeToString(hash.Sum(nil)), paths: paths}
}

// Tree finds what a module needs: its folder, the targets of its links, and the
// paths that its files or its inputs name with "..", and so on from each of those.
func (s *Source) Tree(ctx context.Context, revision, dir string, inputs ...string) (Tree, error) {
	g := s.newGatherer(revision)
	if err := g.add(ctx, dir); err != nil {
		return Tree{}, err
	}
	for _, found := range pathsInText(strings.Join(inputs, "\n"), false) {
		if err := g.addReach(ctx, dir, reach{path: found}); err != nil {
			return Tree{}, err
		}
	}
	return g.tree(), nil
}

// Reached is Tree for a root module, and returns the paths outside its folder.
// inputs are the files from which it takes variables, since a path can come from one.
func (s *Source) Reached(ctx context.Context, revision, root string, inputs map[string][]byte) ([]string, error) {
	g := s.newGatherer(revision)
	g.root = root
	if err := g.add(ctx, root); err != nil {
		return nil, err
	}
	for name, content := range inputs {
		for _, found := range pathsIn(name, content) {
			if err := g.addReach(ctx, root, reach{path: found, inCode: true}); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.found)), func(name string) bool { return within(name, root) }), nil
}

func (s *Source) newGatherer(revision string) *gatherer {
	return &gatherer{source: s, revision: revision, found: map[string]string{}, visited: map[place]bool{}}
}

func (g *gatherer) tree() Tree {
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(g.found)) {
		if !slices.ContainsFunc(paths, func(parent string) bool { return within(name, parent) }) {
			paths = append(paths, name)
		}
	}
	return newTree(paths, g.found)
}

type gatherer struct {
	source   *Source
	revision string
	// root is the root module's folder, if that is in this source.
	root string
	// found maps paths to digests.
	found map[string]string
	// visited holds real paths, each with the folder through which it was reached.
	visited map[place]bool
}

func (g *gatherer) add(ctx context.Context, name string) error {
	entry, links, err := g.source.follow(ctx, g.revision, name)
	if err != nil {
		return err
	}
	for _, link := range links {
		g.found[link.Path] = "link to " + link.Target
	}
	g.found[entry.Path] = entry.Digest
	visit := place{path.Dir(name), entry.Path}
	if entry.Kind == sdk.EntryDir {
		visit.id = ""
	}
	if g.visited[visit] {
		return nil
	}
	g.visited[visit] = true

	reaches, err := g.source.reachesOf(ctx, g.revision, entry, path.Base(name))
	if err != nil {
		return err
	}
	// A root module lies among other things, such as a script for developers that starts at the repository's top.
	if g.root != "" {
		reaches = slices.DeleteFunc(slices.Clone(reaches), func(r reach) bool { return r.unused })
	}
	// Behind a link, ".." may start from where the link is or from where it leads.
	for _, base := range slices.Compact([]string{entry.Path, name}) {
		for _, r := range reaches {
			if err := g.addReach(ctx, base, r); err != nil {
				return err
			}
		}
	}
	return g.addFromRoot(ctx, reaches)
}

// addFromRoot takes the paths as the tool does where no path.module is in front of them.
func (g *gatherer) addFromRoot(ctx context.Context, reaches []reach) error {
	for _, r := range reaches {
		if g.root == "" || r.fromRoot == "" {
			continue
		}
		// A path that is meant from its own module may well leave the source from here.
		if err := g.addReach(ctx, g.root, reach{path: r.fromRoot, inCode: r.path == ""}); err != nil {
			return err
		}
	}
	return nil
}

// addReach ignores a path that leads nowhere: the text may not be a path at all.
func (g *gatherer) addReach(ctx context.Context, base string, r reach) error {
	target := path.Join(base, r.path)
	switch {
	case r.link:
	case escapes(target) && r.inCode && g.source.liesBeside(target):
		return diag.Errorf(diag.Pos{}, "move it into the source, or make the source a folder that holds both",
			"%s reads %s, which lies outside the source %s, so the tool would not see it", base, r.path, g.source.entry.URL.Value)
	case escapes(target), within(target, base):
		return nil
	}
	err := g.add(ctx, target)
	var outside *linkError
	if !r.link && errors.As(err, &outside) {
		return nil
	}
	return unlessNotFound(err)
}

// follow resolves a path, and returns the links on its way.
func (s *Source) follow(ctx context.Context, revision, name string) (entry sdk.Entry, links []sdk.Entry, err error) {
	const longestChain = 40
	for {
		var rest string
		entry, rest, err = s.nearest(ctx, revision, name)
		if err != nil {
			return entry, links, err
		}
		if entry.Kind != sdk.EntryLink {
			return entry, links, nil
		}
		links = append(links, entry)
		name = path.Join(path.Dir(entry.Path), entry.Target, rest)
		switch {
		case path.IsAbs(entry.Target) || escapes(name):
			return entry, nil, &linkError{entry, "leaves the source"}
		case len(links) > longestChain:
			return entry, nil, &linkError{entry, "leads back to itself"}
		}
	}
}

// nearest describes a path, or else the link that stands in for one of its
// folders, together with the rest of the path.
func (s *Source) nearest(ctx context.Context, revision, name string) (entry sdk.Entry, rest string, err error) {
	entry, missing := s.stat(ctx, revision, name)
	if !errors.Is(missing, sdk.ErrNotFound) {
		return entry, "", missing
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		entry, err = s.stat(ctx, revision, dir)
		switch {
		case errors.Is(err, sdk.ErrNotFound):
		case err != nil || entry.Kind == sdk.EntryLink:
			return entry, strings.TrimPrefix(name, dir+"/"), err
		default:
			return sdk.Entry{}, "", missing
		}
	}
	return sdk.Entry{}, "", missing
}

type linkError struct {
	link    sdk.Entry
	trouble string
}

func (e *linkError) Error() string {
	return fmt.Sprintf("the link %s -> %s %s; point it at a path inside the source, or replace it with a copy", e.link.Path, e.link.Target, e.trouble)
}

func escapes(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}
