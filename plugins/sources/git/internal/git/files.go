package git

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/terrace-iac/terrace/sdk"
)

// node is a tree's entry under its full path.
type node struct {
	path string
	mode filemode.FileMode
	hash plumbing.Hash
}

func byPath(a, b node) int { return strings.Compare(a.path, b.path) }

func (r *repository) Stat(ctx context.Context, revision, name string) (entry sdk.Entry, err error) {
	err = r.read(ctx, func(store *objects) error {
		found, err := store.find(revision, name)
		if err == nil {
			entry, err = store.entry(found)
		}
		return err
	})
	return entry, err
}

func (r *repository) List(ctx context.Context, revision, dir string) (entries []sdk.Entry, err error) {
	err = r.read(ctx, func(store *objects) error {
		top, err := store.find(revision, dir)
		switch {
		case err != nil:
			return err
		case top.mode == filemode.Submodule:
			return refuseSubmodule(top)
		case top.mode != filemode.Dir:
			return fmt.Errorf("folder %s: %w", dir, sdk.ErrNotFound)
		}
		nodes, err := store.appendBelow(nil, top)
		if err != nil {
			return err
		}
		slices.SortFunc(nodes, byPath)
		entries = make([]sdk.Entry, len(nodes))
		for i, found := range nodes {
			if entries[i], err = store.entry(found); err != nil {
				return err
			}
		}
		return nil
	})
	return entries, err
}

func (r *repository) ReadFile(ctx context.Context, revision, name string) (content []byte, err error) {
	err = r.read(ctx, func(store *objects) error {
		found, err := store.find(revision, name)
		if err != nil {
			return err
		}
		if !found.mode.IsFile() || found.mode == filemode.Symlink {
			return fmt.Errorf("file %s: %w", name, sdk.ErrNotFound)
		}
		_, content, err = store.content(found.hash)
		return err
	})
	return content, err
}

// Archive takes a turn for each file, so that a slow reader holds up no other call.
func (r *repository) Archive(ctx context.Context, revision string, paths []string, w io.Writer) error {
	var nodes []node
	if err := r.read(ctx, func(store *objects) (err error) {
		nodes, err = store.archived(revision, paths)
		return err
	}); err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	for _, found := range nodes {
		var content []byte
		if found.mode != filemode.Dir {
			if err := r.read(ctx, func(store *objects) (err error) {
				_, content, err = store.content(found.hash)
				return err
			}); err != nil {
				return err
			}
		}
		if err := writeMember(archive, found, content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeMember(archive *tar.Writer, found node, content []byte) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: found.path, Mode: 0o755, ModTime: time.Unix(0, 0)}
	switch found.mode {
	case filemode.Dir:
		header.Typeflag, header.Name = tar.TypeDir, found.path+"/"
	case filemode.Symlink:
		header.Typeflag, header.Linkname, content = tar.TypeSymlink, string(content), nil
	case filemode.Executable:
	default:
		header.Mode = 0o644
	}
	header.Size = int64(len(content))
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// archived lists the paths and all below them, sorted and once each.
func (o *objects) archived(revision string, paths []string) ([]node, error) {
	var nodes []node
	for _, name := range paths {
		top, err := o.find(revision, name)
		if err != nil {
			return nil, err
		}
		if top.path != "." {
			nodes = append(nodes, top)
		}
		if nodes, err = o.appendBelow(nodes, top); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(nodes, byPath)
	for _, found := range nodes {
		if found.mode == filemode.Submodule {
			return nil, refuseSubmodule(found)
		}
	}
	return slices.Compact(nodes), nil
}

func refuseSubmodule(found node) error {
	return fmt.Errorf("%w: %s is a git submodule; commit its files, or make it a source of its own", sdk.ErrUnsupported, found.path)
}

func (o *objects) find(revision, name string) (node, error) {
	root, err := o.root(revision)
	found := node{".", filemode.Dir, root}
	if name = path.Clean(name); err != nil || name == "." {
		return found, err
	}
	for segment := range strings.SplitSeq(name, "/") {
		if found.mode == filemode.Submodule {
			return node{}, refuseSubmodule(found)
		}
		var entries []object.TreeEntry
		if found.mode == filemode.Dir {
			if entries, err = o.tree(found.hash); err != nil {
				return node{}, err
			}
		}
		i := slices.IndexFunc(entries, func(entry object.TreeEntry) bool { return entry.Name == segment })
		if i < 0 {
			return node{}, fmt.Errorf("%s: %w", name, sdk.ErrNotFound)
		}
		found = node{path.Join(found.path, segment), entries[i].Mode, entries[i].Hash}
	}
	return found, nil
}

func (o *objects) appendBelow(nodes []node, parent node) ([]node, error) {
	if parent.mode != filemode.Dir {
		return nodes, nil
	}
	entries, err := o.tree(parent.hash)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		found := node{path.Join(parent.path, entry.Name), entry.Mode, entry.Hash}
		if nodes, err = o.appendBelow(append(nodes, found), found); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// entry shows a submodule as a folder, which cannot be looked into.
func (o *objects) entry(found node) (sdk.Entry, error) {
	entry := sdk.Entry{Path: found.path, Digest: found.hash.String()}
	switch found.mode {
	case filemode.Dir, filemode.Submodule:
		entry.Kind = sdk.EntryDir
	case filemode.Executable:
		entry.Digest += "+x"
	case filemode.Symlink:
		_, target, err := o.content(found.hash)
		entry.Kind, entry.Target, entry.Digest = sdk.EntryLink, string(target), entry.Digest+"+link"
		return entry, err
	}
	return entry, nil
}
