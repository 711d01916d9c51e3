package rollout

import (
	"context"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/internal/words"
)

// checkPushed is checkSaved for a unit, whose state only Terragrunt can push.
func (t *terragruntTurn) checkPushed(ctx context.Context) error {
	if left := worker.CheckSaved(t.run.Project.UnitDir(t.name())); left != nil {
		return t.pushFromHere(left)
	}
	if t.writer == nil {
		return nil
	}
	if kept, err := t.keptInBucket(ctx); err != nil || !kept {
		return err
	}
	return t.pushFromBucket()
}

// keepUnsaved returns the advice. Without a backend there is no place but this machine.
func (t *terragruntTurn) keepUnsaved(ctx context.Context, left *worker.Unsaved) error {
	if t.writer == nil || t.moveToBucket(context.WithoutCancel(ctx), t.name(), left) != nil {
		return t.pushFromHere(left)
	}
	return t.pushFromBucket()
}

func (t *terragruntTurn) pushFromHere(left *worker.Unsaved) error {
	if left.Lost {
		return left
	}
	return fmt.Errorf("%w.\nBefore anything else, push it with `terragrunt state push %s` in %s, and then delete the file", left, words.Shell(left.Path), t.name())
}

func (t *terragruntTurn) pushFromBucket() error {
	return fmt.Errorf("an apply could not save its state, which is now only in %s in %s.\nBefore anything else, download it, push it with `terragrunt state push FILE` in %s, and then delete that object",
		t.env.Ledger.UnsavedState(t.name()).Key, t.env.Identity.Bucket, t.name())
}
