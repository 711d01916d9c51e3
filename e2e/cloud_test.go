package e2e

import (
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// The scenarios here use commands alone, so that every backend with jobs runs the same code.

// jobCloud is what they ask of a test cloud.
type jobCloud struct {
	// jobs counts the jobs that were started so far.
	jobs func() int
	// awaitJobs returns once none runs.
	awaitJobs func()
	// objects returns the bucket's content by key.
	objects func() map[string]string
}

func needJobPlatform(t *testing.T) {
	t.Helper()
	if runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		t.Skip("the test clouds run their jobs here, and those are for linux/amd64")
	}
}

// useCloud gives a machine a backend's plugin, credentials for it, and an OpenTofu for its jobs.
func (w *world) useCloud(name string, credentials []string) {
	w.cloud = name
	w.addToPluginPath("./plugins/" + name + "/cmd/terrace-plugin-" + name)
	w.env = append(append(w.env, credentials...), "SKIP_BUCKET_CREATION_DELAY=true")
	// The tofu that notes its runs is a script, which jobs cannot take.
	w.env = append(w.env, "PATH="+filepath.Dir(testkit.Program(w.t, "tofu"))+":"+w.variable("PATH"))
}

// noWorkHere wants every step to have run in a job.
func (w *world) noWorkHere() {
	w.t.Helper()
	expect.Equal(w.t, "work folders on this machine", w.tree(filepath.Join(w.home, "work")), nil)
}

var digestLine = regexp.MustCompile(`digest ([0-9a-f]{32})`)

// awaitDigest returns the digest of the plan for which a command waits.
func (p *process) awaitDigest() string {
	p.t.Helper()
	p.untilSaid("waiting for approval")
	return digestLine.FindStringSubmatch(p.stderr.String())[1]
}

func (w *world) wantNoJobFiles(cloud jobCloud) {
	w.t.Helper()
	for key := range cloud.objects() {
		if strings.HasPrefix(key, "terrace/jobs/") {
			w.t.Errorf("a job left %s in the bucket", key)
		}
	}
}

// cloudJobScenario takes the steps net and app through run, update, destroy and
// delete. change publishes a release in which both their modules change a resource.
func cloudJobScenario(w, approver *world, cloud jobCloud, ofNet, ofApp string, change func()) {
	w.configure(step("net", ofNet, "", "manual_approve_update: always"),
		step("app", ofApp, `value: "{{ .output.net.m.value }}"`, "manual_approve_update: removes"))
	w.ok("run").says("[net] terrace: job https://", "[app] module.m.", "[app] applied")
	w.wantNoJobFiles(cloud)

	change()
	update := w.start("update")
	approver.ok("approve", "net", update.awaitDigest(), "--prefix", "dev", "--cloud", w.cloud)
	update.wait().exited(0).says("[net] approved by", "[net] applied", "[app] applied")

	expect.Equal(w.t, "destroy", w.roll(0, "destroy", "--yes"), "app:destroyed net:destroyed")
	w.noWorkHere()
	w.ok("delete", "--yes", "--delete-bucket")
}

// interruptScenario stops an apply, whose state must be saved.
func interruptScenario(w *world, cloud jobCloud) {
	l := w.newLatch()
	w.configure(step("net", "app", l.input()))
	p := w.start("run")
	p.until("the apply runs", l.begun)
	w.check(p.cmd.Process.Signal(syscall.SIGINT))
	p.wait().exited(1).says("[net] interrupted")
	w.wantStateSaved(cloud)
}

// timeLimitScenario has an apply meet the limit that the cloud gave its job.
// leave makes the jobs that follow begin with only that much time before their interrupt.
func timeLimitScenario(w *world, cloud jobCloud, leave func(time.Duration)) (last result) {
	l := w.newLatch()
	w.configure(step("net", "app", l.input(), "manual_approve_run: never"))
	// On a busy machine the interrupt comes before the apply, and the next round leaves longer.
	for left := 5 * time.Second; !l.begun(); left *= 2 {
		leave(left)
		last = w.exits(1, "run").says("interrupted ahead of the time limit", "the same command resumes")
	}
	w.wantStateSaved(cloud)
	return last
}

func (w *world) wantStateSaved(cloud jobCloud) {
	cloud.awaitJobs()
	saved := false
	for key, content := range cloud.objects() {
		saved = saved || strings.HasPrefix(key, "dev-net/terraform.tfstate") && strings.Contains(content, `"item"`)
	}
	expect.Equal(w.t, "the state has what was made before the interrupt", saved, true)
	expect.Equal(w.t, "the step", w.status().Steps[0].State, "partly_applied")
	w.wantNoJobFiles(cloud)
}

// reattachScenario kills the host during an apply, and runs it again.
func reattachScenario(w *world, cloud jobCloud) {
	l := w.newLatch()
	w.configure(step("net", "app", l.input()))
	first := w.start("run")
	first.until("the apply runs", l.begun)
	w.check(first.cmd.Process.Kill())
	first.wait()

	second := w.start("run")
	second.untilSaid("Following the apply of net")
	second.untilSaid("local-exec")
	expect.Equal(w.t, "jobs while the apply runs", cloud.jobs(), 2)
	l.open()
	second.wait().exited(0).says("Apply complete", "[net] unchanged")
	expect.Equal(w.t, "jobs: a plan, the apply, and the plan that confirms it", cloud.jobs(), 3)
	expect.Equal(w.t, "the step", w.status().Steps[0].State, "applied")
	expect.Equal(w.t, "the output", w.output("net"), "a")
	w.wantNoJobFiles(cloud)
}
