package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// killsTheTool is a script that kills the OpenTofu that runs it, the first time.
func (w *world) killsTheTool() string {
	once := filepath.Join(w.t.TempDir(), "killed")
	return fmt.Sprintf(`script: "[ -e '%[1]s' ] || { touch '%[1]s'; kill -9 $PPID; }"`, once)
}

func TestAfterTheToolWasKilledAPersonDecides(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", w.killsTheTool(), "manual_approve_run: never"))
	first := w.plan().Steps[0].Digest
	w.exits(1, "run").says("cut off")

	other := w.otherMachine()
	other.exits(3, on("run", "--approve", "net="+first)...).says("may exist already", "module.m.terraform_data.hook[0]")
	w.exits(3, "destroy", "--yes").says("may exist already", "terrace approve net")
	planned := w.plan().Steps[0]
	expect.Equal(t, "the plan's verdict", planned.Verdict, "ask")
	expect.Equal(t, "the approved run", w.roll(0, "run", "--approve", "net="+planned.Digest), "net:applied")
}

func TestAnApplyThatOnlyFailedAsksNothing(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", `script: "exit 1"`, "manual_approve_run: never"))
	w.exits(1, "run").omits("cut off")
	w.configure(step("net", "app", "", "manual_approve_run: never"))
	expect.Equal(t, "the next run", w.roll(0, "run"), "net:applied")
}

func TestWhatLooksRenamedAsks(t *testing.T) {
	w := newWorld(t)
	w.configure(step("data", "app", ""))
	w.ok("run")
	w.configure(step("unrelated", "other", ""), step("storage", "app", "", "manual_approve_run: never"))
	w.exits(3, "run").says("data has left and had the same modules")
	expect.Equal(t, "resources", [][]string{w.resources("unrelated"), w.resources("storage")}, [][]string{{"item"}, nil})
}

func TestAUnitThatLooksRenamedAsks(t *testing.T) {
	w := newUnitWorld(t)
	w.declare(unit("data", "deletionPolicy: Retain"))
	w.reconcile(0)
	w.declare(unit("storage"))
	expect.Equal(t, "the reconcile", w.reconcile(3), "storage:waiting data:skipped")
}

func TestStaleOutputsAndLostBundlesAreMended(t *testing.T) {
	w := newWorld(t)
	reader := step("web", "other", `value: "{{ .output.net.m.value }}", token: "{{ .output.net.m.token }}"`, "manual_approve_run: never")
	w.configure(step("net", "app", "token: first-token", "manual_approve_run: never"), reader)
	w.ok("run")
	stored := w.object("dev-net/terraform-output.json")
	earlier := w.read(stored)
	w.configure(step("net", "app", "token: second-token", "manual_approve_run: never"), reader)
	w.ok("run")
	current := w.read(stored)

	// Only a sensitive output differs, which no receipt shows.
	w.check(os.WriteFile(stored, []byte(earlier), 0o600))
	expect.Equal(t, "the reader alone", w.roll(0, "run", "--steps", "web"), "web:unchanged")

	bundles, _ := filepath.Glob(w.object("terrace/bundles/*/*"))
	w.check(errors.Join(os.Remove(bundles[0]), os.Truncate(bundles[1], 20)))
	w.exits(1, "drift").says("is lost")
	w.ok("run")
	w.ok("drift")
	expect.Equal(t, "the stored outputs", w.read(stored), current)
}

func TestAUnitsLostBundleIsWrittenAgain(t *testing.T) {
	w := newUnitWorld(t)
	w.declare(unit("app"))
	w.reconcile(0)
	w.check(os.RemoveAll(w.object("terrace/bundles/app")))
	expect.Equal(t, "the reconcile", w.reconcile(0), "app:skipped")
	w.ok("unit", "teardown", "app", "--yes")
}

func TestANewUnitThatWouldEmptyAnotherStateAsks(t *testing.T) {
	w := newUnitWorld(t)
	backend := fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", filepath.Join(t.TempDir(), "shared.tfstate"))
	w.write("first/main.tf", backend+`resource "terraform_data" "kept" {}`)
	w.write("second/main.tf", backend)
	w.declare(unit("first", "source: {path: first}"))
	w.reconcile(0)
	w.ok("unit", "forget", "first")
	w.declare(unit("second", "source: {path: second}"))
	w.exits(3, "unit", "reconcile").says("that state may be another unit's")
}

func TestAfterAJobsToolWasKilledAPersonDecides(t *testing.T) {
	needJobPlatform(t)
	w := newAWSWorld(t)
	w.configure(step("net", "app", w.killsTheTool(), "manual_approve_run: never"))
	w.exits(1, "run").says("cut off")
	record := w.stored("terrace/steps/net.json")
	expect.Text(t, "the attempt", record, `"killed": true`, "module.m.terraform_data.hook[0]")
}
