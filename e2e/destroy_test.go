package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestDestroyGoesInReverseAndLeavesNoRecords(t *testing.T) {
	w := newWorld(t)
	order := filepath.Join(t.TempDir(), "order")
	w.release("v1.1.0", map[string]string{"modules/test/app/bye.tf": `resource "terraform_data" "bye" {
  input = var.prefix
  provisioner "local-exec" {
    when    = destroy
    command = "echo ${self.input} >>` + order + `"
  }
}`})
	w.configure(step("web", "app", readsNet), step("net", "app", "", "manual_approve_run: removes"), step("last", "app", ""))
	w.ok("run")

	w.exits(1, "destroy").says("--yes")
	w.exits(1, "destroy", "--yes", "--steps", "net").says("web still reads the outputs of net", "--steps net,web")
	w.exits(1, "destroy", "--yes", "--steps", "").says("names no step")
	expect.Equal(t, "resources", w.resources("net"), []string{"bye", "item"})

	expect.Equal(t, "destroy", w.roll(0, "destroy", "--yes"), "last:destroyed web:destroyed net:destroyed")
	expect.Equal(t, "order", w.read(order), "dev-last-m\ndev-web-m\ndev-net-m\n")
	for key, content := range w.tree(w.object("")) {
		if strings.HasPrefix(key, "steps/") || strings.HasPrefix(key, "terrace/steps/") || strings.HasPrefix(key, "terrace/bundles/") ||
			strings.HasSuffix(key, "output.json") || key == "state.yaml" && strings.Contains(content, "net") {
			t.Errorf("%s is left", key)
		}
	}
	w.ok("destroy", "--yes").says("Nothing to destroy")
	expect.Equal(t, "a new run", w.roll(0, "run"), "net:applied web:applied last:applied")
}

func TestAFailedDestroyStopsAndResumes(t *testing.T) {
	w := newWorld(t)
	w.release("v1.1.0", map[string]string{"modules/test/other/stuck.tf": `resource "terraform_data" "stuck" {
  provisioner "local-exec" {
    when    = destroy
    command = "test -e ` + w.dir + `/free"
  }
}`})
	w.configure(step("net", "app", ""), step("web", "other", ""))
	w.ok("run")
	expect.Equal(t, "destroy", w.roll(1, "destroy", "--yes"), "web:failed net:blocked")
	expect.Equal(t, "state", w.status().Steps[1].State, "partly_destroyed")
	w.write("free", "")
	expect.Equal(t, "destroy", w.roll(0, "destroy", "--yes"), "web:destroyed net:destroyed")
}

func TestAStepThatLeftTheConfigIsOrphanedUntilDestroyedOrForgotten(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("old", "other", readsNet), step("kept", "other", ""))
	w.ok("run")
	w.configure(step("net", "app", ""))
	w.ok("run").says("step old is orphaned", "terrace destroy --steps old", "terrace forget kept")
	if steps := w.status().Steps; len(steps) != 3 || !steps[1].Orphaned || steps[2].State != "orphaned" {
		t.Fatalf("status: %+v", steps)
	}
	w.exits(1, "destroy", "--yes").says("old still reads the outputs of net")

	// The stored bundle is all that it takes: the module is gone from the source.
	w.repo.Remove("modules/test/other")
	w.repo.Git("tag", "--delete", "v1.0.0")
	w.repo.Release("v1.0.0")
	w.otherMachine().ok(on("destroy", "--steps", "old", "--yes")...).says("- module.m.terraform_data.item[0]")
	expect.Equal(t, "destroyed", w.resources("old"), nil)

	w.ok("forget", "kept")
	expect.Equal(t, "forgotten", w.resources("kept"), []string{"item"})
	w.ok("run").omits("orphaned")
	expect.Equal(t, "steps", len(w.status().Steps), 1)
	w.ok("history").says("forget")
}

func TestDestroyTakesNoMoreThanWasConfirmed(t *testing.T) {
	w := newWorld(t)
	state := w.object("dev-net/terraform.tfstate")
	w.configure(step("net", "app", "items: 2", "manual_approve_run: never"))
	w.ok("run")
	larger := w.read(state)
	w.configure(step("net", "app", "items: 1", "manual_approve_run: never"))
	w.ok("run")

	destroy, keyboard := w.onTerminal(nil, "destroy")
	destroy.untilSaid("(yes/no)")
	w.check(os.WriteFile(state, []byte(larger), 0o600))
	_, err := keyboard.WriteString("yes\n")
	w.check(err)
	destroy.wait().exited(1).says("has grown by module.m.terraform_data.item[1]")

	// The Infralib agent leaves only a state after a first apply that failed.
	w.check(errors.Join(os.RemoveAll(w.object("terrace")), os.Remove(w.object("state.yaml"))))
	unsure := w.command("destroy", "--yes")
	unsure.Env = append([]string{"STEPS="}, unsure.Env...)
	w.launch(unsure).wait().exited(1).says("$STEPS")
	expect.Equal(t, "destroy", w.roll(0, "destroy", "--yes"), "net:destroyed")
	expect.Equal(t, "resources", w.resources("net"), nil)
}
