package tree

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/internal/archive"
	"github.com/terrace-iac/terrace/plugins/internal/ignore"
	"github.com/terrace-iac/terrace/plugins/internal/spool"
)

type builder struct {
	store   *Store
	ignored ignore.Rules
	root    *node
	// files has ignored ones too, which a hard link may name.
	files map[string]node
	// members counts what is ignored too, because it is read. folders counts those that paths imply.
	members, folders *archive.Budget
}

func newFolder(name string) *node {
	return &node{path: name, mode: modeDir, children: map[string]*node{}}
}

func (b *builder) add(ctx context.Context, m *tar.Header, content io.Reader) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := checkPaths(m); err != nil {
		return err
	}
	if m.Typeflag == tar.TypeDir || m.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	leaf, err := b.leaf(ctx, m, content)
	if err != nil {
		return err
	}
	leaf.path = path.Clean(m.Name)
	if leaf.isFile() {
		b.files[leaf.path] = leaf
	}
	if b.isIgnored(leaf.path) {
		return nil
	}
	if !leaf.isFile() && leaf.mode != modeLink {
		return fmt.Errorf("%q is no file, folder or link; leave it out of the artifact", m.Name)
	}
	return b.place(&leaf)
}

// checkPaths is laxer than [archive.CheckPath], since people pack paths such as ./a.
func checkPaths(m *tar.Header) error {
	switch {
	case len(m.Name) > archive.MaxPathBytes || len(m.Linkname) > archive.MaxPathBytes:
		return fmt.Errorf("%.80q has a path or a target past the limit of %d bytes; shorten it", m.Name, archive.MaxPathBytes)
	case path.IsAbs(m.Name) || slices.Contains(strings.Split(m.Name, "/"), "..") || strings.ContainsRune(m.Name, 0):
		return fmt.Errorf("the path %q leaves the artifact's tree; pack it from inside its folder", m.Name)
	}
	return nil
}

// leaf gives no mode to a device or a pipe.
func (b *builder) leaf(ctx context.Context, m *tar.Header, content io.Reader) (node, error) {
	switch m.Typeflag {
	case tar.TypeLink:
		original, found := b.files[path.Clean(m.Linkname)]
		if !found {
			return node{}, fmt.Errorf("the hard link %q -> %q names no earlier file of the artifact; replace it with a copy", m.Name, m.Linkname)
		}
		return original, b.members.Spend(m.Name, original.size)
	case tar.TypeSymlink:
		return node{mode: modeLink, target: m.Linkname, id: objectIDOf("blob", []byte(m.Linkname))}, nil
	case tar.TypeReg, tar.TypeGNUSparse:
		return b.file(ctx, m, content)
	}
	return node{}, nil
}

func (b *builder) file(ctx context.Context, m *tar.Header, content io.Reader) (node, error) {
	id, offset, err := b.store.add(spool.Beating(ctx, content), m.Size)
	if err != nil {
		return node{}, archive.Unreadable(m.Name, err)
	}
	file := node{mode: modeFile, id: id, offset: offset, size: m.Size}
	if archive.Executable(m) {
		file.mode = modeExecutable
	}
	return file, nil
}

// isIgnored asks about each folder first: as in git, nothing comes back from an ignored one.
func (b *builder) isIgnored(name string) bool {
	for end := range len(name) {
		if name[end] == '/' && b.ignored.Match(name[:end], true) {
			return true
		}
	}
	return b.ignored.Match(name, false)
}

// place lets a later file of the same name win, as tar does.
func (b *builder) place(leaf *node) error {
	dir, name := path.Split(leaf.path)
	parent, end := b.root, 0
	for segment := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		end += len(segment) + 1
		if parent.children[segment] == nil {
			if err := b.folders.Spend(leaf.path, 0); err != nil {
				return err
			}
			parent.children[segment] = newFolder(dir[:end-1])
		}
		parent = parent.children[segment]
		if parent.mode != modeDir {
			return fmt.Errorf("%q lies below %q, which is no folder; pack the artifact again", leaf.path, parent.path)
		}
	}
	if earlier := parent.children[name]; name == "." || earlier != nil && earlier.mode == modeDir {
		return fmt.Errorf("%q is both a folder and a file or link; pack the artifact again", leaf.path)
	}
	parent.children[name] = leaf
	return nil
}

func (b *builder) finish() (*Tree, error) {
	for _, found := range sorted(b.root.appendBelow(nil)) {
		if found.mode == modeLink && b.leadsOutside(found.path) {
			return nil, fmt.Errorf("the link %q -> %q leaves the artifact's tree; point it at a path inside, or replace it with a copy", found.path, found.target)
		}
	}
	b.root.seal()
	return &Tree{root: b.root, content: b.store.file}, nil
}

// leadsOutside walks a path as the system would, since links that each look
// harmless can lead outside together. A loop leads nowhere.
func (b *builder) leadsOutside(name string) bool {
	const longestChain = 40
	way, ahead, links := []*node{b.root}, strings.Split(name, "/"), 0
	for len(ahead) > 0 && links <= longestChain {
		segment := ahead[0]
		ahead = ahead[1:]
		switch next := way[len(way)-1].children[segment]; {
		case segment == "" || segment == ".":
		case segment == "..":
			way = way[:len(way)-1]
			if len(way) == 0 {
				return true
			}
		case next == nil:
			way = append(way, &node{})
		case next.mode != modeLink:
			way = append(way, next)
		case path.IsAbs(next.target):
			return true
		default:
			ahead, links = append(strings.Split(next.target, "/"), ahead...), links+1
		}
	}
	return false
}
