package git

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/terrace-iac/terrace/plugins/internal/sourcetar"
	"github.com/terrace-iac/terrace/sdk"
)

// checkout is one commit of a repository, at its place in the source's tree.
type checkout struct {
	repository *repository
	root       plumbing.Hash
	// path is "." for the source itself, and else that of a submodule.
	path string
}

// node is a tree's entry under its full path.
type node struct {
	path string
	mode filemode.FileMode
	hash plumbing.Hash
	in   checkout
}

func byPath(a, b node) int { return strings.Compare(a.path, b.path) }

func (n node) isDir() bool { return n.mode == filemode.Dir || n.mode == filemode.Submodule }

func (n node) content(ctx context.Context) (content []byte, err error) {
	if err := checkSize(ctx, n); err != nil {
		return nil, err
	}
	return n.uncheckedContent(ctx)
}

func (n node) uncheckedContent(ctx context.Context) (content []byte, err error) {
	err = n.in.repository.read(ctx, func(store *objects) (err error) {
		_, content, err = store.content(n.hash)
		return err
	})
	return content, err
}

// checkSize reads no content, so files that are too large together are refused before any is sent.
func checkSize(ctx context.Context, nodes ...node) error {
	var total, size int64
	for _, n := range nodes {
		if n.isDir() {
			continue
		}
		sdk.Heartbeat(ctx)
		if err := n.in.repository.read(ctx, func(store *objects) (err error) {
			size, err = store.size(n.hash)
			return err
		}); err != nil {
			return err
		}
		total += size
		if total > sourcetar.MaxBytes {
			return fmt.Errorf("%s takes the files past the limit of %d GiB; leave it out with the source's ignore", n.path, sourcetar.MaxBytes>>30)
		}
	}
	return nil
}

// checkOut returns the top folder of a commit.
func (r *repository) checkOut(ctx context.Context, revision, at string) (top node, err error) {
	err = r.read(ctx, func(store *objects) error {
		root, err := store.root(revision)
		top = node{at, filemode.Dir, root, checkout{r, root, at}}
		return err
	})
	return top, err
}

// entries returns what git has in a folder: all of it, or what has one of the names.
func (n node) entries(ctx context.Context, names ...string) (nodes []node, err error) {
	var entries []object.TreeEntry
	err = n.in.repository.read(ctx, func(store *objects) (err error) {
		entries, err = store.tree(n.hash)
		return err
	})
	for _, entry := range entries {
		if len(names) == 0 || slices.Contains(names, entry.Name) {
			nodes = append(nodes, node{path.Join(n.path, entry.Name), entry.Mode, entry.Hash, n.in})
		}
	}
	return nodes, err
}

// children returns what the source shows of a folder or a submodule: all of it, or what has one of the names.
func (r *repository) children(ctx context.Context, parent node, names ...string) (nodes []node, err error) {
	if parent.mode == filemode.Submodule {
		parent, err = r.enter(ctx, parent)
	}
	if err != nil {
		return nil, err
	}
	if parent.mode != filemode.Dir {
		return nil, nil
	}
	nodes, err = parent.entries(ctx, names...)
	return slices.DeleteFunc(nodes, func(child node) bool { return r.ignored.Match(child.path, child.isDir()) }), err
}

func (r *repository) find(ctx context.Context, revision, name string) (node, error) {
	found, err := r.checkOut(ctx, revision, ".")
	name = path.Clean(name)
	if err != nil {
		return found, err
	}
	if name == "." {
		return found, nil
	}
	for segment := range strings.SplitSeq(name, "/") {
		children, err := r.children(ctx, found, segment)
		if err != nil {
			return node{}, err
		}
		if len(children) == 0 {
			return node{}, fmt.Errorf("%s: %w", name, sdk.ErrNotFound)
		}
		found = children[0]
	}
	return found, nil
}

// appendBelow passes over the submodules of a source that takes none.
func (r *repository) appendBelow(ctx context.Context, nodes []node, parent node) ([]node, error) {
	if r.isClosed(parent) {
		return nodes, nil
	}
	children, err := r.children(ctx, parent)
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		if len(nodes) >= sourcetar.MaxEntries {
			return nil, fmt.Errorf("%s takes the tree past the limit of %d files; leave generated folders out with the source's ignore", child.path, sourcetar.MaxEntries)
		}
		if nodes, err = r.appendBelow(ctx, append(nodes, child), child); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (r *repository) entry(ctx context.Context, found node) (entry sdk.Entry, err error) {
	entry = sdk.Entry{Path: found.path, Digest: found.hash.String()}
	switch found.mode {
	case filemode.Dir, filemode.Submodule:
		entry.Kind = sdk.EntryDir
		if !r.isClosed(found) && (len(r.ignored) > 0 || r.config.Submodules) {
			entry.Digest, err = r.digestBelow(ctx, found)
		}
	case filemode.Executable:
		entry.Digest += "+x"
	case filemode.Symlink:
		var target []byte
		target, err = found.content(ctx)
		entry.Kind, entry.Target, entry.Digest = sdk.EntryLink, string(target), entry.Digest+"+link"
	}
	return entry, err
}

// digestBelow is for a folder that shows other files than git's hash of it covers.
func (r *repository) digestBelow(ctx context.Context, dir node) (string, error) {
	nodes, err := r.appendBelow(ctx, nil, dir)
	hash := sha256.New()
	for _, below := range nodes {
		if !below.isDir() || r.isClosed(below) {
			fmt.Fprintf(hash, "%q %s %s\n", strings.TrimPrefix(below.path, dir.path+"/"), below.mode, below.hash)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
