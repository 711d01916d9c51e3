package aws

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/codebuild"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

// script stores a shell script as a program.
func script(t *testing.T, e *environment, name, body string) sdk.Program {
	t.Helper()
	content := "#!/bin/sh\n" + body + "\n"
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	key := "terrace/programs/$HOME 100% " + digest
	put(t, e, key, content)
	return sdk.Program{Name: name, Key: key, SHA256: digest}
}

func jobOf(programs ...sdk.Program) sdk.Job { return sdk.Job{Programs: programs, Timeout: time.Hour} }

// await returns a job's status once no build is left running.
func (a account) await(t *testing.T, e *environment, id sdk.JobID) sdk.JobStatus {
	t.Helper()
	a.AwaitBuilds()
	status := got(e.JobStatus(t.Context(), id))(t)
	if !status.Ended {
		t.Fatalf("JobStatus = %+v", status)
	}
	return status
}

var awkwardArgs = []string{"plain", "", "two words", `'single' "double"`, "$HOME `id` $(id) ${x}", "*", "line\nbreak\n", `back\slash \0101 \c`, "100%012,", "-n", "日本語", "\x011", "\xff"}

func TestJobs(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	e := prepared(t, "dev")
	idle := script(t, e, "idle", "true")
	wantError(t, e.StartJob(ctx, sdk.JobID{Step: "net", ID: "early"}, jobOf(idle)), sdk.ErrNotFound, "dev-build-eu-north-1")
	expect.OK(t, e.PrepareJobs(ctx, sdk.Setup{}))

	t.Run("runs the first program with its arguments", func(t *testing.T) {
		out := filepath.Join(t.TempDir(), "out")
		job := jobOf(script(t, e, "first", `printf '%s\0' "$@" "$("${0%/*}/second")" "$TERRACE_AWS_JOB" "$(ls -ld "${0%/*}" | cut -c-10)" >'`+out+"'"), script(t, e, "second", "echo beside"))
		job.Args = awkwardArgs
		id := sdk.JobID{Step: "net", ID: "job-1"}
		expect.OK(t, e.StartJob(ctx, id, job))
		// Another process finds the job, and its repeat starts nothing.
		other := open(t, "dev")
		wantList(t, "a repeat's writes", a.writes(func() { expect.OK(t, other.StartJob(ctx, id, job)) }))
		status := a.await(t, open(t, "dev"), id)
		if status.Failure != "" || !strings.HasPrefix(status.URL, "https://console.aws.amazon.com/codesuite/codebuild/123456789012/projects/dev-terrace_step_net/build/") {
			t.Fatalf("JobStatus = %+v", status)
		}
		wantList(t, "what the program saw", strings.Split(string(got(os.ReadFile(out))(t)), "\x00"), slices.Concat(awkwardArgs, []string{"beside", "job-1", "drwx------", ""})...)
		if calls := a.during(func() { got(e.JobStatus(ctx, id))(t) }); len(calls) != 1 {
			t.Errorf("a poll takes %v, want BatchGetBuilds alone", calls)
		}
	})
	t.Run("refuses a changed program", func(t *testing.T) {
		ran := filepath.Join(t.TempDir(), "ran")
		second := script(t, e, "second", "echo original")
		put(t, e, second.Key, "#!/bin/sh\necho changed\n")
		id := sdk.JobID{Step: "net", ID: "job-2"}
		wantList(t, "a later job's writes", a.writes(func() { expect.OK(t, e.StartJob(ctx, id, jobOf(script(t, e, "first", "touch '"+ran+"'"), second))) }), "PutObject", "StartBuild")
		wantText(t, a.await(t, e, id).Failure, "FAILED in phase BUILD", "terrace: second has the digest")
		if _, err := os.Stat(ran); err == nil {
			t.Error("the first program ran")
		}
	})
	t.Run("shows the end of the log", func(t *testing.T) {
		id := sdk.JobID{Step: "net", ID: "job-3"}
		expect.OK(t, e.StartJob(ctx, id, jobOf(script(t, e, "noisy", "seq -f 'line %g' 100; exit 7"))))
		failure := a.await(t, e, id).Failure
		wantText(t, failure, "exit status 7", "line 90\n", "line 100")
		if strings.Contains(failure, "line 50") || strings.Contains(failure, "terrace_") {
			t.Errorf("the failure says too much: %s", failure)
		}
	})
	t.Run("leaves a job at work alone", func(t *testing.T) {
		pipe, id := filepath.Join(t.TempDir(), "pipe"), sdk.JobID{Step: "net", ID: "job-4"}
		expect.OK(t, syscall.Mkfifo(pipe, 0o600))
		expect.OK(t, e.StartJob(ctx, id, jobOf(script(t, e, "slow", "cat '"+pipe+"'"))))
		// The pipe opens once the job reads it, and the job ends when it closes.
		held := got(os.OpenFile(pipe, os.O_WRONLY, 0))(t)
		defer held.Close()
		wantList(t, "the writes", a.writes(func() {
			expect.OK(t, e.EndJob(ctx, id))
			wantError(t, e.Remove(ctx, sdk.Removal{}, sdk.Setup{}), sdk.ErrConflict, "dev-terrace_step_net", "wait for it, or press Ctrl-C")
		}))
		expect.OK(t, held.Close())
		if status := a.await(t, e, id); status.Failure != "" {
			t.Errorf("JobStatus = %+v", status)
		}
	})
	t.Run("starts again what a new role failed", func(t *testing.T) {
		id := sdk.JobID{Step: "net", ID: "job-5"}
		a.DenyBuilds(1)
		expect.OK(t, e.StartJob(ctx, id, jobOf(idle)))
		a.AwaitBuilds()
		expect.Equal(t, "ended, after the denial", got(e.JobStatus(ctx, id))(t).Ended, false)
		expect.Equal(t, "the failure", a.await(t, e, id).Failure, "")

		expect.OK(t, e.SetAgent(ctx, sdk.AgentSpec{Run: jobOf(idle), Update: jobOf(idle)}, sdk.Setup{}))
		a.DenyBuilds(1)
		before := len(a.Builds())
		got(e.StartAgent(ctx, "run", nil))(t)
		a.AwaitBuilds()
		var statuses []string
		for _, build := range a.Builds()[before:] {
			statuses = append(statuses, build.Status)
		}
		wantList(t, "the agent's builds", statuses, "FAILED", "SUCCEEDED")
	})
	t.Run("names the limit of a new account", func(t *testing.T) {
		id := sdk.JobID{Step: "net", ID: "job-6"}
		a.CapBuilds(45, 45*time.Minute)
		defer a.CapBuilds(0, 0)
		expect.OK(t, e.StartJob(ctx, id, jobOf(idle)))
		status := a.await(t, e, id)
		expect.Equal(t, "the limit", status.Limit, 45*time.Minute)
		wantText(t, status.Failure, "TIMED_OUT", "45 minutes", "new account")
	})
	t.Run("keeps a build that does not show its network yet", func(t *testing.T) {
		a.ShowVPCLate(true)
		defer a.ShowVPCLate(false)
		id, job := sdk.JobID{Step: "late", ID: "job-7"}, jobOf(idle)
		job.Network = &sdk.Network{ID: "vpc-1", Subnets: []string{"subnet-1"}, SecurityGroups: []string{"sg-1"}}
		wantList(t, "the writes", a.writes(func() { expect.OK(t, e.StartJob(ctx, id, job)) })[:2], "CreateProject", "StartBuild")
		expect.Equal(t, "the failure", a.await(t, e, id).Failure, "")
	})
	t.Run("queued", func(t *testing.T) { checkQueuedJobs(t, a, e, idle) })
}

// checkQueuedJobs holds its builds back, so none of them runs.
func checkQueuedJobs(t *testing.T, a account, e *environment, idle sdk.Program) {
	ctx, project := t.Context(), e.stepProject("apps")
	defer a.HoldBuilds()()
	job := jobOf(idle)
	job.ImageVersion, job.Timeout = "v1.20.0", 61*time.Second
	job.Network = &sdk.Network{ID: "vpc-1", Subnets: []string{"subnet-2", "subnet-1"}, SecurityGroups: []string{"sg-1"}}
	first, second := sdk.JobID{Step: "apps", ID: "first"}, sdk.JobID{Step: "apps", ID: "second"}
	expect.OK(t, e.StartJob(ctx, first, job))
	build := got(e.findBuild(ctx, first, allPages))(t)
	if *build.VpcConfig.VpcId != "vpc-1" || *build.TimeoutInMinutes != 5 || *build.Environment.Image != images.For(job) || build.Environment.ImagePullCredentialsType != "SERVICE_ROLE" {
		t.Errorf("the build is %+v in %+v", build, build.Environment)
	}

	a.SetBuildQuota(1)
	wantError(t, e.StartJob(ctx, second, job), sdk.ErrTryAgain)
	a.SetBuildQuota(-1)
	wantError(t, errorOf(e.JobStatus(ctx, second)), sdk.ErrNotFound)
	expect.OK(t, e.EndJob(ctx, second))

	// Another host attaches the project again between this one's update and its start.
	rival := open(t, "dev")
	contested := openBefore(t, "dev", "StartBuild", func() {
		got(rival.codebuild.UpdateProject(ctx, &codebuild.UpdateProjectInput{Name: &project, VpcConfig: build.VpcConfig}))(t)
	})
	wantList(t, "the writes", a.writes(func() { expect.OK(t, contested.StartJob(ctx, second, jobOf(idle))) }),
		"UpdateProject", "StartBuild", "StopBuild", "UpdateProject", "StartBuild")
	if found := got(e.findBuild(ctx, second, allPages))(t); !isRunning(*found) || !sameVPC(found.VpcConfig, nil) {
		t.Errorf("the job's build is %+v", found)
	}

	for _, id := range []sdk.JobID{first, second} {
		expect.OK(t, e.EndJob(ctx, id))
	}
	wantText(t, a.await(t, e, second).Failure, "STOPPED")
	// These push the first job beyond the first page.
	for errorOf(open(t, "dev").findBuild(ctx, first, 1)) == nil {
		started := got(e.codebuild.StartBuild(ctx, &codebuild.StartBuildInput{ProjectName: &project}))(t)
		expect.OK(t, e.stopBuild(ctx, started.Build))
	}
	wantText(t, a.await(t, open(t, "dev"), first).Failure, "STOPPED")
}

func TestImages(t *testing.T) {
	for _, test := range []struct{ image, version, want string }{
		{"", "", "aws/codebuild/standard:7.0"},
		{"", "v1.15.9", "public.ecr.aws/entigolabs/entigo-infralib-base:v1.15.9"},
		{"", "v1.16.0-rc1", "public.ecr.aws/entigolabs/entigo-infralib-aws:v1.16.0-rc1"},
		{"", "latest", "public.ecr.aws/entigolabs/entigo-infralib-aws:latest"},
		{"registry.example/tools", "v1", "registry.example/tools:v1"},
		{"registry.example/tools@sha256:00", "", "registry.example/tools@sha256:00"},
	} {
		if image := images.For(sdk.Job{Image: test.image, ImageVersion: test.version}); image != test.want {
			t.Errorf("%q at %q is %s, want %s", test.image, test.version, image, test.want)
		}
	}
}

func TestJobsThatCodeBuildWouldRefuse(t *testing.T) {
	program := sdk.Program{Name: "terrace", Key: "key", SHA256: strings.Repeat("0", 64)}
	for message, spoil := range map[string]func(*sdk.Job){
		"no program":      func(job *sdk.Job) { job.Programs = nil },
		"needs a name":    func(job *sdk.Job) { job.Programs[0].Name = "../up" },
		"NUL":             func(job *sdk.Job) { job.Args = []string{"a\x00"} },
		"36 hours":        func(job *sdk.Job) { job.Timeout = 37 * time.Hour },
		"id of the VPC":   func(job *sdk.Job) { job.Network = &sdk.Network{} },
		"1 to 16 subnets": func(job *sdk.Job) { job.Network = &sdk.Network{ID: "vpc-1"} },
		"1 to 5 security": func(job *sdk.Job) {
			job.Network = &sdk.Network{ID: "vpc-1", Subnets: []string{"a"}, SecurityGroups: strings.Fields("a b c d e f")}
		},
	} {
		job := jobOf(program)
		spoil(&job)
		wantError(t, errorOf(names{}.projectFor("name", "id", "", job)), nil, message)
	}
}
