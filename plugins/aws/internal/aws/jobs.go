package aws

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codebuild"
	cbtypes "github.com/aws/aws-sdk-go-v2/service/codebuild/types"

	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

// mostStarts bounds the contest with another host that wants another VPC for the step.
const mostStarts = 3

func (e *environment) StartJob(ctx context.Context, id sdk.JobID, job sdk.Job) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	e.started.Store(id, job)
	// The idempotency token lasts five minutes only. The newest builds are where a repeat would be.
	build, err := e.findBuild(ctx, id, 1)
	if err != nil && !errors.Is(err, sdk.ErrNotFound) {
		return err
	}
	return e.ensureBuild(ctx, id, job, build)
}

// ensureBuild starts a build for the job, unless the one that it has will do. build may be nil.
func (e *environment) ensureBuild(ctx context.Context, id sdk.JobID, job sdk.Job, build *cbtypes.Build) error {
	wanted, err := e.projectFor(e.stepProject(id.Step), id.ID, cbtypes.ComputeTypeBuildGeneral1Medium, job)
	if err != nil {
		return err
	}
	// The project holds only what a start cannot override, so jobs rarely change it.
	shared := project{name: wanted.name, compute: wanted.compute, image: images.Stock, minutes: defaultMinutes, vpc: wanted.vpc}
	for starts := 0; ; starts++ {
		usable, err := e.isUsable(ctx, build, wanted)
		if err != nil {
			return err
		}
		if usable {
			break
		}
		token := id.ID
		if build != nil {
			if err := e.stopBuild(ctx, build); err != nil {
				return err
			}
			token += " after " + aws.ToString(build.Id)
		}
		if starts == mostStarts {
			return fmt.Errorf("%w: another process keeps changing the VPC of the project %s", sdk.ErrTryAgain, wanted.name)
		}
		if err := e.setProject(ctx, shared, sdk.Setup{}); err != nil {
			return err
		}
		build, err = e.startBuild(ctx, &codebuild.StartBuildInput{
			ProjectName:                      &wanted.name,
			IdempotencyToken:                 new(fmt.Sprintf("%x", sha256.Sum256([]byte(wanted.name+" "+token)))),
			BuildspecOverride:                &buildspec,
			EnvironmentVariablesOverride:     variableList(wanted.variables),
			ImageOverride:                    &wanted.image,
			ImagePullCredentialsTypeOverride: pullerOf(wanted.image),
			TimeoutInMinutesOverride:         &wanted.minutes,
			AutoRetryLimitOverride:           new(int32(0)),
		})
		if err != nil {
			return err
		}
	}
	e.builds.Store(id, aws.ToString(build.Id))
	return nil
}

// isUsable is false for a build that the role was too new for, and for one in
// the wrong network, as when another host changed the project just before the start.
func (e *environment) isUsable(ctx context.Context, build *cbtypes.Build, wanted project) (bool, error) {
	if build == nil || wasDenied(build) {
		return false, nil
	}
	if isRunning(*build) && !slices.Contains(beforeWork, aws.ToString(build.CurrentPhase)) {
		return true, nil // Stopping it now could cut an apply off.
	}
	if !sameVPC(build.VpcConfig, nil) {
		return sameVPC(build.VpcConfig, wanted.vpc), nil
	}
	// A new build may not show its network yet. It took the project's.
	found, err := e.projectsNamed(ctx, wanted.name)
	return len(found) > 0 && sameVPC(found[0].VpcConfig, wanted.vpc), err
}

func (e *environment) startBuild(ctx context.Context, input *codebuild.StartBuildInput) (build *cbtypes.Build, err error) {
	err = settle.ForIAM(ctx, roleIsTooNew, func() error {
		started, err := e.codebuild.StartBuild(ctx, input)
		if err == nil {
			build = started.Build
		}
		return err
	})
	err = e.explain(err, "codebuild:StartBuild", e.projectARN(*input.ProjectName))
	switch {
	case hasCode(err, "AccountLimitExceededException"):
		return nil, fmt.Errorf("%w: %w (Service Quotas raises the number of concurrent builds, which can be 0 in a new account)", sdk.ErrTryAgain, err)
	case hasCode(err, noResource):
		return nil, fmt.Errorf("the project %s, which `terrace bootstrap` creates: %w", *input.ProjectName, sdk.ErrNotFound)
	}
	return build, err
}

// beforeWork are the phases in which no command has run.
var beforeWork = []string{"SUBMITTED", "QUEUED", "PROVISIONING", "DOWNLOAD_SOURCE", "INSTALL", "PRE_BUILD"}

func (e *environment) EndJob(ctx context.Context, id sdk.JobID) error {
	e.started.Delete(id)
	build, err := e.findBuild(ctx, id, allPages)
	if errors.Is(err, sdk.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if !slices.Contains(beforeWork, aws.ToString(build.CurrentPhase)) {
		return nil
	}
	return e.stopBuild(ctx, build)
}

func (e *environment) stopBuild(ctx context.Context, build *cbtypes.Build) error {
	if !isRunning(*build) {
		return nil
	}
	_, err := e.codebuild.StopBuild(ctx, &codebuild.StopBuildInput{Id: build.Id})
	return e.explain(unless(err, noResource), "codebuild:StopBuild", e.projectARN(aws.ToString(build.ProjectName)))
}
