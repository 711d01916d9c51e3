package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// claim records whose the bucket is. Units that were applied before buckets had
// owners may be another project's, so checkProject decides on those.
func (r *Rollout) claim(ctx context.Context) error {
	if err := r.findUnowned(ctx); err != nil || r.unowned {
		return err
	}
	return r.env.Claim(ctx, r.writer)
}

func (r *Rollout) findUnowned(ctx context.Context) error {
	if r.env.Units() == nil || !slices.ContainsFunc(r.records.Names(), r.records.Deployed) {
		return nil
	}
	owner, err := r.env.Ledger.Owner(ctx)
	r.unowned = owner.Project == nil
	return err
}

// checkProject takes units without an owner for this project's if one of them is as it was applied.
func (r *Rollout) checkProject(ctx context.Context) error {
	if !r.unowned {
		return nil
	}
	r.mayBeOthers = !r.Units.Set.Recognises(ctx)
	r.Units.Set.Follow(r.records, r.key)
	if r.mayBeOthers || r.writer == nil {
		return nil
	}
	return r.env.Claim(ctx, r.writer)
}

// Adopt makes this prefix, and this project of units, the owner of the bucket.
func (r *Rollout) Adopt(ctx context.Context, confirmed bool) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.checkBucket(); err != nil {
			return err
		}
		before, err := r.env.Owner(ctx)
		if err != nil && !ledger.IsDamaged(err) {
			return err
		}
		next := r.env.AsOwner(ctx)
		next.Prefix = cmp.Or(next.Prefix, r.env.Prefix)
		if next.Project == nil {
			next.Project = before.Project
		}
		if !confirmed {
			question := fmt.Sprintf("Give %s, and all that it records, from %s to %s?", r.env.Identity.Bucket, describeOwner(before), describeOwner(next))
			if err := r.confirm(ctx, "adopt", question); err != nil {
				return err
			}
		}
		if err := r.takeLease(ctx); err != nil {
			return err
		}
		if err := r.writer.SaveOwner(ctx, next); err != nil {
			return err
		}
		r.bus.Notice(fmt.Sprintf("%s now belongs to %s. Read the next plan with care: it treats what is there as its own.", r.env.Identity.Bucket, describeOwner(next)))
		return nil
	})
}

func (r *Rollout) confirm(ctx context.Context, command, question string) error {
	if r.Ask == nil {
		return fmt.Errorf("%s needs a confirmation, and there is no terminal to ask on; give --yes to answer: %s", command, question)
	}
	yes, err := r.Ask(ctx, Question{Text: question})
	if err == nil && !yes {
		return errors.New("nothing was changed")
	}
	return err
}

func describeOwner(owner ledger.Owner) string {
	switch {
	case owner.Project != nil:
		return owner.Prefix + " of " + owner.Project.String()
	case owner.Prefix != "":
		return owner.Prefix
	}
	return "no recorded owner"
}
