package worker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

const hostVariable = "TERRACE_TEST_HOST"

// TestMain lets the test binary stand in for a terrace that can be killed.
func TestMain(m *testing.M) {
	// Started in the background, children would inherit an ignored interrupt,
	// which a shell cannot trap. A handled one is reset for them.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	if os.Getenv(hostVariable) == "" {
		os.Exit(m.Run())
	}
	if err := hostMain(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func hostMain(tool, bundlePath, dir, state string) error {
	b, err := bundle.Open(bundlePath)
	if err != nil {
		return err
	}
	ctx := context.Background()
	session, err := worker.Open(ctx, worker.Job{
		Bundle: b, Dir: dir, Terraform: tool == "terraform", State: sdk.StateAccess{Config: map[string]string{"path": state}},
	})
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.Plan(ctx, worker.PlanOptions{}); err != nil {
		return err
	}
	_, err = session.Apply(ctx)
	return err
}

func release(t *testing.T, gate string) {
	t.Helper()
	expect.OK(t, os.WriteFile(gate, []byte("\n"), 0o600))
}

// during runs work in the background until a script has written to gate, and
// returns what it wrote and a function that waits for the work.
func during(t *testing.T, gate string, work func() error) (written string, wait func() error) {
	t.Helper()
	done, reached := make(chan error, 1), make(chan []byte, 1)
	go func() { done <- work() }()
	go func() {
		content, _ := os.ReadFile(gate)
		reached <- content
	}()
	select {
	case err := <-done:
		t.Fatalf("the work ended early: %v", err)
		return "", nil
	case content := <-reached:
		return strings.TrimSpace(string(content)), func() error { return <-done }
	}
}

func TestApplyOutlivesAKilledTerrace(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		started, proceed, daemon := s.gate("started"), s.gate("proceed"), s.gate("daemon")
		s.set(provisioned("a", fmt.Sprintf("cat %s >/dev/null 2>&1 & echo >%s; cat %s; seq 2000", daemon, started, proceed)) +
			data("b", "terraform_data.a.id"))
		host := exec.Command(os.Args[0], s.tool(), s.bundled().Bundle.Path, s.job.Dir, s.state)
		host.Env, host.Stderr = append(os.Environ(), hostVariable+"=1"), os.Stderr
		host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		expect.OK(t, host.Start())
		_, wait := during(t, started, host.Wait)
		expect.OK(t, syscall.Kill(-host.Process.Pid, syscall.SIGKILL))
		expect.Error(t, wait(), "killed")

		ctx, cancel := context.WithCancel(t.Context())
		if err := worker.AwaitFolder(ctx, s.job.Dir, cancel); !errors.Is(err, context.Canceled) {
			t.Errorf("AwaitFolder gave %v while the child ran", err)
		}
		cancel()
		// A run that gives up waiting must leave the child's files alone.
		ctx, cancel = context.WithCancel(t.Context())
		defer cancel()
		impatient := s.bundled()
		impatient.Phase = func(string) { cancel() }
		if _, err := worker.Open(ctx, impatient); !errors.Is(err, context.Canceled) {
			t.Errorf("Open gave %v while the child ran", err)
		}

		waited := false
		s.job.Phase = func(phase string) {
			if phase == worker.PhaseWaitChild {
				waited = true
				release(t, proceed)
			}
		}
		expect.Equal(t, "the next plan is empty", s.plan().Empty(), true)
		expect.Equal(t, "the next run waited", waited, true)
		// This returns only if the daemon was there all along.
		release(t, daemon)
	})
}

func TestInterruptedApplySavesItsState(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		commands := s.recordCommands()
		started, never := s.gate("started"), s.gate("never")
		s.set(data("first", "1") + provisioned("second", fmt.Sprintf("echo ${terraform_data.first.id} >%s; exec cat %s", started, never)))
		session, _ := s.planned()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		id, wait := during(t, started, func() error {
			_, err := session.Apply(ctx)
			return err
		})
		cancel()
		var failure *worker.Failure
		if err := wait(); !errors.Is(err, context.Canceled) || !errors.As(err, &failure) {
			t.Errorf("got %v", err)
		}
		contains(t, read(t, s.state), id)
		expect.Equal(t, "interrupts", strings.Count(s.log.String(), "Interrupt received"), 1)
		lacks(t, s.log.String(), "Two interrupts")

		_, err := session.Plan(ctx, worker.PlanOptions{})
		expect.Equal(t, "a later plan is cancelled", errors.Is(err, context.Canceled), true)
		expect.Equal(t, "commands", subcommands(commands()), "init plan show apply show")
	})
}

func TestOneInterruptThenAsLongAsItTakes(t *testing.T) {
	s := newStep(t)
	started, interrupted, proceed, signals := s.gate("started"), s.gate("interrupted"), s.gate("proceed"), filepath.Join(s.home, "signals")
	// The wrapper takes the signals, and then lets the real apply succeed.
	s.wrapTool(fmt.Sprintf(`if [ "$1" = apply ]; then
  trap 'echo INT >> %[1]q' INT; trap 'echo TERM >> %[1]q' TERM
  echo $$ > %[2]q
  until [ -s %[1]q ]; do sleep 0.01; done
  echo > %[3]q; cat %[4]q; "$REAL" "$@"; exit
fi`, signals, started, interrupted, proceed))
	s.set(`output "o" { value = 1 }`)
	session, _ := s.planned()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pidText, wait := during(t, started, func() error {
		outputs, err := session.Apply(ctx)
		expect.Equal(t, "output", string(outputs["o"].Value), "1")
		return err
	})
	pid, err := strconv.Atoi(pidText)
	expect.OK(t, err)
	group, err := syscall.Getpgid(pid)
	expect.OK(t, err)
	expect.Equal(t, "the child's process group", group, pid)

	cancel()
	read(t, interrupted)
	release(t, proceed)
	expect.OK(t, wait())
	expect.Equal(t, "signals", read(t, signals), "INT\n")
}

func TestCancelledOpenStartsNothing(t *testing.T) {
	s := newStep(t)
	commands := s.recordCommands()
	s.set("")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	job := s.bundled()
	job.Phase = func(string) { cancel() }
	if _, err := worker.Open(ctx, job); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expect.Equal(t, "commands", subcommands(commands()), "")
	s.plan()
	expect.Equal(t, "the folder was still held", slices.Contains(s.phases, worker.PhaseWaitFolder), false)
}

func TestOneSessionAtATime(t *testing.T) {
	s := newStep(t)
	s.set("")
	first := s.open()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	expect.Error(t, worker.AwaitFolder(ctx, s.job.Dir, cancel), "canceled")
	waited := false
	s.job.Phase = func(phase string) {
		if phase == worker.PhaseWaitFolder {
			waited = true
			expect.OK(t, first.Close())
		}
	}
	s.open()
	expect.Equal(t, "waited", waited, true)
	_, err := first.Plan(t.Context(), worker.PlanOptions{})
	expect.Error(t, err, "closed")
}

func TestMissingFolderIsFree(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	expect.OK(t, worker.AwaitFolder(t.Context(), dir, nil))
	expect.Equal(t, "the folder was made", exists(dir), false)
}
