package aws

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/codebuild"
	cbtypes "github.com/aws/aws-sdk-go-v2/service/codebuild/types"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline"
	cptypes "github.com/aws/aws-sdk-go-v2/service/codepipeline/types"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"
	schedulertypes "github.com/aws/aws-sdk-go-v2/service/scheduler/types"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

// installInfralib leaves what the Infralib agent does after bootstrap and a run of the step net.
func installInfralib(t *testing.T, prefix string) *environment {
	t.Helper()
	e, ctx := readyForJobs(t, prefix), t.Context()
	put(t, e, infralibSource, "")
	put(t, e, "steps/"+prefix+"-net/main.tf", "")
	for role, service := range map[string]string{e.infralibPipelineRole(): "codepipeline", e.infralibScheduleRole(): "scheduler"} {
		expect.OK(t, e.setPolicy(ctx, role, policy{{Effect: allow, Action: values{"codepipeline:StartPipelineExecution"}, Resource: values{"*"}}}, sdk.Setup{}))
		expect.OK(t, e.createRole(ctx, role, trusting("Service", service+".amazonaws.com")))
		expect.OK(t, e.attachToRole(ctx, role, e.policyARN(role)))
	}
	for _, name := range append(e.infralibAgents(), prefix+"-net") {
		project := &codebuild.CreateProjectInput{
			Name: &name, ServiceRole: new(e.roleARN(e.buildRole())),
			Source:      &cbtypes.ProjectSource{Type: "NO_SOURCE", Buildspec: new("version: 0.2\nphases: {build: {commands: ['true']}}\n")},
			Artifacts:   &cbtypes.ProjectArtifacts{Type: "NO_ARTIFACTS"},
			Environment: &cbtypes.ProjectEnvironment{Type: "LINUX_CONTAINER", ComputeType: "BUILD_GENERAL1_SMALL", Image: new("public.ecr.aws/entigolabs/entigo-infralib-agent:latest")},
		}
		expect.OK(t, settle.Retry(ctx, roleIsTooNew, func() error { return errorOf(e.codebuild.CreateProject(ctx, project)) }))
		addPipeline(t, e, name)
	}
	addPipeline(t, e, prefix+"-net-destroy")
	schedule := &scheduler.CreateScheduleInput{
		Name: new(e.infralibSchedule()), ScheduleExpression: new("cron(0 6 * * ? *)"), FlexibleTimeWindow: &schedulertypes.FlexibleTimeWindow{Mode: "OFF"},
		Target: &schedulertypes.Target{Arn: new(e.pipelineARN(prefix + "-agent-update")), RoleArn: new(e.roleARN(e.infralibScheduleRole()))},
	}
	expect.OK(t, settle.Retry(ctx, roleIsTooNew, func() error { return errorOf(e.scheduler.CreateSchedule(ctx, schedule)) }))
	return e
}

func addPipeline(t *testing.T, e *environment, name string) {
	got(e.codepipeline.CreatePipeline(t.Context(), &codepipeline.CreatePipelineInput{Pipeline: &cptypes.PipelineDeclaration{
		Name: &name, RoleArn: new(e.roleARN(e.infralibPipelineRole())), ArtifactStore: &cptypes.ArtifactStore{Type: "S3", Location: new(e.bucket())},
		Stages: []cptypes.StageDeclaration{{Name: new("Source"), Actions: []cptypes.ActionDeclaration{}}, {Name: new("Run"), Actions: []cptypes.ActionDeclaration{}}},
	}}))(t)
}

func TestAnExecutionBeforeADisabledTransitionIsParked(t *testing.T) {
	stages := func(enabled bool) []cptypes.StageState {
		return []cptypes.StageState{{}, {InboundTransitionState: &cptypes.TransitionState{Enabled: enabled}, InboundExecution: &cptypes.StageExecution{PipelineExecutionId: new("first")}}}
	}
	if !isParked("first", stages(false)) || isParked("first", stages(true)) || isParked("second", stages(false)) {
		t.Error("only the execution that waits at a disabled transition is parked")
	}
}

// infralibPolicy has the rights that the Infralib agent gives its service account.
func infralibPolicy(n names) policy {
	allowed := func(resources values, actions ...string) statement {
		return statement{Effect: allow, Action: actions, Resource: resources}
	}
	return policy{
		allowed(values{n.bucketARN(), n.objectARN("*")}, "s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:GetBucketPolicy", "s3:GetLifecycleConfiguration"),
		allowed(values{n.projectARN(n.prefix + "-*")}, "codebuild:CreateProject", "codebuild:BatchGetProjects", "codebuild:UpdateProject"),
		allowed(values{n.pipelineARN(n.prefix + "-*")}, "codepipeline:GetPipeline", "codepipeline:GetPipelineState", "codepipeline:ListPipelineExecutions"),
		allowed(values{n.lockTableARN()}, "dynamodb:DescribeTable"),
		allowed(values{"*"}, "logs:DescribeLogGroups", "logs:GetLogEvents", "ssm:GetParameter"),
		allowed(values{n.roleARN(n.buildRole()), n.roleARN(n.infralibPipelineRole()), n.roleARN(n.infralibScheduleRole())}, "iam:GetRole", "iam:PassRole"),
		allowed(values{n.scheduleARN(n.infralibSchedule())}, "scheduler:GetSchedule"),
	}
}
