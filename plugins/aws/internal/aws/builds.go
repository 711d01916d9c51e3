package aws

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codebuild"
	cbtypes "github.com/aws/aws-sdk-go-v2/service/codebuild/types"

	"github.com/terrace-iac/terrace/sdk"
)

const allPages = math.MaxInt

func (e *environment) JobStatus(ctx context.Context, id sdk.JobID) (sdk.JobStatus, error) {
	if id == (sdk.JobID{}) {
		return e.ownStatus(ctx)
	}
	build, err := e.findBuild(ctx, id, allPages)
	if err != nil {
		return sdk.JobStatus{}, err
	}
	e.builds.Store(id, aws.ToString(build.Id))
	restarted, err := e.restartIfDenied(ctx, id, build)
	if restarted || err != nil {
		return sdk.JobStatus{}, err
	}
	status := e.statusOf(build)
	if status.Ended && build.BuildStatus != cbtypes.StatusTypeSucceeded {
		status.Failure = strings.TrimSpace(failureOf(build) + "\n" + e.lastLogLines(ctx, build.Logs))
	}
	return status, nil
}

// ownStatus is that of the build in which this process runs.
func (e *environment) ownStatus(ctx context.Context) (sdk.JobStatus, error) {
	id := os.Getenv(buildVariable)
	if id == "" {
		return sdk.JobStatus{}, fmt.Errorf("this is no job: %w", sdk.ErrNotFound)
	}
	project, _, _ := strings.Cut(id, ":")
	builds, err := e.buildsNamed(ctx, project, []string{id})
	if err != nil {
		return sdk.JobStatus{}, err
	}
	if len(builds) == 0 {
		return sdk.JobStatus{}, fmt.Errorf("the build %s: %w", id, sdk.ErrNotFound)
	}
	return e.statusOf(&builds[0]), nil
}

// statusOf takes the limit from the build, because CodeBuild cuts it in a new account whatever was asked for.
func (n names) statusOf(build *cbtypes.Build) sdk.JobStatus {
	status := sdk.JobStatus{Ended: !isRunning(*build), URL: n.buildURL(build), Limit: time.Duration(aws.ToInt32(build.TimeoutInMinutes)) * time.Minute}
	for _, phase := range build.Phases {
		// The time in the queue has a limit of its own.
		if phase.PhaseType == cbtypes.BuildPhaseTypeProvisioning {
			status.Began = aws.ToTime(phase.StartTime)
		}
	}
	return status
}

// isRunning includes a build that has failed or was stopped, but is still winding down.
func isRunning(build cbtypes.Build) bool { return !build.BuildComplete }

// findBuild returns the newest build of a job, looking through at most some pages.
func (e *environment) findBuild(ctx context.Context, id sdk.JobID, pages int) (*cbtypes.Build, error) {
	if err := e.needPrefix(); err != nil {
		return nil, err
	}
	project := e.stepProject(id.Step)
	if known, ok := e.builds.Load(id); ok {
		builds, err := e.buildsNamed(ctx, project, []string{known.(string)})
		if err != nil {
			return nil, err
		}
		if len(builds) > 0 {
			return &builds[0], nil
		}
	}
	build, err := e.newestBuild(ctx, project, pages, func(build cbtypes.Build) bool { return variablesOf(build.Environment)[jobVariable] == id.ID })
	if build == nil && err == nil {
		err = fmt.Errorf("the job %s of the project %s: %w", id.ID, project, sdk.ErrNotFound)
	}
	return build, err
}

// newestBuild returns nil if none of a project's builds matches.
func (e *environment) newestBuild(ctx context.Context, project string, pages int, matches func(cbtypes.Build) bool) (*cbtypes.Build, error) {
	// The newest come first by default. Asking for that order fails beyond 100 builds.
	list := codebuild.NewListBuildsForProjectPaginator(e.codebuild, &codebuild.ListBuildsForProjectInput{ProjectName: &project})
	for ; pages > 0 && list.HasMorePages(); pages-- {
		page, err := list.NextPage(ctx)
		if err != nil {
			return nil, e.explain(unless(err, noResource), "codebuild:ListBuildsForProject", e.projectARN(project))
		}
		builds, err := e.buildsNamed(ctx, project, page.Ids)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(builds, func(a, b cbtypes.Build) int {
			return cmp.Compare(aws.ToInt64(b.BuildNumber), aws.ToInt64(a.BuildNumber))
		})
		if i := slices.IndexFunc(builds, matches); i >= 0 {
			return &builds[i], nil
		}
	}
	return nil, nil
}

func (e *environment) buildsNamed(ctx context.Context, project string, ids []string) ([]cbtypes.Build, error) {
	var builds []cbtypes.Build
	for batch := range slices.Chunk(ids, batchSize) {
		got, err := e.codebuild.BatchGetBuilds(ctx, &codebuild.BatchGetBuildsInput{Ids: batch})
		if err != nil {
			return nil, e.explain(err, "codebuild:BatchGetBuilds", e.projectARN(project))
		}
		builds = append(builds, got.Builds...)
	}
	return builds, nil
}

// failureOf names the first phase that went wrong.
func failureOf(build *cbtypes.Build) string {
	failure := "the build ended as " + string(build.BuildStatus)
	for _, phase := range build.Phases {
		if phase.PhaseStatus == "" || phase.PhaseStatus == cbtypes.StatusTypeSucceeded {
			continue
		}
		failure += " in phase " + string(phase.PhaseType)
		for _, detail := range phase.Contexts {
			message := aws.ToString(detail.Message)
			// A failed command is quoted whole, and here that is the whole script.
			if _, reason, found := strings.Cut(message, ". Reason: "); found && strings.HasPrefix(message, "Error while executing command") {
				message = reason
			}
			if message != "" {
				failure += ": " + message
			}
		}
		break
	}
	timedOut := func(phase cbtypes.BuildPhase) bool { return phase.PhaseStatus == cbtypes.StatusTypeTimedOut }
	if slices.ContainsFunc(build.Phases, timedOut) {
		failure += fmt.Sprintf("\nIts limit was %d minutes. CodeBuild gives a new account at most 45, which AWS Support can raise.", aws.ToInt32(build.TimeoutInMinutes))
	}
	return failure
}

var consoles = map[string]string{
	"aws":        "console.aws.amazon.com",
	"aws-cn":     "console.amazonaws.cn",
	"aws-us-gov": "console.amazonaws-us-gov.com",
	"aws-eusc":   "console.amazonaws-eusc.eu",
}

// buildURL gives the ARN in a partition whose console is not public.
func (n names) buildURL(build *cbtypes.Build) string {
	console, known := consoles[n.partition]
	if !known {
		return aws.ToString(build.Arn)
	}
	return fmt.Sprintf("https://%s/codesuite/codebuild/%s/projects/%s/build/%s/?region=%s",
		console, n.account, aws.ToString(build.ProjectName), url.QueryEscape(aws.ToString(build.Id)), n.region)
}
