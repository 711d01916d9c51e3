// Package source reads module sources through their plugins, and remembers
// what it read.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/sdk"
)

// Source is one repository or folder. It is safe for concurrent use.
type Source struct {
	entry *config.Source
	repo  sdk.Repository

	tags      memo.Map[struct{}, []string]
	revisions memo.Map[string, sdk.Revision]
	entries   memo.Map[place, statResult]
	locations memo.Map[place, sdk.Location]
	// These are keyed by digest, so most releases cost no reading.
	listings memo.Map[place, []sdk.Entry]
	contents memo.Map[string, []byte]
	reaches  memo.Map[place, []reach]
	sums     memo.Map[string, string]

	mu       sync.Mutex
	warnings []string
	// asked holds, by revision, the paths that were looked for.
	asked map[string]map[string]bool
}

// statResult has one of its fields set.
type statResult struct {
	entry   sdk.Entry
	missing error
}

// place is a path at a revision or a ref, or with a digest.
type place struct{ id, path string }

// New wraps a repository. The entry has its tags resolved.
func New(entry *config.Source, repo sdk.Repository) *Source {
	return &Source{entry: entry, repo: repo, asked: map[string]map[string]bool{}}
}

// Config returns the source's entry in the config.
func (s *Source) Config() *config.Source { return s.entry }

// Tags lists the source's tags.
func (s *Source) Tags(ctx context.Context) ([]string, error) {
	tags, err := s.tags.Get(struct{}{}, func() ([]string, error) { return s.repo.Versions(ctx) })
	return slices.Clone(tags), s.failure(err)
}

// HasRef says whether a tag, branch or commit exists.
func (s *Source) HasRef(ctx context.Context, ref string) (bool, error) {
	_, err := s.Revision(ctx, ref)
	return err == nil, unlessNotFound(err)
}

// HasDir says whether a folder exists at a ref.
func (s *Source) HasDir(ctx context.Context, ref, dir string) (bool, error) {
	revision, err := s.Revision(ctx, ref)
	if err != nil {
		return false, err
	}
	entry, _, err := s.follow(ctx, revision, dir)
	return err == nil && entry.Kind == sdk.EntryDir, unlessNotFound(err)
}

// Modules lists the folders that look like modules, sorted.
func (s *Source) Modules(ctx context.Context, ref string) ([]string, error) {
	const deepest = 2
	revision, err := s.Revision(ctx, ref)
	if err != nil {
		return nil, err
	}
	entries, err := s.repo.List(ctx, revision, "modules")
	var dirs []string
	for _, entry := range entries {
		dir := path.Dir(entry.Path)
		if defines := hclfile.IsNative(entry.Path) || path.Base(entry.Path) == "Chart.yaml"; defines && strings.Count(dir, "/") <= deepest {
			dirs = append(dirs, dir)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(dirs))), s.failure(unlessNotFound(err))
}

// Locate returns the addresses of a folder at a ref.
func (s *Source) Locate(ctx context.Context, ref, dir string) (sdk.Location, error) {
	location, err := s.locations.Get(place{ref, dir}, func() (sdk.Location, error) { return s.repo.Locate(ctx, ref, dir) })
	return location, s.failure(err)
}

// ReadFile reads a file through any links. It returns sdk.ErrNotFound if there is none.
func (s *Source) ReadFile(ctx context.Context, revision, file string) ([]byte, error) {
	entry, _, err := s.follow(ctx, revision, file)
	if err != nil {
		return nil, err
	}
	return s.read(ctx, revision, entry)
}

// ReadTop reads the wanted files at the top of a folder, by name.
func (s *Source) ReadTop(ctx context.Context, revision, dir string, wanted func(name string) bool) (map[string][]byte, error) {
	folder, _, err := s.follow(ctx, revision, dir)
	if err != nil {
		return nil, err
	}
	entries, err := s.list(ctx, revision, folder)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		name := path.Base(entry.Path)
		if path.Dir(entry.Path) != folder.Path || entry.Kind == sdk.EntryDir || !wanted(name) {
			continue
		}
		if entry.Kind == sdk.EntryLink {
			files[name], err = s.ReadFile(ctx, revision, entry.Path)
		} else {
			files[name], err = s.read(ctx, revision, entry)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Path, err)
		}
	}
	return files, nil
}

// Archive writes a tree as a tar.
func (s *Source) Archive(ctx context.Context, revision string, tree Tree, w io.Writer) error {
	if err := s.repo.Archive(ctx, revision, tree.paths, w); err != nil || !s.entry.Local() {
		return s.failure(err)
	}
	// A folder has no revisions, so what was packed may not be what the digest covers.
	for _, name := range tree.paths {
		first, _ := s.stat(ctx, revision, name)
		if now, err := s.repo.Stat(ctx, revision, name); err != nil || now.Digest != first.Digest {
			return s.failure(fmt.Errorf("%s changed while terrace was running; run the command again", name))
		}
	}
	return nil
}

func (s *Source) stat(ctx context.Context, revision, name string) (sdk.Entry, error) {
	s.noteAsked(revision, name)
	found, err := s.entries.Get(place{revision, name}, func() (statResult, error) {
		entry, err := s.repo.Stat(ctx, revision, name)
		if errors.Is(err, sdk.ErrNotFound) {
			return statResult{missing: err}, nil
		}
		return statResult{entry: entry}, err
	})
	found.entry.Path = cmp.Or(found.entry.Path, name)
	return found.entry, s.failure(cmp.Or(err, found.missing))
}

func (s *Source) list(ctx context.Context, revision string, dir sdk.Entry) ([]sdk.Entry, error) {
	return s.listings.Get(place{dir.Digest, dir.Path}, func() ([]sdk.Entry, error) {
		entries, err := s.repo.List(ctx, revision, dir.Path)
		return entries, s.failure(err)
	})
}

func (s *Source) read(ctx context.Context, revision string, file sdk.Entry) ([]byte, error) {
	return s.contents.Get(file.Digest, func() ([]byte, error) {
		content, err := s.repo.ReadFile(ctx, revision, file.Path)
		return content, s.failure(err)
	})
}

func (s *Source) failure(err error) error {
	if err == nil || strings.Contains(err.Error(), s.entry.URL.Value) {
		return err
	}
	return fmt.Errorf("source %s: %w", s.entry.URL.Value, err)
}

func unlessNotFound(err error) error {
	if errors.Is(err, sdk.ErrNotFound) {
		return nil
	}
	return err
}
