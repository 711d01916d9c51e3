package rollout

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

const farthestLookAhead = 32

// walk is an update on its way through releases.
type walk struct {
	*Rollout
	// skipped holds the steps whose last turn was a skip, and renderings the last of each step.
	skipped    map[string]*configured
	renderings map[string]rendering
	// idle counts the last releases in which every step was skipped.
	idle int
	// last is the final release, once all of its steps are done.
	last *wave
}

func (k *walk) through(ctx context.Context, releases []release.Release) error {
	// The releases from askedFrom up to askedTo are being looked at.
	askedFrom, askedTo, answered := 0, 0, func() {}
	defer func() {
		answered()
		// A source tells only once that a tag has moved.
		k.warn(k.stack.Warnings())
	}()
	for i, next := range releases {
		if i >= askedFrom {
			answered()
			// No farther than it has come without work, so that little is wasted if the next release stops it.
			askedFrom = max(askedTo, i+1)
			askedTo = min(askedFrom+min(k.idle, farthestLookAhead), len(releases))
			answered = k.stack.LookAhead(ctx, releases[askedFrom:askedTo])
		}
		w, err := k.newWave(ctx, next, i+1, len(releases))
		if err != nil {
			return err
		}
		w.updating, w.maySkip = true, i > 0
		done := k.roll(ctx, w) == event.Succeeded
		switch {
		case !done:
			err = w.checkpoint(ctx)
		case i+1 < len(releases):
			err = k.writer.SaveProgress(ctx, k.records, w.versions(false))
		default:
			k.last = w
		}
		if err != nil {
			return err
		}
		if w.advanceSkipped(); !done {
			break
		}
	}
	return nil
}

// advanceSkipped comes after a release's checkpoint. Saved before it, these
// versions could make an unfinished release look done.
func (w *wave) advanceSkipped() {
	for _, t := range w.turns {
		if t.result.Status == event.Skipped {
			t.origin.(*configured).advanceVersions(false)
		}
	}
}

func (k *walk) roll(ctx context.Context, w *wave) event.Status {
	for _, t := range w.turns {
		t.origin.(*configured).earlier = k.renderings[t.name()]
	}
	status := w.roll(ctx)
	k.idle++
	for _, t := range w.turns {
		c := t.origin.(*configured)
		if c.rendered != nil {
			k.renderings[t.name()] = rendering{c.rendered, c.contentKey}
		}
		if t.result.Status == event.Skipped {
			k.skipped[t.name()] = c
		} else if k.idle = 0; t.result.Status != event.Blocked {
			delete(k.skipped, t.name())
		}
	}
	return status
}

// recordEnd finishes the last release after all else is stored, since the next
// update would find nothing to do.
func (k *walk) recordEnd(ctx context.Context) error {
	if err := k.recordSkips(ctx); err != nil {
		return err
	}
	if err := k.writer.SaveState(ctx, k.records.State); err != nil || k.last == nil {
		return err
	}
	return k.writer.SaveProgress(ctx, k.records, k.last.versions(false))
}

func (k *walk) recordSkips(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(ledger.SideBySide)
	for _, c := range k.skipped {
		group.Go(func() error { return c.recordSkip(ctx) })
	}
	return group.Wait()
}
