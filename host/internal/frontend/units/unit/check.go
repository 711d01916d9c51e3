package unit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
)

const ownState = "give each its own backend config or workspace"

// Check finds what is wrong with the named units, as far as that shows before any of them runs.
func (s *Set) Check(ctx context.Context, names []string) (diags diag.List) {
	folders, failures := make([]*folder, len(s.Units)), make([]error, len(s.Units))
	var group sync.WaitGroup
	for i, u := range s.Units {
		// Another unit's source is not fetched just to learn where its state is.
		if named := slices.Contains(names, u.Name); named || inWorktree(u.Source) {
			group.Go(func() {
				folders[i], failures[i] = s.folder(ctx, u)
				if !named {
					failures[i] = nil
				}
			})
		}
	}
	group.Wait()
	for i, u := range s.Units {
		diags.Include(u.Pos, failures[i])
		if f := folders[i]; f != nil && slices.Contains(names, u.Name) {
			for _, warning := range f.revision.Warnings {
				diags.Warn(u.Source.Pos, warning, "")
			}
			diags = slices.Concat(diags, s.checkEmptiedFiles(ctx, f), s.checkSiblings(f, folders, names), s.checkOtherEnvironments(ctx, f))
		}
	}
	return diags
}

// CheckSecrets reads what the named units would be lent.
func (s *Set) CheckSecrets(ctx context.Context, names []string) (diags diag.List) {
	for _, name := range names {
		_, err := executor.ReadSecrets(ctx, s.env, s.settings(s.Unit(name)))
		diags.Include(s.Unit(name).Pos, err)
	}
	return diags
}

// checkSiblings refuses a state that another unit has, or that one which left would tear down.
func (s *Set) checkSiblings(f *folder, folders []*folder, named []string) (diags diag.List) {
	if f.state.hash == "" {
		return nil
	}
	read := map[string]bool{}
	for _, other := range folders {
		if other == nil {
			continue
		}
		name := other.unit.Name
		read[name] = true
		if other.state == f.state && (name < f.unit.Name || !slices.Contains(named, name)) {
			diags.Add(f.unit.Pos, fmt.Sprintf("units %s and %s would share one state", name, f.unit.Name), ownState)
		}
	}
	for _, name := range s.records.Names() {
		recorded := s.records.Step(name).Unit
		switch {
		case read[name] || recorded == nil || recorded.State != f.state.hash || recorded.Retained && s.Unit(name) == nil:
		case s.Unit(name) != nil:
			diags.Add(f.unit.Pos, fmt.Sprintf("units %s and %s would share one state", name, f.unit.Name), ownState)
		default:
			diags.Add(f.unit.Pos, fmt.Sprintf("unit %s has the state of %s, which has left the environment", f.unit.Name, name),
				fmt.Sprintf("if that is its old name, drop the record with `terrace unit forget %s -e %s`; else %s", name, s.Name, ownState))
		}
	}
	return diags
}

// checkOtherEnvironments looks at the folders that it can read without opening those environments.
func (s *Set) checkOtherEnvironments(ctx context.Context, f *folder) (diags diag.List) {
	for _, other := range s.environments.project.Environments {
		for _, u := range other.Units {
			if other == s.Environment || !f.state.global {
				continue
			}
			outline := f.outline
			if mine := f.unit.Source; u.Source.URL != mine.URL || u.Source.Path.Value != mine.Path.Value {
				outline = s.outlineOnDisk(ctx, u)
			}
			if s.addressIn(u, outline) == f.state {
				diags.Add(cmp.Or(f.unit.Source.Path.Pos, f.unit.Pos), fmt.Sprintf("%s/%s and %s/%s would share one state", s.Name, f.unit.Name, other.Name, u.Name),
					`put "{{ environment.name }}" in the backend config or the workspace`)
			}
		}
	}
	return diags
}

// addressIn is zero for a unit whose own environment will refuse it.
func (s *Set) addressIn(u *project.Unit, outline hclfile.Module) stateAddress {
	config, err := s.backendConfig(u, outline)
	if err != nil {
		return stateAddress{}
	}
	return addressOf(u, outline, config)
}

// outlineOnDisk is empty for a source that would have to be fetched.
func (s *Set) outlineOnDisk(ctx context.Context, u *project.Unit) hclfile.Module {
	var code map[string][]byte
	if inWorktree(u.Source) {
		if worktree, err := s.origin(ctx, u.Source); err == nil {
			code, _ = worktree.ReadTop(ctx, "", u.Source.Path.Value, hclfile.IsLoaded) // Its own environment reports a failure.
		}
	}
	return hclfile.ScanFiles("", code, false)
}
