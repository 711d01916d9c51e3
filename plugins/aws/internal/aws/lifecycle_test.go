package aws

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

const daily = "0 6 * * ? *"

// agentOf returns an agent whose jobs append their arguments to a file.
func agentOf(t *testing.T, e *environment, cron string) (spec sdk.AgentSpec, log string) {
	log = filepath.Join(t.TempDir(), "log")
	program := script(t, e, "terrace", `echo "$@" >>'`+log+"'")
	spec = sdk.AgentSpec{Run: jobOf(program), Update: jobOf(program), Cron: cron}
	spec.Run.Args, spec.Update.Args = []string{"run"}, []string{"update"}
	return spec, log
}

func settingAgent(t *testing.T, e *environment, spec sdk.AgentSpec) change {
	return func(setup sdk.Setup) error { return e.SetAgent(t.Context(), spec, setup) }
}

func removing(t *testing.T, e *environment, removal sdk.Removal) change {
	return func(setup sdk.Setup) error { return e.Remove(t.Context(), removal, setup) }
}

// bootstrapping is all that terrace sets up, in the host's order.
func bootstrapping(t *testing.T, e *environment) change {
	job := jobOf(sdk.Program{Name: "terrace", Key: "terrace/programs/0", SHA256: "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"})
	return func(setup sdk.Setup) error {
		if err := e.Prepare(t.Context(), setup); err != nil {
			return err
		}
		if err := e.PrepareJobs(t.Context(), setup); err != nil {
			return err
		}
		if err := e.SetAgent(t.Context(), sdk.AgentSpec{Run: job, Update: job, Cron: daily, TakeOver: true}, setup); err != nil {
			return err
		}
		return errorOf(e.SetServiceAccount(t.Context(), sdk.ServiceAccountSpec{}, setup))
	}
}

var everything = sdk.Removal{Bucket: true, ServiceAccount: true}

func TestLifecycle(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	t.Run("from an empty account and back", func(t *testing.T) {
		e := open(t, "dev")
		a.checkChange(t, removing(t, e, everything))
		a.checkChange(t, bootstrapping(t, e),
			"create bucket dev-123456789012-eu-north-1", "create lock table dev-123456789012",
			"create service-linked role AWSServiceRoleForAutoScaling", "create log group dev-log",
			"create policy dev-build-eu-north-1", "create role dev-build-eu-north-1",
			"create project dev-terrace_agent_run", "create project dev-terrace_agent_update",
			"create role dev-terrace_schedule-eu-north-1", "create schedule dev-terrace_agent_update",
			"create policy dev-service-account-eu-north-1", "create user dev-service-account-eu-north-1", "create access key dev-service-account-eu-north-1")
		a.checkChange(t, removing(t, e, sdk.Removal{}),
			"delete schedule dev-terrace_agent_update", "delete project dev-terrace_agent_run", "delete project dev-terrace_agent_update",
			"delete log group dev-log", "delete role dev-terrace_schedule-eu-north-1",
			"delete role dev-build-eu-north-1", "delete policy dev-build-eu-north-1", "keep lock table dev-123456789012")

		for version := range 3 {
			put(t, e, "state.yaml", strconv.Itoa(version))
		}
		expect.OK(t, e.Delete(ctx, "state.yaml", sdk.Condition{}))
		got(e.s3.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: new(e.bucket()), Key: new("half")}))(t)
		expect.OK(t, e.SetParameter(ctx, "/entigo-infralib/dev-service-account-eu-north-1/access_key_id", "old"))
		expect.OK(t, e.SetParameter(ctx, "custom", "stays"))
		key := got(e.findUser(ctx, e.serviceAccount()))(t).keys[0]
		a.checkChange(t, removing(t, e, everything),
			"delete access key "+key, "delete user dev-service-account-eu-north-1", "delete policy dev-service-account-eu-north-1",
			"delete parameter /entigo-infralib/dev-service-account-eu-north-1/access_key_id",
			"delete lock table dev-123456789012", "delete bucket dev-123456789012-eu-north-1")
		wantList(t, "what is left", a.Inventory(), "parameter custom")
	})
	t.Run("resumed after each write", func(t *testing.T) {
		e := open(t, "shaky")
		expect.OK(t, e.createAutoscalingRole(ctx, sdk.Setup{})) // The other subtests share it.
		wantList(t, "the writes that failed", a.stumble(t, bootstrapping(t, e)),
			"CreateBucket", "PutPublicAccessBlock", "PutBucketVersioning", "PutBucketTagging", "PutBucketLifecycleConfiguration", "PutBucketPolicy", "CreateTable",
			"CreateLogGroup", "PutRetentionPolicy", "CreatePolicy", "CreateRole", "AttachRolePolicy", "UntagRole", "CreateProject",
			"CreateRole", "PutRolePolicy", "CreateSchedule", "CreatePolicy", "CreateUser", "AttachUserPolicy", "CreateAccessKey")
		a.checkSettled(t, bootstrapping(t, e))
		if attached := got(e.policiesOfRole(ctx, e.buildRole()))(t); len(attached) != 2 {
			t.Errorf("the build role has %q", attached)
		}
		put(t, e, "state.yaml", "")
		if failed := a.stumble(t, removing(t, e, everything)); !slices.Contains(failed, "DeleteObjects") || failed[len(failed)-1] != "DeleteBucket" {
			t.Errorf("the writes that failed are %q", failed)
		}
		wantList(t, "what is left", a.holdings("shaky"))
	})
	t.Run("an existing build role is never changed", func(t *testing.T) {
		e := prepared(t, "narrow")
		expect.OK(t, e.createRole(ctx, e.buildRole(), trusting("Service", "codebuild.amazonaws.com")))
		a.checkChange(t, func(setup sdk.Setup) error { return e.PrepareJobs(ctx, setup) }, "create log group narrow-log")
	})
	t.Run("agent", func(t *testing.T) { checkAgent(t, a) })
}

func checkAgent(t *testing.T, a account) {
	e, ctx := readyForJobs(t, "auto"), t.Context()
	wantError(t, errorOf(e.StartAgent(ctx, "run", nil)), sdk.ErrNotFound, "terrace bootstrap")
	spec, log := agentOf(t, e, "0 6 * * *")
	wantList(t, "the writes for a bad cron", a.writes(func() { wantError(t, e.SetAgent(ctx, spec, sdk.Setup{}), nil, "six fields") }))
	spec.Cron = ""
	a.checkChange(t, settingAgent(t, e, spec), "create project auto-terrace_agent_run", "create project auto-terrace_agent_update")
	spec.Cron = daily
	a.checkChange(t, settingAgent(t, e, spec), "create role auto-terrace_schedule-eu-north-1", "create schedule auto-terrace_agent_update")
	spec.Cron, spec.Update.Network = "0 7 * * ? *", &sdk.Network{ID: "vpc-1", Subnets: []string{"subnet-1"}, SecurityGroups: []string{"sg-1"}}
	a.checkChange(t, settingAgent(t, e, spec), "update project auto-terrace_agent_update", "update schedule auto-terrace_agent_update")

	wantText(t, got(e.StartAgent(ctx, "run", []string{"run", "--steps", "net"}))(t), "auto-terrace_agent_run")
	a.AwaitBuilds()
	a.FireSchedule(e.schedule())
	a.AwaitBuilds()
	if ran := string(got(os.ReadFile(log))(t)); ran != "run --steps net\nupdate\n" {
		t.Errorf("the agent ran %q", ran)
	}
	spec.Cron, spec.Update.Network = "", nil
	a.checkChange(t, settingAgent(t, e, spec), "update project auto-terrace_agent_update", "delete schedule auto-terrace_agent_update")
}

func TestTakeOver(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	fresh := prepared(t, "new")
	if calls := a.during(func() { wantList(t, "the rival", []string{got(fresh.Rival(ctx))(t)}, "") }); len(calls) != 1 || calls[0].Service != "s3" {
		t.Errorf("where the Infralib agent never ran, Rival calls %v", calls)
	}

	e, neighbour := installInfralib(t, "dev"), installInfralib(t, "dev-eu")
	a.SetExecution("dev-eu-net", "InProgress")
	wantText(t, got(e.Rival(ctx))(t), "schedule dev-agent-update")
	spec, _ := agentOf(t, e, daily)
	wantList(t, "the writes of refused calls", a.writes(func() {
		wantError(t, e.SetAgent(ctx, spec, sdk.Setup{}), sdk.ErrConflict, "terrace bootstrap")
		spec.TakeOver = true
		a.SetExecution("dev-net", "InProgress")
		wantError(t, e.SetAgent(ctx, spec, sdk.Setup{}), sdk.ErrConflict, "pipeline dev-net", "wait for it, or reject its approval")
		wantError(t, e.Remove(ctx, everything, sdk.Setup{}), sdk.ErrConflict, "pipeline dev-net")
	}))
	a.SetExecution("dev-net", "Succeeded")
	a.checkChange(t, settingAgent(t, e, spec),
		"delete schedule dev-agent-update", "delete pipeline dev-agent-run", "delete pipeline dev-agent-update", "delete project dev-agent-run", "delete project dev-agent-update",
		"create project dev-terrace_agent_run", "create project dev-terrace_agent_update", "create role dev-terrace_schedule-eu-north-1", "create schedule dev-terrace_agent_update")
	wantList(t, "the rival", []string{got(e.Rival(ctx))(t)}, "")
	for _, wayBack := range []string{"project dev-net", "pipeline dev-net", "pipeline dev-net-destroy", "role dev-agent-schedule-eu-north-1", "role dev-pipeline-eu-north-1"} {
		if !slices.Contains(a.Inventory(), wayBack) {
			t.Errorf("the %s is gone", wayBack)
		}
	}
	a.SetExecution("dev-net-destroy", "Stopping")
	wantText(t, got(e.Rival(ctx))(t), "pipeline dev-net-destroy")
	a.SetExecution("dev-net-destroy", "Stopped")

	untouched := a.holdings("dev-eu")
	expect.OK(t, e.Remove(ctx, everything, sdk.Setup{}))
	wantList(t, "what is left of dev and dev-eu", a.holdings("dev"), untouched...)

	a.SetExecution("dev-eu-net", "Failed")
	spec, _ = agentOf(t, neighbour, daily)
	spec.TakeOver = true
	wantList(t, "the writes that failed", a.stumble(t, settingAgent(t, neighbour, spec)),
		"DeleteSchedule", "DeletePipeline", "DeleteProject", "CreateProject", "CreateRole", "PutRolePolicy", "CreateSchedule")
	a.checkSettled(t, settingAgent(t, neighbour, spec))
}
