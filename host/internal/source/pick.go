package source

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terrace-iac/terrace/sdk"
)

// Picker gathers the files that patterns name, and what their links lead to.
type Picker struct {
	source   *Source
	revision string
	skip     func(path string) (bool, error)
	// found maps paths to digests.
	found map[string]string
	// followed holds the links that were.
	followed map[string]bool
}

// Picker starts with no files. It never takes one that skip names.
func (s *Source) Picker(revision string, skip func(path string) (bool, error)) *Picker {
	return &Picker{source: s, revision: revision, skip: skip, found: map[string]string{}, followed: map[string]bool{}}
}

// AddPath takes a file, or a folder with all in it. It returns sdk.ErrNotFound if there is none.
func (p *Picker) AddPath(ctx context.Context, name string) error {
	_, err := p.add(ctx, name, "**")
	return err
}

// AddPattern takes what a doublestar pattern matches, and all in a folder that it matches.
func (p *Picker) AddPattern(ctx context.Context, pattern string) (matched bool, err error) {
	base, rest := doublestar.SplitPattern(pattern)
	if !strings.ContainsAny(rest, `*?[{\`) {
		base, rest = path.Join(base, rest), "**"
	}
	matched, err = p.add(ctx, base, rest)
	return matched, unlessNotFound(err)
}

func (p *Picker) add(ctx context.Context, base, pattern string) (matched bool, err error) {
	top, links, err := p.source.follow(ctx, p.revision, base)
	if err != nil {
		return false, err
	}
	for _, link := range links {
		p.found[link.Path] = link.Digest
	}
	if top.Kind != sdk.EntryDir {
		return true, p.take(ctx, top)
	}
	entries, err := p.source.list(ctx, p.revision, top)
	for _, entry := range entries {
		name := strings.TrimPrefix(entry.Path, top.Path+"/")
		if err == nil && entry.Kind != sdk.EntryDir && (doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)) {
			matched, err = true, p.take(ctx, entry)
		}
	}
	return matched, err
}

func (p *Picker) take(ctx context.Context, entry sdk.Entry) error {
	skipped, err := p.skip(entry.Path)
	if err != nil {
		return err
	}
	if skipped {
		return nil
	}
	p.source.entries.Set(place{p.revision, entry.Path}, statResult{entry: entry})
	p.found[entry.Path] = entry.Digest
	if entry.Kind != sdk.EntryLink || p.followed[entry.Path] {
		return nil
	}
	p.followed[entry.Path] = true
	return unlessNotFound(p.AddPath(ctx, entry.Path))
}

// Has says whether the file that a path leads to was taken.
func (p *Picker) Has(ctx context.Context, name string) (bool, error) {
	file, _, err := p.source.follow(ctx, p.revision, name)
	return err == nil && p.found[file.Path] != "", unlessNotFound(err)
}

// Paths lists the files so far, sorted.
func (p *Picker) Paths() []string { return slices.Sorted(maps.Keys(p.found)) }

// Tree returns the files so far.
func (p *Picker) Tree() Tree { return newTree(p.Paths(), p.found) }
