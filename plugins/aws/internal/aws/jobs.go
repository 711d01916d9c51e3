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
	wanted, err := e.projectFor(e.stepProject(id.Step), id.ID, cbtypes.ComputeTypeBuildGeneral1Medium, job)
	if err != nil {
		return err
	}
	// The idempotency token lasts five minutes only. The newest builds are where a repeat would be.
	build, err := e.findBuild(ctx, id, 1)
	if err != nil && !errors.Is(err, sdk.ErrNotFound) {
		return err
	}
	// The project holds only what a start cannot override, so jobs rarely change it.
	shared := project{name: wanted.name, compute: wanted.compute, image: images.Stock, minutes: defaultMinutes, vpc: wanted.vpc}
	for starts := 0; build == nil || !sameVPC(build.VpcConfig, wanted.vpc); starts++ {
		token := id.ID
		if build != nil {
			// Another host changed the project just before the start.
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

func (e *environment) startBuild(ctx context.Context, input *codebuild.StartBuildInput) (build *cbtypes.Build, err error) {
	err = settle.Retry(ctx, roleIsTooNew, func() error {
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
