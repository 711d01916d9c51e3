package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestASecondRunIsRefusedWhileCommandsThatReadWork(t *testing.T) {
	w := newWorld(t)
	hold := w.newLatch()
	w.configure(step("net", "app", hold.input()))
	first := w.start("run")
	first.until("the apply", hold.begun)

	config := w.read(w.object("config.yaml"))
	other := w.otherMachine()
	other.configure(step("net", "app", "value: intruder"))
	other.exits(1, "run").says("`terrace run`", fmt.Sprintf("process %d", first.cmd.Process.Pid), "terrace unlock")
	other.exits(1, "unlock").says("may still be running", "--yes")
	expect.Equal(t, "the stored config", w.read(w.object("config.yaml")), config)
	if status := w.status(); status.Lease == nil || status.Lease.Command != "run" || status.Steps[0].State != "applying" {
		t.Errorf("status: %+v", status)
	}
	w.ok("plan")

	hold.open()
	first.wait().exited(0)
	expect.Equal(t, "lease", w.status().Lease == nil, true)
	w.ok("unlock").says("Nobody holds the lease")
}

func TestOfRacingRunsOnlyOneApplies(t *testing.T) {
	w := newWorld(t)
	raceRuns(w, 16)
	expect.Equal(t, "applies", w.tofuRuns()["apply"], []string{"net"})
}

func TestOfRacingRunsOnARealS3ServerOnlyOneApplies(t *testing.T) {
	w := newAWSWorld(t)
	w.env = append(w.env, w.account.StartMinIO())
	raceRuns(w.world, 6, "--pipeline-type", "local")
	expect.Equal(t, "the output", w.output("net"), "a")
	expect.Equal(t, "requests that went to the emulator's S3", w.account.BucketRequests(), 0)
	w.ok("unlock").says("Nobody holds the lease")
}

func raceRuns(w *world, racers int, flags ...string) {
	hold := w.newLatch()
	w.configure(step("net", "app", hold.input()))
	ended := make(chan result, racers)
	for range racers {
		p := w.start(append([]string{"run"}, flags...)...)
		go func() { ended <- p.wait() }()
	}
	for range racers - 1 {
		(<-ended).exited(1).says("is locked")
	}
	hold.open()
	(<-ended).exited(0)
}

func TestARunThatLostItsLeaseWhilePausedWritesNothingMoreAndStopsOpenTofu(t *testing.T) {
	w := newWorld(t)
	hold, tofu := w.newLatch(), filepath.Join(t.TempDir(), "pid")
	w.configure(step("net", "app", strings.Replace(hold.input(), `"`, fmt.Sprintf(`"echo $PPID >'%s'; `, tofu), 1)), step("web", "other", ""))
	first := w.start("run")
	first.until("the apply", hold.begun)
	w.check(first.cmd.Process.Signal(syscall.SIGSTOP))

	w.otherMachine().ok(on("unlock", "--yes")...).says("Freed")
	records := func() []map[string]string {
		return []map[string]string{w.tree(w.object("terrace")), w.tree(w.object("steps")), w.tree(w.object("state.yaml"))}
	}
	before := records()

	w.check(first.cmd.Process.Signal(syscall.SIGCONT))
	first.wait().exited(1).says("lost the environment's lease")
	expect.Equal(t, "records", records(), before)
	pid, err := strconv.Atoi(strings.TrimSpace(w.read(tofu)))
	w.check(err)
	expect.Equal(t, "OpenTofu has ended", errors.Is(syscall.Kill(pid, 0), syscall.ESRCH), true)
	expect.Equal(t, "what it saved", w.resources("net"), []string{"hook", "item"})
	expect.Equal(t, "the next step", w.resources("web"), nil)
	w.ok("history").says("unlock", "lost")
}

func TestASignalReachesOpenTofuOnceAndStateIsSaved(t *testing.T) {
	for name, send := range map[string]func(pid int) error{
		"SIGTERM":             func(pid int) error { return syscall.Kill(pid, syscall.SIGTERM) },
		"SIGINT to the group": func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			hold := w.newLatch()
			w.configure(step("net", "app", hold.input(), "manual_approve_run: never"), step("web", "other", ""))
			run := w.start("run")
			run.until("the apply", hold.begun)
			w.check(send(run.cmd.Process.Pid))
			run.untilSaid("Stopping")
			_ = send(run.cmd.Process.Pid) // It may have ended already.

			said := run.wait().exited(1).says("interrupted").omits("Two interrupts").stderr
			expect.Equal(t, "interrupts", strings.Count(said, "Interrupt received"), 1)
			expect.Equal(t, "resources", w.resources("net"), []string{"hook", "item"})
			expect.Equal(t, "the next step", w.resources("web"), nil)
			expect.Equal(t, "lease", exists(w.object("terrace/lease.json")), false)

			hold.open()
			expect.Equal(t, "resumed", w.roll(0, "run"), "net:applied web:applied")
		})
	}
}

func TestAfterKill9TheApplyGoesOnAndTheNextRunWaitsForIt(t *testing.T) {
	w := newWorld(t)
	hold := w.newLatch()
	w.configure(step("net", "app", "value: saved, "+hold.input()), step("web", "other", readsNet))
	killed := w.start("run")
	killed.until("the apply", hold.begun)
	w.check(syscall.Kill(-killed.cmd.Process.Pid, syscall.SIGKILL))
	killed.wait()

	next := w.start("run")
	next.untilSaid("Waiting for the apply of net")
	hold.open()
	next.wait().exited(0).says("Taking over the lease", "[net] unchanged")
	expect.Equal(t, "applies", w.tofuRuns()["apply"], []string{"net", "web"})
	expect.Equal(t, "resources", w.resources("net"), []string{"hook", "item"})
	expect.Equal(t, "output", w.output("web"), "after-saved")
	expect.Equal(t, "files left by the killed run", w.tree(filepath.Join(w.home, "tmp")), nil)
}

func TestAHeldStateLockNamesItsHolderAndTheCommandThatFreesIt(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""))
	w.ok("run")
	w.ok("exec", "net", "--", "state", "list").says("module.m.terraform_data.item[0]")
	w.exits(1, "exec", "net", "--", "state", "show", "no.such").omits("\x1b[")
	for _, args := range [][]string{{"plan", "-no-color"}, {"version"}, {"providers"}, {"output", "-json"}, {"graph"}, {"workspace", "list"}} {
		w.ok(append([]string{"exec", "net", "--"}, args...)...).omits("\x1b[")
	}

	state, err := os.OpenFile(w.object("dev-net/terraform.tfstate"), os.O_RDWR, 0)
	w.check(err)
	defer state.Close()
	w.check(syscall.FcntlFlock(state.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
	w.check(os.WriteFile(w.object("dev-net/.terraform.tfstate.lock.info"), []byte(
		`{"ID":"4f1c","Operation":"OperationTypeApply","Who":"deploy@runner","Version":"1.11.5","Created":"2026-01-31T09:00:00Z"}`), 0o600))
	said := w.exits(1, "run").says("deploy@runner").stderr
	if !regexp.MustCompile("`terrace exec net --prefix dev --cloud local .*-- force-unlock -force 4f1c`").MatchString(said) {
		t.Errorf("no command that frees the lock:\n%s", said)
	}
	w.ok("plan")
}

func TestAStoredConfigThatIsReplacedDuringTheStartIsNotApplied(t *testing.T) {
	w := newWorld(t)
	var pause atomic.Bool
	paused, resume := make(chan struct{}), make(chan struct{})
	w.url = w.repo.Serve(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if pause.CompareAndSwap(true, false) {
			close(paused)
			<-resume
		}
		w.repo.Handler().ServeHTTP(reply, request)
	}))
	w.configure(step("net", "app", "value: old", "manual_approve_run: never"))
	w.ok("run")

	pause.Store(true)
	slow := w.otherMachine().start(on("run")...)
	<-paused
	w.configure(step("net", "app", "value: new", "manual_approve_run: never"))
	w.start("run").wait()
	close(resume)
	slow.wait().exited(1).says("stored a new config")
	expect.Equal(t, "output", w.output("net"), "new")
}
