package rollout

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Plan plans what `run` would apply or, with update, the next release of an
// update that stops at to. It changes nothing.
func (r *Rollout) Plan(ctx context.Context, update bool, to string) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.survey(ctx); err != nil {
			return err
		}
		at := r.schedule.Current()
		ahead, err := r.schedule.Ahead(r.selected, to)
		if err != nil {
			return err
		}
		if update {
			r.warnOfRetries()
			defer r.noteCeilings()
			if len(ahead) == 0 {
				r.nothingNewer()
				return nil
			}
			at, ahead = ahead[0], ahead[1:]
		}
		pass, err := r.rehearse(ctx, at)
		if err != nil {
			return err
		}
		w := r.waveOf(pass, 1, 1)
		if err := r.prepareToRead(ctx); err != nil {
			return err
		}
		if err := r.findInheritedConfigs(ctx); err != nil {
			return err
		}
		w.updating = update
		r.inRelease(w.release, func() []event.StepResult {
			w.sideBySide(func(t *turn) {
				if status, err := t.look(ctx); status != event.Blocked {
					t.finish(ctx, status, err)
				}
			})
			w.noteUncertainty(ctx)
			return w.results()
		})
		r.noteAhead(ctx, at, ahead)
		r.changesAhead = update && len(r.summary.Ahead) > 0
		return nil
	})
}

func (w *wave) sideBySide(work func(*turn)) {
	var group sync.WaitGroup
	for _, t := range w.turns {
		group.Go(func() { work(t) })
	}
	group.Wait()
}

// look plans a step with the outputs that exist, and never with made-up ones.
func (t *turn) look(ctx context.Context) (event.Status, error) {
	// An optional output would have its default now, and its real value in a run.
	for _, name := range t.reads {
		if !t.records.Deployed(name) && t.wave.turn(name) != nil {
			t.result.WaitingFor = append(t.result.WaitingFor, name)
		}
	}
	err := t.origin.render(ctx)
	if missing := (*render.MissingOutputs)(nil); errors.As(err, &missing) {
		t.result.WaitingFor, t.missing = append(t.result.WaitingFor, missing.Steps...), err
	} else if err != nil {
		return "", err
	}
	if len(t.result.WaitingFor) > 0 {
		slices.Sort(t.result.WaitingFor)
		t.result.WaitingFor = slices.Compact(t.result.WaitingFor)
		return event.Blocked, nil
	}
	return t.planToShow(ctx)
}

func (t *turn) planToShow(ctx context.Context) (event.Status, error) {
	if err := t.sit(ctx, t.rank); err != nil {
		return "", err
	}
	planned, err := t.plan(ctx)
	if err != nil || planned.Empty() {
		return event.Unchanged, err
	}
	return event.Changes, nil
}

// noteUncertainty finishes the steps that could not be planned, and marks those
// whose inputs the plans of other steps would change.
func (w *wave) noteUncertainty(ctx context.Context) {
	moving, settled := map[string]bool{}, map[string]bool{}
	for _, t := range w.turns {
		result := &t.result
		switch {
		case result.Status != "":
			result.MayChangeAfter = slices.DeleteFunc(slices.Clone(t.reads), func(name string) bool { return !moving[name] || result.Plan == nil })
		case t.missing != nil && !slices.ContainsFunc(result.WaitingFor, func(name string) bool { return !settled[name] }):
			// An output that no apply will produce is a mistake, not something to wait for.
			result.WaitingFor = nil
			t.finish(ctx, "", t.missing)
		default:
			t.finish(ctx, event.Blocked, nil)
		}
		moving[t.name()] = result.Changes.Outputs > 0 || result.Status == event.Blocked || len(result.MayChangeAfter) > 0
		settled[t.name()] = result.Status == event.Unchanged && !moving[t.name()] && w.records.Deployed(t.name())
	}
}
