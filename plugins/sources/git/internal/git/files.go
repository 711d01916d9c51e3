package git

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/terrace-iac/terrace/plugins/internal/sourcetar"
	"github.com/terrace-iac/terrace/sdk"
)

func (r *repository) Stat(ctx context.Context, revision, name string) (sdk.Entry, error) {
	found, err := r.find(ctx, revision, name)
	if err != nil {
		return sdk.Entry{}, err
	}
	return r.entry(ctx, found)
}

func (r *repository) List(ctx context.Context, revision, dir string) ([]sdk.Entry, error) {
	top, err := r.find(ctx, revision, dir)
	switch {
	case err != nil:
		return nil, err
	case r.isClosed(top):
		return nil, refuseSubmodule(top)
	case !top.isDir():
		return nil, fmt.Errorf("folder %s: %w", dir, sdk.ErrNotFound)
	}
	nodes, err := r.appendBelow(ctx, nil, top)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(nodes, byPath)
	entries := make([]sdk.Entry, len(nodes))
	for i, found := range nodes {
		if entries[i], err = r.entry(ctx, found); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (r *repository) ReadFile(ctx context.Context, revision, name string) ([]byte, error) {
	found, err := r.find(ctx, revision, name)
	if err != nil {
		return nil, err
	}
	if !found.mode.IsFile() || found.mode == filemode.Symlink {
		return nil, fmt.Errorf("file %s: %w", name, sdk.ErrNotFound)
	}
	return found.content(ctx)
}

// Archive takes the lock for each file, so that a slow reader holds up no other call.
func (r *repository) Archive(ctx context.Context, revision string, paths []string, w io.Writer) error {
	nodes, err := r.archived(ctx, revision, paths)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	for _, found := range nodes {
		var content []byte
		if !found.isDir() {
			if content, err = found.uncheckedContent(ctx); err != nil {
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
	switch {
	case found.isDir():
		return archive.WriteHeader(sourcetar.Dir(found.path))
	case found.mode == filemode.Symlink:
		return archive.WriteHeader(sourcetar.Link(found.path, string(content)))
	}
	if err := archive.WriteHeader(sourcetar.File(found.path, int64(len(content)), found.mode == filemode.Executable)); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// archived lists the paths and all below them, sorted and once each.
func (r *repository) archived(ctx context.Context, revision string, paths []string) ([]node, error) {
	var nodes []node
	for _, name := range paths {
		top, err := r.find(ctx, revision, name)
		if err != nil {
			return nil, err
		}
		if top.path != "." {
			nodes = append(nodes, top)
		}
		if nodes, err = r.appendBelow(ctx, nodes, top); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(nodes, byPath)
	if i := slices.IndexFunc(nodes, r.isClosed); i >= 0 {
		return nil, refuseSubmodule(nodes[i])
	}
	nodes = slices.Compact(nodes)
	return nodes, checkSize(ctx, nodes...)
}
