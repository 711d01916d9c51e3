package awstest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func projectJSON(name, role, spec, more string) string {
	return fmt.Sprintf(`{"name": %q, "serviceRole": %q, "source": {"type": "NO_SOURCE", "buildspec": %s}, "artifacts": {"type": "NO_ARTIFACTS"},
		"environment": {"type": "LINUX_CONTAINER", "image": "stock", "computeType": "BUILD_GENERAL1_SMALL", "environmentVariables": [{"name": "A", "value": "project"}]}
		%s}`, name, role, quoteJSON(spec), more)
}

// withProject returns an account that has the project "job".
func withProject(t *testing.T, spec string) (*Cloud, client) {
	t.Parallel()
	c := Start(t)
	admin := client{t, c, cliKey}
	logs := `, "logsConfig": {"cloudWatchLogs": {"status": "ENABLED", "groupName": "group", "streamName": "stream"}}`
	admin.must("codebuild:CreateProject", projectJSON("job", admin.role("build", "codebuild", ""), spec, logs))
	return c, admin
}

func TestABuildRunsAsItsRoleWithOnlyItsVariables(t *testing.T) {
	c, admin := withProject(t, `
version: 0.2
env: {shell: bash, variables: {A: spec, B: spec}}
phases:
  install:
    commands: ['greet() { echo "hello $*"; }']
  build:
    commands:
      - greet "$A $B $SECRET $PARAMETER [$(ls -A ~)] [$PWD$GOROOT]"
      - aws sts get-caller-identity --query Arn
      - exit 3
      - echo not reached
    finally: [echo at last]
  post_build:
    commands: [printf afterwards]
`)
	admin.must("secretsmanager:CreateSecret", `{"Name": "login", "SecretString": "{\"user\": \"kim\"}"}`)
	admin.must("ssm:PutParameter", `{"Name": "/a/b", "Value": "stored", "Type": "SecureString"}`)
	id := c.CLI("codebuild", "start-build", "--project-name", "job", "--query", "build.id", "--output", "text", "--environment-variables-override",
		"name=A,value=override", "name=SECRET,value=login:user,type=SECRETS_MANAGER", "name=PARAMETER,value=/a/b,type=PARAMETER_STORE")
	c.AwaitBuilds()

	b, stream := c.Builds()[0], "stream/"+strings.TrimPrefix(id, "job:")
	expect.Text(t, "the log", b.Log, "\nhello override spec kim stored [] [/tmp/", "/src]\n", "assumed-role/build/AWSCodeBuild-", "\nat last\n", "\nafterwards")
	if b.Status != "FAILED" || strings.Contains(b.Log, "not reached") {
		t.Errorf("the build is %s:\n%s", b.Status, b.Log)
	}
	expect.Text(t, "the build", c.CLI("codebuild", "batch-get-builds", "--ids", id), stream, "COMMAND_EXECUTION_ERROR", "Reason: exit status 3")
	expect.Text(t, "CloudWatch", admin.must("logs:GetLogEvents", fmt.Sprintf(`{"logGroupName": "group", "logStreamName": %q}`, stream)), `"at last\n"`)
}

func TestStoppingABuildKillsOtherSessionsToo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it takes /proc to find them")
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	c, admin := withProject(t, fmt.Sprintf(`
version: 0.2
phases:
  build:
    commands:
      - exec 4>%s; (setsid sleep 600 &); cd /; setsid sh -c 'echo >&4; exec sleep 600' >/dev/null 2>&1
`, pipe))
	admin.must("codebuild:StartBuild", `{"projectName": "job"}`)
	held, err := os.Open(pipe)
	check(t, err)
	defer held.Close()
	_, err = held.Read(make([]byte, 1))
	check(t, err)

	admin.must("codebuild:StopBuild", fmt.Sprintf(`{"id": %q}`, c.Builds()[0].ID))
	// The pipe ends with the last process that holds it.
	_, err = io.ReadAll(held)
	check(t, err)
	c.AwaitBuilds()
	if b := c.Builds()[0]; b.Status != "STOPPED" {
		t.Errorf("the build is %s", b.Status)
	}
}

const idleSpec = `{version: 0.2, phases: {build: {commands: ["true"]}}}`

func TestQueueQuotaTokensAndSchedules(t *testing.T) {
	c, admin := withProject(t, idleSpec)
	release := c.HoldBuilds()
	c.SetBuildQuota(2)
	for range 2 {
		admin.must("codebuild:StartBuild", `{"projectName": "job", "idempotencyToken": "once"}`)
	}
	admin.refused("mismatch", "codebuild:StartBuild", `{"projectName": "job", "idempotencyToken": "once", "imageOverride": "other"}`)
	admin.must("codebuild:StartBuild", `{"projectName": "job", "buildspecOverride": "version: 0.1"}`)
	admin.refused("AccountLimitExceededException", "codebuild:StartBuild", `{"projectName": "job"}`)
	if builds := c.Builds(); len(builds) != 2 || builds[0].Status != "QUEUED" {
		t.Fatalf("the builds are %+v", builds)
	}
	release()
	c.AwaitBuilds()

	role := admin.role("timer", "scheduler", `{"Effect": "Allow", "Action": "codebuild:StartBuild", "Resource": "arn:aws:codebuild:*:*:project/job"}`)
	c.CLI("scheduler", "create-schedule", "--name", "nightly", "--schedule-expression", "cron(0 3 * * ? *)", "--flexible-time-window", "Mode=OFF",
		"--target", "Arn="+c.arn("codebuild", "project/job")+",RoleArn="+role)
	fired := c.FireSchedule("nightly")
	c.AwaitBuilds()
	var statuses []string
	for _, b := range c.Builds() {
		statuses = append(statuses, b.Status)
	}
	if !slices.Equal(statuses, []string{"SUCCEEDED", "FAILED", "SUCCEEDED"}) {
		t.Errorf("the builds ended as %q", statuses)
	}
	expect.Text(t, "the first page", admin.must("codebuild:ListBuildsForProject", `{"projectName": "job"}`), `["`+fired, "nextToken")
	if got := c.CLI("codebuild", "list-builds-for-project", "--project-name", "job", "--query", "length(ids)"); got != "3" {
		t.Errorf("all pages have %s builds", got)
	}
	want := []string{"log-group group", "project job", "role build", "role timer", "schedule nightly"}
	if got := c.Inventory(); !slices.Equal(got, want) {
		t.Errorf("the inventory is %q", got)
	}
}

func TestProjectsAreHeldToTheLimits(t *testing.T) {
	c, admin := withProject(t, idleSpec)
	role := c.roleARN("build")
	admin.refused("project name", "codebuild:CreateProject", projectJSON("a.b", role, idleSpec, ""))
	admin.refused("ResourceAlreadyExistsException", "codebuild:CreateProject", projectJSON("job", role, idleSpec, ""))
	admin.refused("sts:AssumeRole", "codebuild:CreateProject", projectJSON("other", admin.role("stranger", "ec2", ""), idleSpec, ""))
	admin.refused("2160", "codebuild:UpdateProject", `{"name": "job", "timeoutInMinutes": 2161}`)
	admin.refused("security groups", "codebuild:UpdateProject",
		`{"name": "job", "vpcConfig": {"vpcId": "v", "subnets": ["s"], "securityGroupIds": ["1", "2", "3", "4", "5", "6"]}}`)
	admin.refused("CODEBUILD_", "codebuild:StartBuild", `{"projectName": "job", "environmentVariablesOverride": [{"name": "CODEBUILD_X"}]}`)
	admin.refused("100", "codebuild:BatchGetBuilds", `{"ids": [`+strings.Repeat(`"a",`, 100)+`"a"]}`)
	for config, want := range map[string]string{`{"vpcId": "v", "subnets": ["s"], "securityGroupIds": ["g"]}`: "v", `{}`: ""} {
		admin.must("codebuild:UpdateProject", `{"name": "job", "vpcConfig": `+config+`}`)
		if p := c.Projects()[0]; p.VPC.ID != want || p.Env["A"] != "project" {
			t.Errorf("after an update with %s the project is %+v", config, p)
		}
	}

	tested := client{t, c, adminKey}
	create := projectJSON("other", tested.role("new", "codebuild", ""), idleSpec, "")
	for range newRoleRefusals {
		tested.refused("not authorized to perform: sts:AssumeRole", "codebuild:CreateProject", create)
	}
	tested.must("codebuild:CreateProject", create)
	for range 3 {
		tested.must("codebuild:ListProjects", `{}`)
	}
	tested.refused("ThrottlingException", "codebuild:ListProjects", `{}`)
}
