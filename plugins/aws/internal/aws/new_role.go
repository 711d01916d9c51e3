package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cbtypes "github.com/aws/aws-sdk-go-v2/service/codebuild/types"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

// While the policies of a new role spread, StartBuild succeeds, and the build then fails for lack of them.

const (
	restartPause = 2 * time.Second
	// admissionPatience is how long a build without a host is watched for such a failure.
	admissionPatience = time.Minute
)

// wasDenied recognizes a build that its role failed before any command ran.
func wasDenied(build *cbtypes.Build) bool {
	return !isRunning(*build) && slices.ContainsFunc(build.Phases, func(phase cbtypes.BuildPhase) bool {
		return slices.Contains(beforeWork, string(phase.PhaseType)) && slices.ContainsFunc(phase.Contexts, func(detail cbtypes.PhaseContext) bool {
			return aws.ToString(detail.StatusCode) == "ACCESS_DENIED"
		})
	})
}

// buildRoleIsNew is false too if the role cannot be read.
func (e *environment) buildRoleIsNew(ctx context.Context) bool {
	role, _ := e.findRole(ctx, e.buildRole())
	return role != nil && time.Since(aws.ToTime(role.CreateDate)) < settle.IAMLimit
}

// restartIfDenied gives a job of this process another build, and says whether it did.
func (e *environment) restartIfDenied(ctx context.Context, id sdk.JobID, build *cbtypes.Build) (bool, error) {
	job, own := e.started.Load(id)
	if !own || !wasDenied(build) || !e.buildRoleIsNew(ctx) {
		return false, nil
	}
	retry.Tell(ctx, fmt.Sprintf("the new role %s does not work yet, so the job of %s is started again", e.buildRole(), id.Step))
	if err := settle.Sleep(ctx, restartPause); err != nil {
		return false, err
	}
	return true, e.ensureBuild(ctx, id, job.(sdk.Job), build)
}

var errNotAdmitted = errors.New("the build has not begun")

// startWatched is for a build that no host follows. Under a new role, it
// waits until the build has begun, and starts another if it was denied.
func (e *environment) startWatched(ctx context.Context, start func() (*cbtypes.Build, error)) (build *cbtypes.Build, err error) {
	if !e.buildRoleIsNew(ctx) {
		return start()
	}
	denied := func(error) bool { return build != nil && wasDenied(build) }
	err = settle.ForIAM(ctx, denied, func() error {
		build, err = start()
		if err != nil {
			return err
		}
		build = e.awaitAdmission(ctx, build)
		if wasDenied(build) {
			return errors.New(failureOf(build))
		}
		return nil
	})
	return build, err
}

// awaitAdmission returns the last that it saw of a build. It has no error, since the build has started in any case.
func (e *environment) awaitAdmission(ctx context.Context, build *cbtypes.Build) *cbtypes.Build {
	waiting := func(err error) bool { return errors.Is(err, errNotAdmitted) }
	_ = settle.RetryFor(ctx, admissionPatience, waiting, func() error {
		found, err := e.buildsNamed(ctx, aws.ToString(build.ProjectName), []string{aws.ToString(build.Id)})
		if err != nil {
			return err
		}
		if len(found) > 0 {
			build = &found[0]
		}
		failed := build.BuildStatus != cbtypes.StatusTypeInProgress
		if isRunning(*build) && (failed || slices.Contains(beforeWork, aws.ToString(build.CurrentPhase))) {
			return errNotAdmitted
		}
		return nil
	})
	return build
}
