package rollout

import (
	"context"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/executor/cloudjob"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/sdk"
)

// setup publishes the operations of the backend's calls.
func (r *Rollout) setup() sdk.Setup {
	return sdk.Setup{DryRun: r.DryRun, Report: func(done sdk.Operation) {
		operation := event.NewOperation(done, r.DryRun)
		if done.Kind == sdk.KindSchedule {
			operation.Cron = r.env.Secrets.String(r.agent.cron)
		}
		r.summary.Operations = append(r.summary.Operations, operation)
		r.bus.Publish(event.Event{Type: event.Operated, Operation: &operation})
	}}
}

// prepareBackend creates what is missing of the bucket and of what jobs share.
// A new environment may have facts afterwards that it lacked.
func (r *Rollout) prepareBackend(ctx context.Context) error {
	if err := r.env.Backend.Prepare(ctx, r.setup()); err != nil {
		return fmt.Errorf("prepare %s: %w", r.env.Identity.Bucket, err)
	}
	if r.env.Identity.BucketMissing && !r.DryRun {
		identity, err := r.env.Backend.Identity(ctx)
		if err != nil {
			return err
		}
		r.env.Identity = identity
	}
	if !r.InJobs {
		return nil
	}
	if err := r.env.Backend.(sdk.Jobs).PrepareJobs(ctx, r.setup()); err != nil {
		return fmt.Errorf("prepare the jobs: %w", err)
	}
	return nil
}

// checkBucket keeps a command that needs an environment from creating an empty one.
func (r *Rollout) checkBucket() error {
	if !r.env.Identity.BucketMissing {
		return nil
	}
	advice := "`terrace bootstrap --start=false` creates it and applies nothing"
	if r.env.Units() != nil {
		advice = "`terrace unit reconcile " + r.Target + "` creates it"
	}
	return fmt.Errorf("%s does not exist. Check the credentials, the region and the prefix. For a new environment, %s", r.env.Identity.Bucket, advice)
}

// announceBucket gives the user a moment before a new environment is created.
func (r *Rollout) announceBucket(ctx context.Context) error {
	// A config that names its account has no wrong credentials to fear.
	if !r.env.Identity.BucketMissing || r.env.Config.Account.Value != "" || r.WarnNewBucket == nil {
		return nil
	}
	return r.WarnNewBucket(ctx, fmt.Sprintf("%s does not exist, so this is a new environment in account %s.", r.env.Identity.Bucket, r.env.Identity.Account))
}

// checkRival refuses to write beside the Infralib agent, which knows no lease.
func (r *Rollout) checkRival(ctx context.Context) error {
	if !r.env.Description.Can(sdk.CanRunAgent) {
		return nil
	}
	advice := "Let its executions end, and replace its jobs and schedule with `terrace bootstrap " + r.Target + "`. `terrace plan` works meanwhile"
	if r.env.Units() != nil {
		advice = "That agent has the same prefix, so give this Environment another"
	}
	rival, err := r.env.Backend.(sdk.Agent).Rival(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("look for the Infralib agent: %w", err)
	case rival != "":
		return fmt.Errorf("nothing is applied while the Infralib agent is live, since no lock separates the two: %s.\n%s", rival, advice)
	}
	return nil
}

// awaitJobs waits for the jobs that outlived the terrace that began them.
func (r *Rollout) awaitJobs(ctx context.Context) (killed map[string]bool, err error) {
	if r.jobs == nil {
		return nil, nil
	}
	return r.jobs.AwaitLeftovers(ctx, func(step string) cloudjob.Watcher {
		say := func(kind event.Type) func(string) {
			return func(text string) { r.bus.Publish(event.Event{Type: kind, Step: step, Text: text}) }
		}
		return cloudjob.Watcher{Log: lineWriter(say(event.Log)), Phase: say(event.Phase), Link: say(event.Notice)}
	})
}
