package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/internal/words"
)

// checkSaved refuses a step whose newest state is not the one that OpenTofu would
// read: a plan from the older one would make the same resources once more.
func (r *Rollout) checkSaved(ctx context.Context, step string) error {
	if left := worker.CheckSaved(executor.FoldersOf(r.Env).Of(step)); left != nil {
		return r.unsavedHere(step, left)
	}
	kept, err := r.HasUnsavedState(ctx, step)
	if err != nil {
		return err
	}
	if kept {
		return r.unsavedInBucket(step)
	}
	return nil
}

// HasUnsavedState asks the bucket once for a whole command, which does not return to a step whose apply failed.
func (r *Rollout) HasUnsavedState(ctx context.Context, step string) (bool, error) {
	steps, err := r.unsaved.Get(struct{}{}, func() ([]string, error) { return r.Env.Ledger.UnsavedSteps(ctx) })
	return slices.Contains(steps, step), err
}

func (r *Rollout) unsavedHere(step string, left *worker.Unsaved) error {
	if left.Lost {
		return left
	}
	file := worker.UnsavedStateFile
	if left.Path != worker.UnsavedState(executor.FoldersOf(r.Env).Of(step)) {
		file = words.Shell(left.Path)
	}
	return fmt.Errorf("%w.\nBefore anything else, push it with `%s`, or move it away if it is no longer needed", left, pushCommand(step, r.Target, "local", file))
}

func (r *Rollout) unsavedInBucket(step string) error {
	where := "local"
	if r.InJobs {
		where = "cloud"
	}
	return fmt.Errorf("an apply could not save its state, which is now only in %s in %s.\nBefore anything else, push it with `%s`, or delete that object if it is no longer needed",
		r.Env.Ledger.UnsavedState(step).Key, r.Env.Identity.Bucket, pushCommand(step, r.Target, where, worker.UnsavedStateFile))
}

func pushCommand(step, target, where, file string) string {
	return fmt.Sprintf("terrace exec %s %s --pipeline-type %s -- state push %s", step, target, where, file)
}

// rescueState moves a state that a failed apply left here to the bucket, as a job does itself.
// It returns how to push that state, and nil if there is none.
func (l *Locked) rescueState(ctx context.Context, step string, failure error) (advice error) {
	r := l.rollout
	if r.InJobs {
		if kept, _ := r.Env.Ledger.UnsavedState(step).Exists(ctx); kept {
			return r.unsavedInBucket(step)
		}
		return nil
	}
	left := executor.UnsavedBy(failure)
	if left == nil {
		return nil
	}
	if executor.MoveToBucket(ctx, l.Writer, step, left) != nil {
		return r.unsavedHere(step, left)
	}
	return r.unsavedInBucket(step)
}
