package oracle

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

// shellJob stores a script as a job's program.
func (e *environment) shellJob(t *testing.T, commands string, args ...string) sdk.Job {
	t.Helper()
	program := "#!/bin/sh\n" + commands + "\n"
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(program)))
	_, err := e.Put(t.Context(), "odd programs/"+sum, strings.NewReader(program), sdk.Condition{})
	expect.OK(t, err)
	return sdk.Job{Programs: []sdk.Program{{Name: "worker", Key: "odd programs/" + sum, SHA256: sum}}, Args: args, Timeout: time.Hour}
}

// imageWith returns a PATH with what a job's script needs but for curl, and with a sleep that skips the pauses between attempts.
func imageWith(t *testing.T, programs ...string) string {
	dir := t.TempDir()
	for _, name := range append(programs, "openssl", "sed", "cat", "date", "mktemp", "tail", "sha256sum", "chmod", "rm", "seq") {
		expect.OK(t, os.Symlink(testkit.Program(t, name), filepath.Join(dir, name)))
	}
	sleep := fmt.Sprintf("#!/bin/sh\n[ \"$1\" != \"$TERRACE_ORACLE_SECONDS\" ] || exec '%s' \"$1\"\n", testkit.Program(t, "sleep"))
	expect.OK(t, os.WriteFile(filepath.Join(dir, "sleep"), []byte(sleep), 0o700))
	return dir
}

func TestJobs(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test cloud runs its jobs here, and they are for Linux")
	}
	cloud, ctx := newTenancy(t), t.Context()
	cloud.ImageEnv = []string{"PATH=" + imageWith(t, "curl")}
	e := cloud.prepared()
	run := func(t *testing.T, name string, job sdk.Job) (sdk.JobID, sdk.JobStatus) {
		id := sdk.JobID{Step: "net", ID: name}
		expect.OK(t, e.StartJob(ctx, id, job))
		cloud.AwaitInstances()
		for {
			status, err := cloud.open("dev").JobStatus(ctx, id)
			expect.OK(t, err)
			if status.Ended {
				return id, status
			}
		}
	}

	t.Run("one that succeeds deletes itself", func(t *testing.T) {
		job := e.shellJob(t, `printf '[%s]' "$@"`, "two words", "", "$(x) 'y'")
		id, status := run(t, "good", job)
		expect.OK(t, e.StartJob(ctx, id, job))
		expect.Equal(t, "the failure", status.Failure, "")
		expect.Equal(t, "starts", len(cloud.Instances()), 1)
		expect.Equal(t, "the log", cloud.Objects(devBucket)[stepLog(id)], "[two words][][$(x) 'y']terrace: the job ended with status 0\n")
		expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
		expect.OK(t, e.EndJob(ctx, id))
		cloud.PurgeInstances()
		_, err := e.JobStatus(ctx, id)
		refused(t, err, sdk.ErrNotFound, "good")
		expect.OK(t, e.EndJob(ctx, id))
	})

	t.Run("one that is not listed yet is known, and can be called off", func(t *testing.T) {
		cloud.ListInstances(false)
		defer cloud.ListInstances(true)
		id := sdk.JobID{Step: "net", ID: "unlisted"}
		expect.OK(t, e.StartJob(ctx, id, e.shellJob(t, "exec tail -f /dev/null")))
		status, err := e.JobStatus(ctx, id)
		expect.OK(t, err)
		expect.Equal(t, "ended", status.Ended, false)
		expect.OK(t, e.EndJob(ctx, id))
		expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
	})

	says := func(t *testing.T, status sdk.JobStatus, phrase string) {
		t.Helper()
		if !status.Ended || !strings.Contains(status.Failure, phrase) {
			t.Errorf("the status does not say %q: %+v", phrase, status)
		}
	}
	withImage := func(t *testing.T, variable string) {
		usual := cloud.ImageEnv
		cloud.ImageEnv = append(slices.Clone(usual), variable)
		t.Cleanup(func() { cloud.ImageEnv = usual })
	}

	t.Run("one that fails deletes itself, and any host learns why", func(t *testing.T) {
		endless, changed, lost := e.shellJob(t, "exec tail -f /dev/null"), e.shellJob(t, "true"), e.shellJob(t, "true")
		endless.Timeout, changed.Programs[0].SHA256, lost.Programs[0].Key = time.Millisecond, strings.Repeat("0", 64), "absent"
		for name, c := range map[string]struct {
			job              sdk.Job
			variable, phrase string
		}{
			"status":    {job: e.shellJob(t, "seq 100000; exit 3"), phrase: "status 3\n99981\n"},
			"killed":    {job: e.shellJob(t, "kill -9 $$"), phrase: "status 137"},
			"limit":     {job: endless, phrase: "killed at its time limit"},
			"digest":    {job: changed, phrase: "has the digest"},
			"download":  {job: lost, phrase: "cannot read absent"},
			"read-only": {job: changed, variable: "TMPDIR=" + filepath.Join(t.TempDir(), "absent"), phrase: "no folder for temporary files"},
		} {
			t.Run(name, func(t *testing.T) {
				withImage(t, cmp.Or(c.variable, "UNUSED="))
				id, status := run(t, name, c.job)
				says(t, status, c.phrase)
				expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
				cloud.PurgeInstances()
				status, err := cloud.open("dev").JobStatus(ctx, id)
				expect.OK(t, err)
				says(t, status, c.phrase)
				expect.OK(t, e.EndJob(ctx, id))
				expect.Equal(t, "the log", cloud.Objects(devBucket)[stepLog(id)], "")
			})
		}
		refused(t, e.StartJob(ctx, sdk.JobID{ID: "large"}, e.shellJob(t, "true", strings.Repeat("x", 64<<10))), nil, "bytes of variables")
	})

	t.Run("one that cannot store its log deletes itself too", func(t *testing.T) {
		job := e.shellJob(t, "exit 1")
		cloud.Fail("PUT /n/testspace/b/{bucket}/o/{key...}", 5, 404, "BucketNotFound")
		_, status := run(t, "mute", job)
		says(t, status, "check that the policy dev-terrace-jobs")
		expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
	})

	t.Run("one that can make no call is explained and deleted by its host", func(t *testing.T) {
		withImage(t, "PATH="+imageWith(t))
		unpulled := e.shellJob(t, "true")
		unpulled.Image = "missing"
		for phrase, job := range map[string]sdk.Job{"lacks curl or openssl": e.shellJob(t, "true"), "could not be pulled": unpulled} {
			id, status := run(t, fmt.Sprint(len(phrase)), job)
			says(t, status, phrase)
			expect.OK(t, e.EndJob(ctx, id))
			expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
		}
	})

	t.Run("one that reaches no service says so by its status", func(t *testing.T) {
		image := imageWith(t)
		expect.OK(t, os.Symlink(testkit.Program(t, "false"), filepath.Join(image, "curl")))
		withImage(t, "PATH="+image)
		id, status := run(t, "routeless", e.shellJob(t, "true"))
		says(t, status, "a route to Object Storage")
		expect.OK(t, e.EndJob(ctx, id))
	})

	t.Run("one that finds no capacity after it was accepted can be started again", func(t *testing.T) {
		cloud.RunOutOfCapacity(1)
		job := e.shellJob(t, "true")
		refused(t, e.StartJob(ctx, sdk.JobID{Step: "net", ID: "homeless"}, job), sdk.ErrTryAgain, "Out of host capacity")
		expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
		id, status := run(t, "homeless", job)
		expect.Equal(t, "the failure", status.Failure, "")
		expect.OK(t, e.EndJob(ctx, id))
	})

	t.Run("a busy service is asked again, with a notice", func(t *testing.T) {
		cloud.Fail("GET /containerInstances", 4, 503, "ServiceUnavailable")
		var notice string
		_, err := e.ownInstances(retry.Observe(ctx, retry.Observer{Notice: func(line string) { notice = line }}))
		expect.OK(t, err)
		expect.Text(t, "the notice", notice, "ServiceUnavailable", "trying again")
	})

	t.Run("one that never ran, and that nobody saw, makes room for the next", func(t *testing.T) {
		unpulled := e.shellJob(t, "true")
		unpulled.Image = "missing"
		run(t, "abandoned", unpulled)
		cloud.SetRoom(1)
		id, job := sdk.JobID{Step: "net", ID: "next"}, e.shellJob(t, "exec tail -f /dev/null")
		refused(t, e.StartJob(ctx, id, job), sdk.ErrTryAgain, "service limits")
		cloud.Age(time.Hour)
		expect.OK(t, e.StartJob(ctx, id, job))
		refused(t, e.Remove(ctx, sdk.Removal{}, sdk.Setup{}), sdk.ErrConflict, "dev-terrace-net-next is running; wait for it, or press Ctrl-C")
		expect.OK(t, e.EndJob(ctx, id))
		expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
	})

	t.Run("an agent that fails leaves its log and no instance", func(t *testing.T) {
		_, err := e.StartAgent(ctx, "run", nil)
		refused(t, err, sdk.ErrNotFound, "terrace bootstrap")
		job := e.shellJob(t, `echo "asked to $1"; exit 3`, "run")
		expect.OK(t, e.SetAgent(ctx, sdk.AgentSpec{Run: job, Update: job}, sdk.Setup{}))
		_, err = e.StartAgent(ctx, "update", []string{"resume"})
		expect.OK(t, err)
		cloud.AwaitInstances()
		logs, err := e.List(ctx, logFolder, "")
		expect.OK(t, err)
		expect.Equal(t, "the log", cloud.Objects(devBucket)[logs.Objects[0].Key], "asked to resume\nterrace: the job ended with status 3\n")
		expect.Equal(t, "instances", cloud.all("containerInstances"), nil)
	})
}
