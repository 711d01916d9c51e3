package config

import (
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

// broken holds the entries that were left out for their mistakes. A name that
// leads to one of them is no mistake of its own.
type broken struct {
	steps []*Step
	// modules includes the sound ones of broken steps.
	modules []Target
}

func (b *broken) addStep(step *Step) {
	b.steps = append(b.steps, step)
	for _, module := range step.Modules {
		b.modules = append(b.modules, Target{step, module})
	}
}

func (b *broken) empty() bool {
	return len(b.steps)+len(b.modules) == 0
}

// mayBe takes a name that is missing for any name.
func mayBe(written, wanted string) bool {
	return written == "" || written == wanted
}

func (b *broken) step(name string) *Step {
	if i := slices.IndexFunc(b.steps, func(step *Step) bool { return step.Name == name }); i >= 0 {
		return b.steps[i]
	}
	return nil
}

func (b *broken) mayHaveStep(name string) bool {
	return slices.ContainsFunc(b.steps, func(step *Step) bool { return mayBe(step.Name, name) })
}

// mayAnswer reports that mending an entry could give a lookup its module. Only
// a default module can settle a type that is ambiguous.
func (b *broken) mayAnswer(lookup tags.Lookup, from *Step, ambiguous bool) bool {
	return slices.ContainsFunc(b.modules, func(t Target) bool {
		if lookup.Type == "" {
			return mayBe(t.Step.Name, lookup.Step) && mayBe(t.Module.Name, lookup.Module)
		}
		return mayBe(t.Module.Type(), lookup.Type) && (!lookup.OwnStep || t.Step == from) && (!ambiguous || t.Module.Default)
	})
}
