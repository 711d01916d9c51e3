package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

// Adopt makes this prefix, and this project of units, the owner of the bucket.
func Adopt(ctx context.Context, r *rollout.Rollout) error {
	if err := r.CheckBucket(); err != nil {
		return err
	}
	before, err := r.Env.Ownership.Owner(ctx)
	if err != nil && !ledger.IsDamaged(err) {
		return err
	}
	next := r.Env.Ownership.Mine(ctx)
	next.Prefix = cmp.Or(next.Prefix, r.Env.Prefix)
	next.Project = cmp.Or(next.Project, before.Project)
	question := fmt.Sprintf("Give %s, and all that it records, from %s to %s?", r.Env.Identity.Bucket, describeOwner(before), describeOwner(next))
	if !r.Request.Confirmed {
		if r.Ask == nil {
			return errors.New("adopt needs a confirmation, and there is no terminal to ask on; give --yes to answer: " + question)
		}
		if err := r.Confirm(ctx, question, "nothing was changed"); err != nil {
			return err
		}
	}
	locked, err := rollout.TakeLease(ctx, r)
	if err != nil {
		return err
	}
	if err := locked.Writer.SaveOwner(ctx, next); err != nil {
		return err
	}
	r.Events.Notice(fmt.Sprintf("%s now belongs to %s. Read the next plan with care: it treats what is there as its own.", r.Env.Identity.Bucket, describeOwner(next)))
	return nil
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
