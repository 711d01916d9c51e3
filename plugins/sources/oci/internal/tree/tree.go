// Package tree reads the files of an artifact's layer. No name in a layer ever
// becomes a path on disk.
package tree

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/plugins/internal/sourcetar"
	"github.com/terrace-iac/terrace/sdk"
)

// mode is git's mode of an entry.
type mode int

const (
	modeDir        mode = 0o40000
	modeFile       mode = 0o100644
	modeExecutable mode = 0o100755
	modeLink       mode = 0o120000
)

type node struct {
	path         string
	mode         mode
	id           objectID
	offset, size int64
	target       string
	children     map[string]*node
}

func (n *node) isFile() bool { return n.mode == modeFile || n.mode == modeExecutable }

func (n *node) entry() sdk.Entry {
	entry := sdk.Entry{Path: n.path, Digest: hex.EncodeToString(n.id[:]), Target: n.target}
	switch n.mode {
	case modeDir:
		entry.Kind = sdk.EntryDir
	case modeExecutable:
		entry.Digest += "+x"
	case modeLink:
		entry.Kind, entry.Digest = sdk.EntryLink, entry.Digest+"+link"
	}
	return entry
}

// seal gives a folder, and those below it, the IDs of git's trees.
func (n *node) seal() {
	byKey := make(map[string]*node, len(n.children))
	for name, child := range n.children {
		if child.mode == modeDir {
			child.seal()
			name += "/" // This is how git sorts folders.
		}
		byKey[name] = child
	}
	var listing bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		child := byKey[key]
		fmt.Fprintf(&listing, "%o %s\x00%s", child.mode, path.Base(child.path), child.id[:])
	}
	n.id = objectIDOf("tree", listing.Bytes())
}

func (n *node) appendBelow(nodes []*node) []*node {
	for _, child := range n.children {
		nodes = child.appendBelow(append(nodes, child))
	}
	return nodes
}

func sorted(nodes []*node) []*node {
	slices.SortFunc(nodes, func(a, b *node) int { return strings.Compare(a.path, b.path) })
	return slices.Compact(nodes)
}

// Tree is an unpacked layer. Its methods are those of [sdk.Repository], for one revision.
type Tree struct {
	root    *node
	content io.ReaderAt
}

func (t *Tree) find(name string) (*node, error) {
	found := t.root
	name = path.Clean(name)
	if name == "." {
		return found, nil
	}
	for segment := range strings.SplitSeq(name, "/") {
		found = found.children[segment]
		if found == nil {
			return nil, fmt.Errorf("%s: %w", name, sdk.ErrNotFound)
		}
	}
	return found, nil
}

func (t *Tree) Stat(name string) (sdk.Entry, error) {
	found, err := t.find(name)
	if err != nil {
		return sdk.Entry{}, err
	}
	return found.entry(), nil
}

func (t *Tree) List(dir string) ([]sdk.Entry, error) {
	top, err := t.find(dir)
	if err != nil || top.mode != modeDir {
		return nil, fmt.Errorf("folder %s: %w", dir, sdk.ErrNotFound)
	}
	var entries []sdk.Entry
	for _, found := range sorted(top.appendBelow(nil)) {
		entries = append(entries, found.entry())
	}
	return entries, nil
}

func (t *Tree) ReadFile(name string) ([]byte, error) {
	found, err := t.find(name)
	if err != nil || !found.isFile() {
		return nil, fmt.Errorf("file %s: %w", name, sdk.ErrNotFound)
	}
	content := make([]byte, found.size)
	_, err = t.content.ReadAt(content, found.offset)
	return content, err
}

func (t *Tree) Archive(ctx context.Context, paths []string, w io.Writer) error {
	var nodes []*node
	for _, name := range paths {
		top, err := t.find(name)
		if err != nil {
			return err
		}
		if top != t.root {
			nodes = append(nodes, top)
		}
		nodes = top.appendBelow(nodes)
	}
	archive := tar.NewWriter(w)
	for _, found := range sorted(nodes) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := archive.WriteHeader(found.header()); err != nil {
			return err
		}
		if _, err := io.Copy(archive, io.NewSectionReader(t.content, found.offset, found.size)); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (n *node) header() *tar.Header {
	switch n.mode {
	case modeDir:
		return sourcetar.Dir(n.path)
	case modeLink:
		return sourcetar.Link(n.path, n.target)
	}
	return sourcetar.File(n.path, n.size, n.mode == modeExecutable)
}
