package stack

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// ReleaseChanges is what one release would bring.
type ReleaseChanges struct {
	Version string                `json:"version"`
	Sources []event.SourceVersion `json:"sources"`
	// Modules are those whose files change.
	Modules []ChangedModule `json:"modules"`
	// Steps would be planned. MaybeSteps are planned if outputs that they read change.
	Steps      []string `json:"steps"`
	MaybeSteps []string `json:"maybe_steps"`
	// NewProviders are the steps whose provider files change.
	NewProviders []string `json:"-"`
}

// ChangedModule is a module whose files differ from those of its version before.
type ChangedModule struct {
	Step string `json:"step"`
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Compare says what each release changes, from the one before it.
func (s *Stack) Compare(ctx context.Context, from release.Release, ahead []release.Release, selected func(*config.Step) bool) ([]ReleaseChanges, error) {
	previous, err := s.At(ctx, from)
	if err != nil {
		return nil, err
	}
	releases := []ReleaseChanges{}
	for i, next := range ahead {
		all, err := s.At(ctx, next)
		if err != nil {
			return nil, err
		}
		compared, err := compare(ctx, previous, all, selected, i == 0)
		if err != nil {
			return nil, err
		}
		releases, previous = append(releases, compared), all
	}
	return releases, nil
}

func compare(ctx context.Context, previous, next *StepsAtRelease, selected func(*config.Step) bool, first bool) (ReleaseChanges, error) {
	r := ReleaseChanges{Version: event.Label(next.Sources), Sources: next.Sources, Modules: []ChangedModule{}, Steps: []string{}, MaybeSteps: []string{}}
	for _, step := range next.Steps {
		if !selected(step.Config) {
			continue
		}
		before := previous.Step(step.Name)
		changed, err := changedModules(ctx, before, step)
		if err != nil {
			return r, err
		}
		r.Modules = append(r.Modules, changed...)
		if !step.SameProviders(before) {
			r.NewProviders = append(r.NewProviders, step.Name)
		}
		switch {
		case first || len(changed) > 0 || step.HasExternal() || !step.SameProviders(before):
			r.Steps = append(r.Steps, step.Name)
		case slices.ContainsFunc(step.Reads, func(read string) bool { return slices.Contains(r.Steps, read) || slices.Contains(r.MaybeSteps, read) }):
			r.MaybeSteps = append(r.MaybeSteps, step.Name)
		}
	}
	return r, nil
}

func changedModules(ctx context.Context, before, after *Step) ([]ChangedModule, error) {
	var changed []ChangedModule
	for i, module := range after.Modules {
		old := before.Modules[i]
		if old.Pin == module.Pin {
			continue
		}
		was, err := before.Fetch(ctx, old)
		if err != nil {
			return nil, err
		}
		is, err := after.Fetch(ctx, module)
		if err != nil {
			return nil, err
		}
		if was.Tree.Digest != is.Tree.Digest {
			changed = append(changed, ChangedModule{Step: after.Name, Name: module.Name, From: old.Pin.Version, To: module.Pin.Version})
		}
	}
	return changed, nil
}
