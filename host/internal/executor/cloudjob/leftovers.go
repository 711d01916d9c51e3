package cloudjob

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/sdk"
)

// AwaitLeftovers is for whoever takes the lease. It returns once no job of an
// earlier holder runs or can begin. An apply is followed to its end, and a plan,
// which nobody would read, is stopped. killed says, for each step that had such
// jobs, whether one of them was an apply that was cut off.
func (r *Runner) AwaitLeftovers(ctx context.Context, watch func(step string) executor.Watcher) (killed map[string]bool, err error) {
	folders, err := r.env.Ledger.LeasedJobs(ctx)
	if err != nil {
		return nil, err
	}
	killed = map[string]bool{}
	for _, folder := range folders {
		wasKilled, err := r.awaitLeftover(ctx, folder, watch(folder.Step))
		if err != nil {
			return nil, fmt.Errorf("an earlier run left a job of %s behind: %w", folder.Step, err)
		}
		killed[folder.Step] = killed[folder.Step] || wasKilled
	}
	// Only now, since an apply takes its plan from the folder of another job.
	for _, folder := range folders {
		if err := r.release(ctx, folder); err != nil {
			return nil, err
		}
	}
	return killed, nil
}

func (r *Runner) awaitLeftover(ctx context.Context, folder ledger.JobFolder, watcher executor.Watcher) (killed bool, err error) {
	calledOff, err := r.callOff(ctx, folder)
	if err != nil {
		return false, err
	}
	if calledOff {
		return false, nil
	}
	stored := folder.File(ledger.JobRequest)
	content, err := stored.Read(ctx)
	if errors.Is(err, sdk.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	asked, err := decode[request](content, stored.Key)
	if err != nil {
		return false, err
	}
	if asked.Operation == opPlan {
		watcher = executor.Watcher{Log: io.Discard, Phase: func(string) {}, Link: func(string) {}}
		if err := folder.AskToStop(ctx); err != nil {
			return false, err
		}
	} else {
		r.Notice(fmt.Sprintf("Following the %s of %s that an earlier run left in job %s.", asked.Operation, folder.Step, folder.ID))
		defer watcher.Phase("")
	}
	done, err := r.follow(ctx, folder, watcher)
	killed = asked.Operation == opApply && (errors.As(err, &lostError{}) || done != nil && done.Killed)
	if done != nil && done.Error != "" {
		err = endedError{errors.New(done.Error)}
	}
	if err != nil && !errors.As(err, &endedError{}) {
		return false, err
	}
	if err != nil && asked.Operation != opPlan {
		r.Notice(fmt.Sprintf("That %s failed: %v", asked.Operation, err))
	}
	return killed, context.Cause(ctx)
}
