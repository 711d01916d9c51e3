package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

var stored = []string{"--prefix", "dev", "--cloud", "local"}

func on(args ...string) []string { return slices.Concat(args, stored) }

type waitingList struct {
	Approvals []struct{ Step, Digest, Status, Command, Release string }
}

// waiting has a step that is applied, and whose changed input waits. It returns the digest.
func (w *world) waiting() string {
	w.t.Helper()
	w.configure(step("net", "app", "value: a"), step("web", "other", ""))
	w.ok("run")
	w.configure(step("net", "app", "value: b"), step("web", "other", ""))
	expect.Equal(w.t, "run", w.roll(3, "run"), "net:waiting web:blocked")
	return decode[waitingList](w.ok("approvals", "--json")).Approvals[0].Digest
}

func TestAnApprovalFromAnotherMachineIsUsedOnce(t *testing.T) {
	w := newWorld(t)
	digest := w.waiting()
	other := w.otherMachine()
	w.release("v1.0.1", map[string]string{"README.md": "an unrelated commit"})
	other.ok(on("approvals")...).says(`"a" -> "b"`, "`terrace run` at v1.0.0", "terrace approve net "+digest+" --prefix dev --cloud local")
	expect.Equal(t, "the other machine's digest", other.plan(stored...).Steps[0].Digest, digest)

	other.exits(1, on("approve", "net", digest[:12])...).says("no change digest")
	other.exits(1, on("approve", "nte", digest)...).says(`"net"`)
	other.exits(1, on("approve", "web", digest)...).says("a plan of net")
	other.exits(1, "approvals", "--prefix", "dve", "--cloud", "local", "--json").says("no stored config", `"error"`)
	before := w.tree(w.object(""))
	other.ok(on("approve", "net", digest, "--reason", "change 1182")...)
	for key, content := range w.tree(w.object("")) {
		if before[key] != content && !strings.HasPrefix(key, "terrace/approvals/") {
			t.Errorf("an approval wrote %s", key)
		}
	}

	state := w.read(w.object("dev-net/terraform.tfstate"))
	expect.Equal(t, "run", w.roll(0, "run"), "net:applied web:unchanged")
	expect.Equal(t, "waiting", len(decode[waitingList](w.ok("approvals", "--json")).Approvals), 0)
	w.ok("history").says("approve", "change 1182", "net applied")
	if receipt := w.read(w.object("terrace/steps/net.json")); !strings.Contains(receipt, `"approved_by": "`) || !strings.Contains(receipt, digest) {
		t.Errorf("the receipt names no approval:\n%s", receipt)
	}

	// The very same plan comes up again.
	w.write("earlier.tfstate", state)
	w.ok("exec", "net", "--", "state", "push", "-force", w.dir+"/earlier.tfstate")
	w.exits(3, "run").says(digest)
}

func TestAChangeAfterAnApprovalAppliesNothing(t *testing.T) {
	for name, change := range map[string]func(w *world){
		"an input": func(w *world) { w.configure(step("net", "app", "value: c"), step("web", "other", "")) },
		"the live state": func(w *world) {
			w.ok("exec", "net", "--", "taint", "module.m.terraform_data.item[0]")
		},
		"a module, with the same changes": func(w *world) {
			w.repo.Git("tag", "--delete", "v1.0.0")
			w.release("v1.0.0", map[string]string{"modules/test/app/main.tf": strings.Replace(appModule, "command = var.script", `command = "true; ${var.script}"`, 1)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			digest := w.waiting()
			w.otherMachine().ok(on("approve", "net", digest)...)
			change(w)
			w.exits(3, "run").says("terraform_data.item[0]", "no longer the one that waited")
			expect.Equal(t, "output", w.output("net"), "a")
			expect.Equal(t, "a reason for the replacement", strings.Contains(w.ok("approvals").stdout, "tainted"), name == "the live state")
		})
	}
}

func TestAnApprovalStaysVoidWhenTheInputChangesBack(t *testing.T) {
	w := newWorld(t)
	digest := w.waiting()
	w.ok("approve", "net", digest)
	w.configure(step("net", "app", "value: c"))
	w.exits(3, "run")
	w.configure(step("net", "app", "value: b"))
	w.exits(3, "run").says(digest)
}

func TestAChangedSecretChangesTheDigestAndEnvironmentsDiffer(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", `token: "{{ .output-custom.token }}"`, "manual_approve_run: always"))
	w.ok("add-custom", "-k", "token", "-v", "first-secret")
	first := w.plan().Steps[0].Digest
	w.ok("approve", "net", first)
	w.ok("add-custom", "-k", "token", "-v", "second-secret", "--overwrite")
	w.exits(3, "run").omits(first)

	// With another key, the same plan of the same environment has another digest.
	w.ok("add-custom", "-k", "token", "-v", "first-secret", "--overwrite")
	elsewhere := t.TempDir()
	w.ok("add-custom", "-k", "token", "-v", "first-secret", "--local-dir", elsewhere)
	if w.plan("--local-dir", elsewhere).Steps[0].Digest == first {
		t.Error("a digest can be computed without the environment's key")
	}
	expect.Equal(t, "digest", w.plan().Steps[0].Digest, first)
}

func TestAnApprovalExpiresAndRejectRevokesIt(t *testing.T) {
	w := newWorld(t)
	digest := w.waiting()
	w.ok("approve", "net", digest, "--expires", "1ns")
	w.exits(3, "run").says("has expired")

	w.ok("approve", "net", digest)
	expect.Equal(t, "status", decode[waitingList](w.ok("approvals", "--json")).Approvals[0].Status, "approved")
	w.ok("reject", "net", "--reason", "the freeze")
	w.ok("approvals").says("No plan waits")
	expect.Equal(t, "last result", w.status().Steps[0].Last.Status, "rejected")
	w.exits(3, "run").says("the freeze")
	w.ok("approvals").says(digest)
	expect.Equal(t, "output", w.output("net"), "a")

	w.exits(3, "run", "--approve", "net="+strings.Repeat("0", 32))
	w.ok("run", "--approve", "net="+digest)
	expect.Equal(t, "output", w.output("net"), "b")
}

func TestWaitAppliesThePlanThatItHolds(t *testing.T) {
	w := newWorld(t)
	w.write("config/net/include/random.tf", `resource "terraform_data" "random" { input = plantimestamp() }`)
	w.configure(step("net", "app", "", "manual_approve_run: always"))
	w.exits(3, "run", "--wait", "1ms")
	other := w.otherMachine()

	rejected := w.start("run", "--wait", "1h")
	rejected.untilSaid("waiting for approval")
	other.ok(on("reject", "net")...)
	rejected.wait().exited(1).says("said no")

	w.tofuRuns()
	waiting := w.start("run", "--wait", "1h")
	waiting.untilSaid("waiting for approval")
	other.ok(on("approve", "net", decode[waitingList](other.ok(on("approvals", "--json")...)).Approvals[0].Digest, "--start")...)
	waiting.wait().exited(0)
	expect.Equal(t, "plans", w.tofuRuns()["plan"], []string{"net"})
	expect.Equal(t, "resources", w.resources("net"), []string{"item", "random"})
}

func TestApproveStartResumesTheUpdateWithTheStoredConfig(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_update: always"))
	w.ok("run")
	w.release("v1.1.0", extra("app", "more"))
	w.release("v1.2.0", nil)
	w.release("v1.3.0", nil)
	w.exits(3, "update", "--to", "v1.2.0")
	w.ok("run")
	waits := decode[waitingList](w.ok("approvals", "--json")).Approvals[0]
	expect.Equal(t, "what waits", waits.Command+" at "+waits.Release, "update --to v1.2.0 at v1.1.0")

	other := w.otherMachine()
	other.configure(step("net", "app", "value: from-a-branch", "manual_approve_update: never"))
	other.ok("approve", "net", waits.Digest, "--start")
	expect.Equal(t, "versions", w.versions(), "v1.2.0")
	expect.Equal(t, "output", w.output("net"), "a")
}

func TestAnApprovalIsVoidOnceACleanRunEndsTheWait(t *testing.T) {
	w := newWorld(t)
	digest := w.waiting()
	w.ok("approve", "net", digest)
	w.configure(step("net", "app", "value: a"))
	w.ok("run")
	w.configure(step("net", "app", "value: b"))
	w.exits(3, "run").says(digest)
}

// waitsBesideABusyStep starts a run in which net waits for approval while busy applies.
func (w *world) waitsBesideABusyStep(args ...string) (run *process, hold latch, digest string) {
	w.t.Helper()
	hold = w.newLatch()
	w.configureWith("ordering: graph", step("net", "app", "", "manual_approve_run: always"), step("busy", "other", hold.input()))
	run = w.start(append([]string{"run"}, args...)...)
	run.untilSaid("needs approval")
	run.until("the other step's apply", hold.begun)
	return run, hold, w.status().Steps[0].Approval.Digest
}

func TestApproveStartWaitsForTheRunThatIsStillFinishing(t *testing.T) {
	w := newWorld(t)
	run, hold, digest := w.waitsBesideABusyStep()
	approver := w.otherMachine().start(on("approve", "net", digest, "--start")...)
	approver.untilSaid("to end")
	hold.open()
	run.wait().exited(3)
	approver.wait().exited(0)
	expect.Equal(t, "resources", w.resources("net"), []string{"item"})
}

func TestARejectionStopsAnApprovedPlanThatWaitsForASlot(t *testing.T) {
	w := newWorld(t)
	run, hold, digest := w.waitsBesideABusyStep("--wait", "1h", "--jobs", "1")
	w.ok("approve", "net", digest)
	run.untilSaid("waiting for its turn")
	w.ok("reject", "net")
	hold.open()
	run.wait().exited(1).says("said no")
	expect.Equal(t, "resources", w.resources("net"), nil)
}

func TestALocalModuleThatIsEditedDuringARunIsNotApplied(t *testing.T) {
	w := newWorld(t)
	hold := w.newLatch()
	w.write("own/modules/test/own/main.tf", appModule)
	w.configureWith("  - url: ./own", step("net", "app", hold.input()), step("mine", "own", ""))
	run := w.start("run")
	run.until("the first apply", hold.begun)
	w.write("own/modules/test/own/more.tf", `resource "terraform_data" "more" {}`)
	hold.open()
	run.wait().exited(1).says("changed while terrace was running")
	expect.Equal(t, "resources", w.resources("mine"), nil)
}

func TestAFirstPlanCanBeApprovedAheadOfAnyRun(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: always"))
	w.otherMachine().ok(on("approve", "net", w.plan().Steps[0].Digest)...).says("no step net yet")
	expect.Equal(t, "run", w.roll(0, "run"), "net:applied")
}
