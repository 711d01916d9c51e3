package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Apply is `terrace run`: it applies the config at the versions in use.
func (r *Rollout) Apply(ctx context.Context) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		releases, err := r.begin(ctx, func() ([]release.Release, error) { return []release.Release{r.schedule.Current()}, nil })
		if err != nil {
			return err
		}
		w, err := r.newWave(ctx, releases[0], 1, 1)
		if err != nil {
			return err
		}
		w.roll(ctx)
		r.noteUpdate(ctx, releases[0])
		return r.adoptNewKeys(ctx)
	})
}

// Update walks the releases ahead, and stops at the one named by to unless that is empty.
func (r *Rollout) Update(ctx context.Context, to string) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		releases, err := r.begin(ctx, func() ([]release.Release, error) { return r.schedule.Ahead(r.selected, to) })
		if err != nil {
			return err
		}
		r.warnOfRetries()
		defer r.noteCeilings()
		if len(releases) == 0 {
			r.nothingNewer()
			return nil
		}
		k := &walk{Rollout: r, skipped: map[string]*configured{}, renderings: map[string]rendering{}}
		err = k.through(ctx, releases)
		return errors.Join(err, k.recordEnd(context.WithoutCancel(ctx)), r.adoptNewKeys(ctx))
	})
}

// begin checks the first release, takes the lease and uploads the config. It
// returns the releases as they stand under the lease.
func (r *Rollout) begin(ctx context.Context, releases func() ([]release.Release, error)) ([]release.Release, error) {
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	ahead, err := releases()
	if err != nil {
		return nil, err
	}
	if _, err := r.rehearse(ctx, append(ahead, r.schedule.Current())[0]); err != nil {
		return nil, err
	}
	if err := r.planAgent(ctx, false); err != nil {
		return nil, err
	}
	if err := r.checkRival(ctx); err != nil {
		return nil, err
	}
	if err := r.announceBucket(ctx); err != nil {
		return nil, err
	}
	if err := r.prepareAndLock(ctx); err != nil {
		return nil, err
	}
	if err := r.install(ctx, false); err != nil {
		return nil, err
	}
	r.warnOfOrphans(true)
	if err := r.storeApprovals(ctx); err != nil {
		return nil, err
	}
	if ahead, err = releases(); err == nil {
		r.bus.Publish(event.Event{Type: event.Sources, Sources: r.stack.Sources(r.schedule.Current(), ahead)})
	}
	return ahead, err
}

// rehearse finds what would stop a release half-way and can be known now: a
// mistake in any step, a missing parameter, a module that cannot be fetched.
func (r *Rollout) rehearse(ctx context.Context, first release.Release) (*stack.StepsAtRelease, error) {
	pass, err := r.stack.At(ctx, first)
	if err != nil {
		return nil, err
	}
	return pass, stack.Preflight(ctx, r.selection(pass), r.InJobs)
}

func (r *Rollout) nothingNewer() {
	r.bus.Notice("Nothing to update: there is no newer release to apply.")
	for _, hold := range r.env.Holds(r.records) {
		r.bus.Notice(hold)
	}
	var unapplied []string
	for _, step := range r.env.Config.Steps {
		if r.selected(step) && !r.records.Deployed(step.Name) {
			unapplied = append(unapplied, step.Name)
		}
	}
	if len(unapplied) > 0 {
		r.bus.Warn(fmt.Sprintf("never applied: %s; `terrace run` does that", strings.Join(unapplied, ", ")))
	}
}
