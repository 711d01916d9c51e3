package pipelines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Selection is what a person asks for beside the changed units.
type Selection struct {
	// All adds every other unit, and Dependents those that depend on one of the run.
	All, Dependents bool
	// Filters, if any, keep only the units that one of them matches.
	Filters []string
}

// Filtered says whether the run may leave out changed units.
func (p *Project) Filtered() bool { return len(p.request.Selection.Filters) > 0 }

// Compare finds the work between earlier commits, from the oldest, and head. "" stands for an empty repository.
func (p *Project) Compare(ctx context.Context, access Access, bases ...string) (*Changes, error) {
	if err := p.discoverAll(ctx, access, bases); err != nil {
		return nil, err
	}
	c := &comparison{clone: p.clone, head: p.head, changes: map[string]*Change{}, warnings: append([]string{}, p.head.config.Warnings...)}
	for _, base := range p.bases {
		if base.ungenerated != nil && p.Apply && !p.request.Selection.All {
			return nil, fmt.Errorf("%w\nSo terrace cannot tell which units are deleted. Run again or, to go on without destroying them, run with --all", base.ungenerated)
		}
		if base.ungenerated != nil {
			c.warnings = append(c.warnings, fmt.Sprintf("no unit that only this stack had is destroyed: %v", base.ungenerated))
		}
		if err := c.add(ctx, base); err != nil {
			return nil, err
		}
	}
	if err := c.checkDependencies(); err != nil {
		return nil, err
	}
	for _, name := range p.Pending {
		if p.head.units[name] != nil && c.changes[name] == nil && p.head.exclusion(name, "apply") == "" {
			c.note(p.head, name, Changed, Reason{SkippedEarlier, p.head.fileOf(name)})
		}
	}
	if err := c.choose(p.request.Selection); err != nil {
		return nil, err
	}
	ordered, err := c.order(p.bases)
	if err != nil {
		return nil, err
	}
	jobs := jobsOf(ordered, p.head.config.Repository)
	return &Changes{Base: bases[0], Head: p.head.commit, Units: ordered, Jobs: jobs, Warnings: c.warnings, filtered: p.Filtered()}, nil
}

// discoverAll fails at a head that Terragrunt cannot read. An earlier commit may be broken, or no fix could be merged.
func (p *Project) discoverAll(ctx context.Context, access Access, commits []string) error {
	for i, commit := range commits {
		if commit == p.head.commit || slices.Index(commits, commit) < i {
			continue
		}
		base, err := p.earlier(ctx, commit, fmt.Sprint("base", i+1))
		if err != nil {
			return err
		}
		p.bases = append(p.bases, base)
	}
	var group errgroup.Group
	group.SetLimit(2)
	for _, t := range append([]*tree{p.head}, p.bases...) {
		group.Go(func() error { return p.discover(ctx, t, access) })
	}
	return cmp.Or(group.Wait(), p.head.ungenerated, p.head.unreadable)
}

func (c *comparison) choose(selection Selection) error {
	for _, name := range c.head.names() {
		if selection.All && c.changes[name] == nil {
			c.note(c.head, name, Changed, Reason{AllUnits, c.head.fileOf(name)})
		}
	}
	if err := c.filter(selection.Filters); err != nil {
		return err
	}
	if !selection.Dependents {
		return nil
	}
	units, err := c.head.graph()
	if err != nil {
		return err
	}
	for _, name := range units.Order {
		for _, dependency := range c.head.units[name].Dependencies {
			if c.changes[name] == nil && c.changes[dependency] != nil {
				c.note(c.head, name, Changed, Reason{DependencyRuns, c.head.fileOf(dependency)})
			}
		}
	}
	return nil
}

func (c *comparison) filter(patterns []string) error {
	if len(patterns) == 0 {
		return nil
	}
	var errs []error
	known := slices.Concat(c.head.names(), slices.Collect(maps.Keys(c.changes)))
	for _, pattern := range patterns {
		if !doublestar.ValidatePattern(pattern) || !slices.ContainsFunc(known, environment{patterns: []string{pattern}}.matches) {
			errs = append(errs, diag.Errorf(diag.Pos{}, "give a unit's path or a glob, such as prod/*, from the folder that holds .gruntwork", "--filter %s matches no unit", pattern))
		}
	}
	matches := environment{patterns: patterns}.matches
	for _, name := range slices.Sorted(maps.Keys(c.changes)) {
		change := c.changes[name]
		if matches(name) {
			continue
		}
		delete(c.changes, name)
		for _, dependency := range change.tree.units[name].Dependencies {
			if other := c.changes[dependency]; other != nil && other.Kind == Deleted && matches(dependency) {
				errs = append(errs, diag.Errorf(diag.Pos{}, "filter for both", "%s would be destroyed before %s, which depends on it", dependency, name))
			}
		}
	}
	return errors.Join(errs...)
}
