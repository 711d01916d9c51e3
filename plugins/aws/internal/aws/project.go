package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/codebuild"
	cbtypes "github.com/aws/aws-sdk-go-v2/service/codebuild/types"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// projectDescription is how terrace knows its own projects.
	projectDescription = "Managed by terrace"

	defaultMinutes  = 480
	shortestMinutes = 5
	longestMinutes  = 2160
	// batchSize is the most projects or builds that CodeBuild returns at once.
	batchSize = 100
)

// project is what terrace sets of a CodeBuild project.
type project struct {
	name      string
	compute   cbtypes.ComputeType
	image     string
	minutes   int32
	variables map[string]string
	vpc       *cbtypes.VpcConfig
}

// projectFor returns a project that runs the job when it is started with no overrides.
func (n names) projectFor(name, id string, compute cbtypes.ComputeType, job sdk.Job) (project, error) {
	minutes := cmp.Or((job.Timeout+time.Minute-1)/time.Minute, defaultMinutes)
	if minutes > longestMinutes {
		return project{}, problem(fmt.Sprintf("CodeBuild ends a job after %d hours, and this one may take %s", longestMinutes/60, job.Timeout), "shorten the timeout")
	}
	variables, err := n.jobVariables(id, job)
	if err != nil {
		return project{}, err
	}
	vpc, err := vpcOf(job.Network)
	return project{name: name, compute: compute, image: images.For(job), minutes: int32(max(minutes, shortestMinutes)), variables: variables, vpc: vpc}, err
}

func variableList(variables map[string]string) []cbtypes.EnvironmentVariable {
	var list []cbtypes.EnvironmentVariable
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		list = append(list, cbtypes.EnvironmentVariable{Name: &name, Value: new(variables[name]), Type: cbtypes.EnvironmentVariableTypePlaintext})
	}
	return list
}

func variablesOf(environment *cbtypes.ProjectEnvironment) map[string]string {
	variables := map[string]string{}
	for _, variable := range optional.Value(environment).EnvironmentVariables {
		variables[aws.ToString(variable.Name)] = aws.ToString(variable.Value)
	}
	return variables
}

// projectsNamed returns those of the projects that exist.
func (e *environment) projectsNamed(ctx context.Context, names ...string) ([]cbtypes.Project, error) {
	var projects []cbtypes.Project
	for batch := range slices.Chunk(names, batchSize) {
		got, err := e.codebuild.BatchGetProjects(ctx, &codebuild.BatchGetProjectsInput{Names: batch})
		if err != nil {
			return nil, e.explain(err, "codebuild:BatchGetProjects", e.projectARN(batch[0]))
		}
		projects = append(projects, got.Projects...)
	}
	return projects, nil
}

func (e *environment) usesBuildRole(project cbtypes.Project) bool {
	return aws.ToString(project.ServiceRole) == e.roleARN(e.buildRole())
}

// setProject creates or updates a project, and writes nothing if it is as wanted.
func (e *environment) setProject(ctx context.Context, wanted project, setup sdk.Setup) error {
	// Another process may create the project between the look and the write.
	curable := func(err error) bool { return roleIsTooNew(err) || hasCode(err, "ResourceAlreadyExistsException") }
	return settle.ForIAM(ctx, curable, func() error {
		found, err := e.projectsNamed(ctx, wanted.name)
		switch {
		case err != nil:
			return err
		case len(found) == 0:
			return setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "project", Name: wanted.name}, func() error { return e.createProject(ctx, wanted) })
		case aws.ToString(found[0].Description) != projectDescription:
			return fmt.Errorf("%w: the CodeBuild project %s is not terrace's, whose description is %q; delete or rename it", sdk.ErrConflict, wanted.name, projectDescription)
		case e.projectIs(found[0], wanted):
			return nil
		}
		return setup.Do(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "project", Name: wanted.name}, func() error { return e.updateProject(ctx, wanted) })
	})
}

func (e *environment) projectIs(actual cbtypes.Project, wanted project) bool {
	environment, logs := optional.Value(actual.Environment), optional.Value(optional.Value(actual.LogsConfig).CloudWatchLogs)
	return e.usesBuildRole(actual) &&
		aws.ToString(optional.Value(actual.Source).Buildspec) == buildspec &&
		environment.ComputeType == wanted.compute &&
		aws.ToString(environment.Image) == wanted.image &&
		aws.ToInt32(actual.TimeoutInMinutes) == wanted.minutes &&
		maps.Equal(variablesOf(actual.Environment), wanted.variables) &&
		sameVPC(actual.VpcConfig, wanted.vpc) &&
		logs.Status == cbtypes.LogsConfigStatusTypeEnabled && aws.ToString(logs.GroupName) == e.logGroup()
}

func (e *environment) projectInput(wanted project) *codebuild.CreateProjectInput {
	return &codebuild.CreateProjectInput{
		Name: &wanted.name, Description: new(projectDescription), ServiceRole: new(e.roleARN(e.buildRole())),
		Source:    &cbtypes.ProjectSource{Type: cbtypes.SourceTypeNoSource, Buildspec: &buildspec},
		Artifacts: &cbtypes.ProjectArtifacts{Type: cbtypes.ArtifactsTypeNoArtifacts},
		Environment: &cbtypes.ProjectEnvironment{
			Type: cbtypes.EnvironmentTypeLinuxContainer, ComputeType: wanted.compute,
			Image: &wanted.image, ImagePullCredentialsType: pullerOf(wanted.image),
			EnvironmentVariables: variableList(wanted.variables),
		},
		LogsConfig: &cbtypes.LogsConfig{CloudWatchLogs: &cbtypes.CloudWatchLogsConfig{
			Status: cbtypes.LogsConfigStatusTypeEnabled, GroupName: new(e.logGroup()), StreamName: new(e.logGroup()),
		}},
		TimeoutInMinutes: &wanted.minutes,
		VpcConfig:        wanted.vpc,
		Tags:             []cbtypes.Tag{{Key: new(creatorKey), Value: new(creatorValue)}},
	}
}

func (e *environment) createProject(ctx context.Context, wanted project) error {
	// CodeBuild says the same of a missing role as of one that is too new.
	if role, err := e.findRole(ctx, e.buildRole()); err != nil {
		return err
	} else if role == nil {
		return fmt.Errorf("the role %s, which `terrace bootstrap` creates: %w", e.buildRole(), sdk.ErrNotFound)
	}
	_, err := e.codebuild.CreateProject(ctx, e.projectInput(wanted))
	return e.explain(err, "codebuild:CreateProject", e.projectARN(wanted.name))
}

func (e *environment) updateProject(ctx context.Context, wanted project) error {
	input := e.projectInput(wanted)
	_, err := e.codebuild.UpdateProject(ctx, &codebuild.UpdateProjectInput{
		Name: input.Name, ServiceRole: input.ServiceRole, Source: input.Source, Artifacts: input.Artifacts,
		Environment: input.Environment, LogsConfig: input.LogsConfig, TimeoutInMinutes: input.TimeoutInMinutes,
		// Only an empty config detaches a project; none at all leaves it as it is.
		VpcConfig: cmp.Or(input.VpcConfig, &cbtypes.VpcConfig{}),
	})
	return e.explain(err, "codebuild:UpdateProject", e.projectARN(wanted.name))
}

func (e *environment) deleteProject(ctx context.Context, name string, setup sdk.Setup) error {
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "project", Name: name}, func() error {
		_, err := e.codebuild.DeleteProject(ctx, &codebuild.DeleteProjectInput{Name: &name})
		return e.explain(unless(err, noResource), "codebuild:DeleteProject", e.projectARN(name))
	})
}
