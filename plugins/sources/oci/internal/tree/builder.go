package tree

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/plugins/internal/ignore"
	"github.com/terrace-iac/terrace/plugins/internal/sourcetar"
	"github.com/terrace-iac/terrace/plugins/internal/spool"
)

const maxPathBytes = 4096

// member is an entry of an archive, as written there.
type member struct {
	name    string
	mode    fs.FileMode
	size    int64
	content io.Reader
	target  string
	// hardLink makes the member a copy of the earlier file that target names.
	hardLink bool
}

type builder struct {
	store   *Store
	ignored ignore.Rules
	root    *node
	// files has ignored ones too, which a hard link may name.
	files            map[string]node
	bytes            int64
	members, folders int
}

func newFolder(name string) *node {
	return &node{path: name, mode: modeDir, children: map[string]*node{}}
}

func (b *builder) add(ctx context.Context, m member) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := b.checkLimits(m); err != nil {
		return err
	}
	if m.mode.IsDir() {
		return nil
	}
	leaf, err := b.leaf(ctx, m)
	if err != nil {
		return err
	}
	leaf.path = path.Clean(m.name)
	if leaf.isFile() {
		b.files[leaf.path] = leaf
	}
	if b.isIgnored(leaf.path) {
		return nil
	}
	if !leaf.isFile() && leaf.mode != modeLink {
		return fmt.Errorf("%q is no file, folder or link; leave it out of the artifact", m.name)
	}
	return b.place(&leaf)
}

// checkLimits comes before any content is read. What is ignored counts too, because it is read.
func (b *builder) checkLimits(m member) error {
	b.members++
	switch {
	case len(m.name) > maxPathBytes || len(m.target) > maxPathBytes:
		return fmt.Errorf("%.80q has a path or a target past the limit of %d bytes; shorten it", m.name, maxPathBytes)
	case path.IsAbs(m.name) || slices.Contains(strings.Split(m.name, "/"), "..") || strings.ContainsRune(m.name, 0):
		return fmt.Errorf("the path %q leaves the artifact's tree; pack it from inside its folder", m.name)
	case m.size > sourcetar.MaxBytes-b.bytes:
		return fmt.Errorf("%q takes the artifact past the limit of %d GiB unpacked; leave large files out of it", m.name, sourcetar.MaxBytes>>30)
	case max(b.members, b.folders) > sourcetar.MaxEntries:
		return fmt.Errorf("%q takes the artifact past the limit of %d files; leave generated folders out of it", m.name, sourcetar.MaxEntries)
	}
	b.bytes += m.size
	return nil
}

// leaf gives no mode to a device or a pipe.
func (b *builder) leaf(ctx context.Context, m member) (node, error) {
	switch {
	case m.hardLink:
		original, found := b.files[path.Clean(m.target)]
		if !found {
			return node{}, fmt.Errorf("the hard link %q -> %q names no earlier file of the artifact; replace it with a copy", m.name, m.target)
		}
		return original, b.checkLimits(member{name: m.name, size: original.size})
	case m.mode.Type() == fs.ModeSymlink:
		return node{mode: modeLink, target: m.target, id: objectIDOf("blob", []byte(m.target))}, nil
	case !m.mode.IsRegular():
		return node{}, nil
	}
	id, offset, err := b.store.add(spool.Beating(ctx, m.content), m.size)
	if err != nil {
		return node{}, unreadable(m.name, err)
	}
	file := node{mode: modeFile, id: id, offset: offset, size: m.size}
	if m.mode&0o100 != 0 {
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
			parent.children[segment] = newFolder(dir[:end-1])
			b.folders++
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
