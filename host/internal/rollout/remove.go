package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/sdk"
)

const jobEndPatience = time.Minute

// Remove is `terrace delete`: it deletes terrace's own resources, and none
// that a step made. It works without a config, and without a bucket.
func (r *Rollout) Remove(ctx context.Context, removal sdk.Removal, confirmed bool) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if !r.env.Description.Can(sdk.CanRemove) {
			return fmt.Errorf("the %s backend cannot delete an environment's resources", r.env.Cloud)
		}
		if err := r.checkRemoval(ctx, &removal); err != nil {
			return err
		}
		if slices.ContainsFunc(removal.Steps, r.records.Deployed) && r.jobs != nil {
			r.bus.Warn("steps are still applied, and the jobs' identity may be the only one with rights to their keys and clusters; a new one of the same name does not get those back")
		}
		if !confirmed && !r.DryRun {
			if err := r.confirmRemoval(ctx, removal); err != nil {
				return err
			}
		}
		remover := r.env.Backend.(sdk.Remover)
		finish := func(ctx context.Context) error { return remover.Remove(ctx, removal, r.setup()) }
		if r.DryRun || !r.env.Ledger.InUse(ctx) {
			if err := finish(ctx); err != nil {
				return err
			}
			return r.cleanUp(ctx)
		}
		// The lease lies in the bucket, and may be written as the service account.
		r.afterwards = finish
		return r.removeUnderLease(ctx, remover, &removal)
	})
}

func (r *Rollout) removeUnderLease(ctx context.Context, remover sdk.Remover, removal *sdk.Removal) error {
	if err := r.takeLease(ctx); err != nil {
		return err
	}
	if err := r.checkRemoval(ctx, removal); err != nil {
		return err
	}
	setup := r.setup()
	changesOnly := sdk.Setup{Report: func(operation sdk.Operation) {
		if operation.Verb != sdk.VerbKeep {
			setup.Tell(operation)
		}
	}}
	// The cloud takes a moment to end the last job of the command before this one.
	remove := func() error { return remover.Remove(ctx, sdk.Removal{Steps: removal.Steps}, changesOnly) }
	err := remove()
	if errors.Is(err, sdk.ErrConflict) {
		r.bus.Notice(fmt.Sprintf("Waiting up to %s for a job to end.", jobEndPatience))
	}
	deadline := time.Now().Add(jobEndPatience)
	for errors.Is(err, sdk.ErrConflict) && time.Now().Before(deadline) && clock.Pause(ctx, time.Second) == nil {
		err = remove()
	}
	if err != nil {
		return err
	}
	if err := r.cleanUp(ctx); err != nil {
		return err
	}
	return r.writer.UpdateInstallation(ctx, func(next *ledger.Installation) { next.Agent, next.Logins = "", nil })
}

// checkRemoval names the steps, and refuses to delete the only record of resources.
func (r *Rollout) checkRemoval(ctx context.Context, removal *sdk.Removal) (err error) {
	if r.records, err = r.env.Records(ctx, r.records); err != nil {
		return err
	}
	if err := r.checkFoldersSaved(r.stepsWithFolders()...); err != nil {
		return err
	}
	if removal.Steps = r.records.Names(); !removal.Bucket {
		return nil
	}
	holders, err := r.env.Ledger.StatesWithResources(ctx)
	if err != nil {
		return err
	}
	for _, name := range r.records.Names() {
		if stepType := r.storedBench(name, 0).result.Type; stepType != "" && stepType != config.TypeTerraform && r.records.Deployed(name) {
			holders = append(holders, "step "+name)
		}
	}
	if len(holders) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was deleted, because %s is the only record of resources that still exist: %s.\n"+
		"Remove them with `terrace %s %s`, or leave --delete-bucket out. To abandon a state, move its object out of the bucket",
		r.env.Identity.Bucket, strings.Join(holders, ", "), r.env.Commands(r.records).Destroy, r.env.Target(r.records, r.Target))
}

func (r *Rollout) confirmRemoval(ctx context.Context, removal sdk.Removal) error {
	if r.Ask == nil {
		return errors.New("delete needs a confirmation, and there is no terminal to ask on; give --yes, or --dry-run to see what would go")
	}
	what := "jobs with their identity, schedule and logs"
	if removal.ServiceAccount {
		what += ", its service account"
	}
	if removal.Bucket {
		what += ", and " + r.env.Identity.Bucket + " with all its history"
	}
	yes, err := r.Ask(ctx, Question{Text: fmt.Sprintf("Delete %s's %s?", r.env.Prefix, what)})
	if err == nil && !yes {
		err = errors.New("nothing was deleted")
	}
	return err
}

// cleanUp removes the secrets that rest outside the bucket: the jobs' logins, and this machine's work folders.
func (r *Rollout) cleanUp(ctx context.Context) error {
	if err := r.dropSecrets(ctx); err != nil || r.DryRun {
		return err
	}
	return r.removeFolders(ctx, r.stepsWithFolders()...)
}

// dropSecrets also looks at the config's sources, whose logins the Infralib agent may have stored.
func (r *Rollout) dropSecrets(ctx context.Context) error {
	if r.jobs == nil {
		return nil
	}
	installed, err := r.env.Ledger.Installation(ctx)
	if err != nil {
		return err
	}
	urls := installed.Logins
	if r.env.Config != nil {
		for _, source := range r.env.Config.Sources {
			if source.Username.Value != "" && !slices.Contains(urls, source.URL.Value) {
				urls = append(urls, source.URL.Value)
			}
		}
	}
	return r.jobs.DropSecrets(ctx, urls, r.setup())
}
