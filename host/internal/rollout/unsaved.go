package rollout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/internal/words"
)

// checkSaved refuses a step whose newest state is not the one that OpenTofu would
// read: a plan from the older one would make the same resources once more.
func (b *bench) checkSaved(ctx context.Context) error {
	if !config.RunsTool(b.result.Type) {
		return nil
	}
	if left := worker.CheckSaved(b.ownFolder()); left != nil {
		return b.unsavedHere(left)
	}
	if kept, err := b.keptInBucket(ctx); err != nil || !kept {
		return err
	}
	return b.unsavedInBucket()
}

// keptInBucket needs one listing for a whole command, which does not return to a step whose apply failed.
func (b *bench) keptInBucket(ctx context.Context) (bool, error) {
	steps, err := b.unsaved.Get(struct{}{}, func() ([]string, error) { return b.env.Ledger.UnsavedSteps(ctx) })
	return slices.Contains(steps, b.name()), err
}

func (b *bench) unsavedHere(left *worker.Unsaved) error {
	if left.Lost {
		return left
	}
	file := worker.UnsavedStateFile
	if left.Path != worker.UnsavedState(b.ownFolder()) {
		file = words.Shell(left.Path)
	}
	return fmt.Errorf("%w.\nBefore anything else, push it with `%s`, or move it away if it is no longer needed", left, b.pushCommand("local", file))
}

func (b *bench) unsavedInBucket() error {
	where := "local"
	if b.InJobs {
		where = "cloud"
	}
	return fmt.Errorf("an apply could not save its state, which is now only in %s in %s.\nBefore anything else, push it with `%s`, or delete that object if it is no longer needed",
		b.env.Ledger.UnsavedState(b.name()).Key, b.env.Identity.Bucket, b.pushCommand(where, worker.UnsavedStateFile))
}

func (b *bench) pushCommand(where, file string) string {
	return fmt.Sprintf("terrace exec %s %s --pipeline-type %s -- state push %s", b.name(), b.Target, where, file)
}

// rescueState adds to the failure of an apply how to push a state that it left.
func (b *bench) rescueState(ctx context.Context, failure error) error {
	advice := b.secureState(context.WithoutCancel(ctx), failure)
	if advice != nil && ctx.Err() != nil {
		// The error of an interrupted step is not shown.
		b.warnOfStep(advice.Error())
	}
	return errors.Join(failure, advice)
}

// secureState does for an apply on this machine what a job does itself.
func (b *bench) secureState(ctx context.Context, failure error) error {
	if b.InJobs {
		if kept, _ := b.env.Ledger.UnsavedState(b.name()).Exists(ctx); kept {
			return b.unsavedInBucket()
		}
		return nil
	}
	left := unsavedBy(failure)
	switch {
	case left == nil:
		return nil
	case b.moveToBucket(ctx, b.name(), left) != nil:
		return b.unsavedHere(left)
	}
	return b.unsavedInBucket()
}

func unsavedBy(apply error) *worker.Unsaved {
	if failed, ok := errors.AsType[*worker.Failure](apply); ok && failed.UnsavedState != "" {
		return &worker.Unsaved{Path: failed.UnsavedState}
	}
	return nil
}

// moveToBucket puts an unsaved state where it outlasts a CI runner, and stops a run on any machine.
func (r *Rollout) moveToBucket(ctx context.Context, step string, left *worker.Unsaved) error {
	state, err := os.ReadFile(left.Path)
	if err == nil {
		err = r.writer.UnsavedState(step).Write(ctx, state)
	}
	if err != nil {
		return err
	}
	// A copy that stayed would stop this machine after another has pushed the state.
	return left.Remove()
}
