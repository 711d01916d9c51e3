package inspect

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Preview is the releases that an update would walk.
type Preview struct {
	Format   int              `json:"format"`
	Releases []PreviewRelease `json:"releases"`
	// Notes name holds and ceilings for people; `terrace status` has the same as data.
	Notes []string `json:"-"`
}

// PreviewRelease is what one release would bring.
type PreviewRelease struct {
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

// PreviewOf compares the releases ahead by their tree digests.
func PreviewOf(ctx context.Context, env *environment.Environment, steps []string, to string) (*Preview, error) {
	if err := environment.CheckSteps(steps, env.StepNames()); err != nil {
		return nil, err
	}
	selected := func(step *config.Step) bool { return len(steps) == 0 || slices.Contains(steps, step.Name) }
	records, err := env.Records(ctx, nil)
	if err != nil {
		return nil, err
	}
	opened, schedule, err := scheduleOf(ctx, env, records)
	if err != nil {
		return nil, err
	}
	ahead, err := schedule.Ahead(selected, to)
	if err != nil {
		return nil, err
	}
	preview := &Preview{Format: event.Format, Notes: append(env.Holds(records), aboveCeilings(env, schedule)...)}
	preview.Releases, err = Compare(ctx, opened, schedule.Applied(), ahead, selected)
	return preview, err
}

// Compare says what each release changes, from the one before it.
func Compare(ctx context.Context, opened *stack.Stack, from release.Release, ahead []release.Release, selected func(*config.Step) bool) ([]PreviewRelease, error) {
	previous, err := opened.At(ctx, from)
	if err != nil {
		return nil, err
	}
	releases := []PreviewRelease{}
	for i, next := range ahead {
		pass, err := opened.At(ctx, next)
		if err != nil {
			return nil, err
		}
		compared, err := compare(ctx, previous, pass, selected, i == 0)
		if err != nil {
			return nil, err
		}
		releases, previous = append(releases, compared), pass
	}
	return releases, nil
}

func aboveCeilings(env *environment.Environment, schedule *release.Schedule) []string {
	lines := schedule.AboveCeilings()
	for i, line := range lines {
		lines[i] = env.Secrets.String(line)
	}
	return lines
}

func compare(ctx context.Context, previous, next *stack.StepsAtRelease, selected func(*config.Step) bool, first bool) (PreviewRelease, error) {
	r := PreviewRelease{Version: event.Label(next.Sources), Sources: next.Sources, Modules: []ChangedModule{}, Steps: []string{}, MaybeSteps: []string{}}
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

func changedModules(ctx context.Context, before, after *stack.Step) ([]ChangedModule, error) {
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
