package gcloud

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/run/v2"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gcloudtest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

var firstJob = sdk.JobID{Step: "Net_1", ID: "first"}

// job stores a shell script as the program.
func (f *fixture) job(script string, args ...string) sdk.Job {
	const key = "programs/odd $(key)?"
	testkit.Program(f.t, "curl")
	testkit.Program(f.t, "sha256sum")
	script = "#!/bin/sh\n" + script
	f.cloud.Put(f.bucket(), key, script)
	return sdk.Job{Programs: []sdk.Program{{Name: "worker", Key: key, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(script)))}}, Args: args, Timeout: time.Hour}
}

func TestAJobRunsOnceAndItsFailureHasItsLog(t *testing.T) {
	f, ctx := prepared(t), t.Context()
	job := f.job(`printf '<%s>\n' "$@" "$PROJECT_ID"; exit 7`, "$(ZONE) $$", "")
	f.cloud.LoseReply("run.jobs.run")
	other := got(f.open("dev", nil))(t)
	expect.OK(t, errors.Join(f.StartJob(ctx, firstJob, job), other.StartJob(ctx, firstJob, job)))
	f.cloud.AwaitExecutions()
	executions := f.cloud.Executions()
	expect.Equal(t, "executions and retries", []int{len(executions), int(executions[0].RetriedCount)}, []int{1, 0})
	expect.Equal(t, "the status", got(other.JobStatus(ctx, firstJob))(t), sdk.JobStatus{
		Began: got(time.Parse(time.RFC3339, executions[0].StartTime))(t), Limit: time.Hour,
		Ended: true, URL: executions[0].LogUri, Failure: "the task failed with exit code 7\n<$(ZONE) $$>\n<>\n<test-project>",
	})
	expect.OK(t, other.EndJob(ctx, firstJob))
	expect.Equal(t, "jobs", f.cloud.Inventory("job"), nil)
}

func TestTheLauncherWaitsForItsRolesAndCanUseGcloud(t *testing.T) {
	f, ctx := prepared(t), t.Context()
	job := f.job("echo ran")
	f.cloud.Fail("storage.objects.get", 403)
	expect.OK(t, f.StartJob(ctx, firstJob, job))
	f.cloud.AwaitExecutions()

	bin := t.TempDir()
	for _, tool := range strings.Fields("od tr sed sha256sum mktemp chmod rm") {
		expect.OK(t, os.Symlink(got(exec.LookPath(tool))(t), filepath.Join(bin, tool)))
	}
	// sh runs the file "storage", so that no file of this test has to be executable.
	expect.OK(t, os.Symlink("/bin/sh", filepath.Join(bin, "gcloud")))
	expect.OK(t, os.WriteFile(filepath.Join(bin, "storage"), []byte(`echo "$1 $3"; printf '#!/bin/sh\necho ran' >"$4"`), 0o600))
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", jobScript)
	shell.Dir, shell.Env = bin, []string{"PATH=" + bin}
	for _, variable := range f.cloud.Executions()[0].Template.Containers[0].Env {
		shell.Env = append(shell.Env, variable.Name+"="+variable.Value)
	}
	expect.Equal(t, "without curl", string(got(shell.CombinedOutput())(t)), "cp "+f.url(job.Programs[0].Key)+"\nran\n")
	if log := f.cloud.Executions()[0].Log; !strings.Contains(log, "403") || !strings.HasSuffix(log, "ran\n") {
		t.Errorf("the log with curl:\n%s", log)
	}
}

func TestJobsOfOneStepKeepTheirOwnImageAndNetwork(t *testing.T) {
	f, ctx := prepared(t), t.Context()
	plain, placed := f.job(""), f.job("")
	placed.ImageVersion, placed.Network = "v1.16.0", &sdk.Network{ID: "main", Subnets: []string{selfLinkStart + "projects/host/regions/europe-north1/subnetworks/a", "b"}}
	second := sdk.JobID{Step: firstJob.Step, ID: "second"}
	f.cloud.With(func(s *gcloudtest.State) { s.Hold, s.Quota = true, 1 })
	expect.OK(t, f.StartJob(ctx, firstJob, plain))
	wantError(t, f.StartJob(ctx, second, placed), sdk.ErrTryAgain, "Quota")
	expect.Equal(t, "a pending job has ended", got(f.JobStatus(ctx, firstJob))(t).Ended, false)
	wantError(t, f.Remove(ctx, sdk.Removal{}, sdk.Setup{}), sdk.ErrConflict, "has not ended; wait for it, or press Ctrl-C")
	expect.OK(t, f.EndJob(ctx, firstJob))
	f.cloud.AwaitExecutions()
	expect.OK(t, f.StartJob(ctx, second, placed))

	executions := f.cloud.Executions()
	expect.Equal(t, "cancelled", executions[0].CancelledCount, 1)
	expect.Equal(t, "images", []string{executions[0].Template.Containers[0].Image, executions[1].Template.Containers[0].Image}, []string{images.Stock, images.Infralib + ":v1.16.0"})
	expect.Equal(t, "the network", executions[1].Template.VpcAccess, &run.GoogleCloudRunV2VpcAccess{
		Egress: "PRIVATE_RANGES_ONLY", NetworkInterfaces: []*run.GoogleCloudRunV2NetworkInterface{{Network: "main", Subnetwork: "projects/host/regions/europe-north1/subnetworks/a"}},
	})

	sweep := func(setup sdk.Setup) error { return f.PrepareJobs(ctx, setup) }
	expect.Equal(t, "a sweep now", f.report(sweep), nil)
	f.cloud.With(func(s *gcloudtest.State) { s.Jobs[f.jobPath(f.stepJob(second))].CreateTime = "2020-01-01T00:00:00Z" })
	expect.Equal(t, "a sweep while the job has not ended", f.report(sweep), nil)
	got(f.run.Projects.Locations.Jobs.Executions.Cancel(executions[1].Name, &run.GoogleCloudRunV2CancelExecutionRequest{}).Do())(t)
	f.cloud.AwaitExecutions()
	expect.Equal(t, "a sweep much later", f.report(sweep), []string{"delete job " + f.stepJob(second)})
}

func TestAJobThatGoogleWouldRefuse(t *testing.T) {
	f := prepared(t)
	for want, change := range map[string]func(*sdk.Job){
		"set vpc.id and vpc.subnet_ids": func(j *sdk.Job) { j.Network = &sdk.Network{SecurityGroups: []string{"x"}} },
		"is not a network":              func(j *sdk.Job) { j.Network = &sdk.Network{ID: "Main VPC"} },
		"a subnet in us-east1": func(j *sdk.Job) {
			j.Network = &sdk.Network{Subnets: []string{"projects/p/regions/us-east1/subnetworks/a"}}
		},
		"ends a job after":     func(j *sdk.Job) { j.Timeout = 200 * time.Hour },
		"32 KiB":               func(j *sdk.Job) { j.Args = []string{strings.Repeat("x", 40<<10)} },
		"Image gcr.io/missing": func(j *sdk.Job) { j.Image = "gcr.io/missing" },
	} {
		job := f.job("")
		change(&job)
		wantError(t, f.StartJob(t.Context(), firstJob, job), nil, want)
	}
	expect.Equal(t, "executions", len(f.cloud.Executions()), 0)
}

func TestALaterCommandWaitsForIAMAndSaysSo(t *testing.T) {
	f := prepared(t)
	later, job := got(f.open("dev", nil))(t), f.job("")
	f.cloud.Delay(f.email(f.identityID()), 6)
	var notice string
	ctx := retry.Observe(t.Context(), retry.Observer{Notice: func(line string) { notice = line }})
	expect.OK(t, later.StartJob(ctx, firstJob, job))
	expect.Text(t, "the notice", notice, "IAM", ".actAs", "trying again for up to ", "m")
}

func TestTheLauncherWaitsAsLongAsIAMMayTake(t *testing.T) {
	pauses := regexp.MustCompile(`for terrace_pause in ([\d ]+);`).FindStringSubmatch(download)[1]
	total := got(time.ParseDuration(strings.ReplaceAll(pauses, " ", "s") + "s"))(t)
	expect.Equal(t, "the pauses together", total, settle.IAMLimit)
}
