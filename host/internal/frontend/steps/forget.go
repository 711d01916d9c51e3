package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/rollout"
)

// Forget drops the records of the request's one step, and leaves its resources and its state as they are.
func Forget(ctx context.Context, r *rollout.Rollout) error {
	name := r.Request.Steps[0]
	if err := r.RefreshRecords(ctx); err != nil {
		return err
	}
	if err := checkForgettable(ctx, r, name); err != nil {
		return err
	}
	locked, err := rollout.Lock(ctx, r)
	if err != nil {
		return err
	}
	if err := checkForgettable(ctx, r, name); err != nil {
		return err
	}
	return locked.Forget(ctx, name)
}

// checkForgettable keeps a working step from losing its versions, after which it would jump to the newest release.
func checkForgettable(ctx context.Context, r *rollout.Rollout, name string) error {
	if r.Env.Config.Step(name) == nil {
		deployed := slices.DeleteFunc(r.Records.Names(), func(name string) bool { return !r.Records.Deployed(name) })
		return environment.CheckSteps([]string{name}, deployed)
	}
	if !r.Records.Deployed(name) {
		return fmt.Errorf("%s was never applied, so there is nothing to forget", name)
	}
	stepType := rollout.NewRecordedStep(r, name, nil).Info().Type
	version, err := r.StateVersion(ctx, name, stepType)
	if err != nil {
		return err
	}
	if version == "" && stepType == config.TypeTerraform {
		return nil // Its state is lost, so it works no longer.
	}
	return fmt.Errorf("%s is still in the config; take it out and run once before you forget it, or remove its resources with `terrace destroy --steps %[1]s %s`", name, r.Target)
}
