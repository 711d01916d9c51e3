package rollout

import (
	"context"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// wave is the selected steps at one release.
type wave struct {
	*Rollout
	// pass is nil unless the steps are those of config.yaml.
	pass    *stack.StepsAtRelease
	release event.Release
	turns   []*turn

	updating, maySkip bool
	// holds is set in a rollback: the modules that go back, and their versions.
	holds map[string]string
}

func (r *Rollout) newWave(ctx context.Context, at release.Release, index, of int) (*wave, error) {
	pass, err := r.stack.At(ctx, at)
	if err != nil {
		return nil, err
	}
	return r.waveOf(pass, index, of), nil
}

func (r *Rollout) waveOf(pass *stack.StepsAtRelease, index, of int) *wave {
	r.warn(pass.Warnings)
	w := &wave{Rollout: r, pass: pass, release: event.Release{Index: index, Of: of, Sources: pass.Sources}}
	for _, step := range r.selection(pass) {
		w.addConfigured(step)
	}
	return w
}

// roll gives every step its turn, and returns the release's status.
func (w *wave) roll(ctx context.Context) event.Status {
	var nodes []*node
	for _, t := range w.turns {
		nodes = appendNode(nodes, t.name(), t, t.after)
	}
	return w.inRelease(w.release, func() []event.StepResult {
		runNodes(ctx, nodes, scheduling{parallel: w.Jobs > 1, early: w.Jobs > 1 && !w.maySkip})
		return w.results()
	})
}

func (w *wave) results() []event.StepResult {
	results := make([]event.StepResult, len(w.turns))
	for i, t := range w.turns {
		results[i] = t.result
	}
	return results
}

// checkpoint stores how far an update has come, before anything that it would
// have to resume from. Releases that only skip need no write of their own.
func (w *wave) checkpoint(ctx context.Context) error {
	if !w.updating {
		return nil
	}
	if err := w.writer.SaveState(ctx, w.records.State); err != nil {
		return err
	}
	return w.writer.SaveProgress(ctx, w.records, w.versions(true))
}

// versions returns, by step, the modules' versions while the release is unfinished.
func (w *wave) versions(unfinished bool) map[string]map[string]string {
	steps := map[string]map[string]string{}
	for _, t := range w.turns {
		steps[t.name()] = map[string]string{}
		for _, module := range t.result.Modules {
			if unfinished {
				steps[t.name()][module.Name] = module.Version
			}
		}
	}
	return steps
}

// turn returns nil for a step that is not in the wave.
func (w *wave) turn(name string) *turn {
	if i := slices.IndexFunc(w.turns, func(t *turn) bool { return t.name() == name }); i >= 0 {
		return w.turns[i]
	}
	return nil
}
