package oracle

import (
	"context"
	"fmt"

	"github.com/terrace-iac/terrace/sdk"
)

func (e *environment) Remove(ctx context.Context, removal sdk.Removal, setup sdk.Setup) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	// Whatever can refuse comes before the first deletion.
	iam, err := e.iam(ctx)
	if err != nil {
		return needsAdministrator(err)
	}
	instances, err := e.ownInstances(ctx)
	if err != nil {
		return err
	}
	for _, job := range instances {
		if !job.stopped() && !job.isBeingDeleted() {
			return fmt.Errorf("%w: nothing was deleted, because the job %s is running; wait for it, or press Ctrl-C in the terrace that follows it: %s", sdk.ErrConflict, job.Name, e.instanceURL(job.ID))
		}
	}
	if err := e.checkNoRival(ctx); err != nil {
		return err
	}
	stages := []func() error{
		func() error { return e.removeAgent(ctx, setup) },
		func() error { return e.removeInstances(ctx, instances, setup) },
		func() error { return e.removeNetwork(ctx, setup) },
		func() error { return iam.drop(ctx, iam.policy(e.jobGroup()), setup) },
		func() error { return iam.drop(ctx, iam.dynamicGroup(e.jobGroup(), ""), setup) },
	}
	if removal.ServiceAccount {
		stages = append(stages,
			func() error { return iam.dropAccount(ctx, e.ciAccount(), setup) },
			func() error { return iam.drop(ctx, iam.policy(e.trustPolicy()), setup) })
	}
	if removal.Bucket {
		// The bucket goes before all that it needs to be read.
		stages = append(stages,
			func() error { return e.removeBucket(ctx, setup) },
			func() error { return iam.dropAccount(ctx, e.stateAccount(), setup) },
			func() error { return iam.drop(ctx, iam.policy(e.keyPolicy()), setup) },
			func() error { return e.removeVault(ctx, setup) })
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

func (e *environment) removeAgent(ctx context.Context, setup sdk.Setup) error {
	if project, err := e.infralibProject(ctx); err != nil {
		return err
	} else if project != nil {
		setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "DevOps project", Name: project.Name, Note: "it is the Infralib agent's, as are its logs and dynamic group"})
	}
	if _, err := e.Stat(ctx, agentKey); notFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "agent jobs", Name: agentKey}, func() error {
		if err := e.deleteVersions(ctx, logFolder); err != nil {
			return err
		}
		return e.Delete(ctx, agentKey, sdk.Condition{})
	})
}

// removeInstances waits for each, since its VNIC holds the subnet.
func (e *environment) removeInstances(ctx context.Context, all []resource, setup sdk.Setup) error {
	instances := e.instances("")
	for _, job := range all {
		err := setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: instances.kind, Name: job.Name}, func() error {
			if err := e.deleteInstance(ctx, job.ID); err != nil {
				return err
			}
			return instances.awaitGone(ctx, job.ID)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
