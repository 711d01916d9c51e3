package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func TestAnUpdateJudgesAConfigChangeByTheStricterGate(t *testing.T) {
	w := newWorld(t)
	gates := "manual_approve_run: changes, manual_approve_update: never"
	reader := step("web", "other", `value: "{{ .output.net.m.value }}"`, gates)
	w.configure(step("net", "app", "value: old", gates), reader)
	w.ok("run")
	w.release("v1.1.0", extra("app", "one"))

	w.configure(step("net", "app", "value: new", gates), reader)
	w.ok("plan", "--update").says("carries a config change")
	expect.Equal(t, "the update", w.roll(3, "update"), "net:waiting web:blocked")
	w.ok("approve", "net", w.status().Steps[0].Approval.Digest)
	expect.Equal(t, "the change reaches the reader", w.roll(3, on("update")...), "net:applied web:waiting")
	w.ok("update", "--approve", "web="+w.status().Steps[1].Approval.Digest)

	w.release("v1.2.0", map[string]string{"modules/test/app/main.tf": strings.Replace(appModule, "= var.value", `= "${var.value}!"`, 1)})
	expect.Equal(t, "a release alone", w.roll(0, "update"), "net:applied web:unchanged")
}

func TestARejectionHoldsUnderTheOtherGate(t *testing.T) {
	w := newWorld(t)
	gates := "manual_approve_run: never, manual_approve_update: always"
	w.configure(step("net", "app", "value: old", gates))
	w.ok("run")
	w.release("v1.1.0", extra("app", "one"))
	w.configure(step("net", "app", "value: public", gates))
	w.exits(3, "update")
	w.ok("reject", "net", "--reason", "not public")

	w.exits(3, "run").says("were rejected", "not public")
	expect.Equal(t, "the value after the rejection", w.output("net"), "old")
	w.configure(step("net", "app", "value: private", gates))
	expect.Equal(t, "another config", w.roll(0, "run"), "net:applied")

	w.configure(step("net", "app", "value: again", gates))
	w.ok("reject", "net", w.plan().Steps[0].Digest).says("no plan of net waits in environment dev")
	expect.Equal(t, "a plan that was rejected ahead", w.roll(3, "run"), "net:waiting")
}

func TestAnApprovalOnTheCommandLineEndsWithAKilledCommand(t *testing.T) {
	w := newWorld(t)
	hold := w.newLatch()
	w.configure(step("first", "app", hold.input()), step("second", "other", "", "manual_approve_run: always"))
	running := w.start("run", "--approve", "second="+w.plan().Steps[1].Digest)
	running.until("the first apply began", hold.begun)
	w.check(running.cmd.Process.Kill())
	running.wait()
	hold.open()
	expect.Equal(t, "the next run", w.roll(3, "run"), "first:unchanged second:waiting")
}

func TestStartResumesWithTheFirstRunsFlags(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: always"))
	w.exits(3, "run", "--print-logs=false", "--report", "run.md")
	approver := w.otherMachine()
	approver.ok(on("approve", "net", w.status().Steps[0].Approval.Digest, "--start")...).omits("Creation complete")
	expect.Text(t, "the first run's report", w.read(filepath.Join(w.dir, "run.md")), "1 plan applied")
}

func TestAWatchDoesNotActOnAnotherBranch(t *testing.T) {
	w := newUnitWorld(t)
	project := gittest.New(t)
	w.declare(unit("app", "interval: 50ms"))
	project.Write(w.tree(w.dir))
	project.Release("first")
	w.dir = project.Dir
	watch := w.start("unit", "reconcile", "--watch", "--allow-teardown")
	watch.untilSaid("applied")

	project.Git("switch", "--create", "other")
	w.declare()
	watch.untilSaid("the worktree is now on other")
	expect.Equal(t, "resources", w.resources("app"), []string{"item"})
}

func TestARejectionOutlastsAUnitsManualApproval(t *testing.T) {
	w := newUnitWorld(t)
	w.declare(unit("app", "approval: manual"))
	w.reconcile(3)
	w.ok("reject", "app", "-e", "dev")
	w.declare(unit("app"))
	w.exits(3, "unit", "reconcile").says("these changes were rejected")
}
