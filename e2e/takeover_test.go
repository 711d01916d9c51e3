package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// asTheAgentLeftIt takes terrace's own records out of the bucket, and edits state.yaml.
func (w *world) asTheAgentLeftIt(oldAndNew ...string) {
	w.check(os.RemoveAll(w.object("terrace")))
	state := strings.NewReplacer(append(oldAndNew, "# terrace format 1\n", "", "# end\n", "")...).Replace(w.read(w.object("state.yaml")))
	w.check(os.WriteFile(w.object("state.yaml"), []byte(state), 0o600))
}

func TestATakeOverKeepsToTheToolThatWroteTheState(t *testing.T) {
	w := newWorld(t)
	w.useTerraform("terraform")
	w.release("v1.0.1", map[string]string{"modules/test/app/null.tf": `resource "null_resource" "x" {}`, "providers/null.tf": ""})
	w.configureWith("enable_opentofu: false", step("net", "app", ""))
	w.ok("run")
	w.asTheAgentLeftIt()

	w.configure(step("net", "app", "items: 2"), step("added", "app", ""))
	w.ok("run")
	w.ok("run", "--force")
	expect.Equal(t, "runs of OpenTofu", len(w.tofuRuns()), 0)
	expect.Text(t, "a new step's state", w.read(w.object("dev-added/terraform.tfstate")), "registry.terraform.io")

	w.configureWith("enable_opentofu: true", step("net", "app", "items: 2"), step("added", "app", ""))
	w.ok("plan")
	expect.Equal(t, "plans of OpenTofu once the config asks for it", w.tofuRuns()["plan"], []string{"added", "net"})
}

func TestATakeOverFinishesTheAgentsUpdateUnderTheUpdatesGate(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: never, manual_approve_update: always"))
	w.ok("run")
	w.release("v1.1.0", extra("app", "one"))
	w.asTheAgentLeftIt(" version: v1.0.0", " version: v1.1.0")

	expect.Equal(t, "the status", w.status().Steps[0].State, "partly_applied")
	w.exits(3, "run").says("partly applied", "1 to add", "an update that the Infralib agent began")
	w.ok("run", "--approve", "net="+w.status().Steps[0].Approval.Digest)
	expect.Equal(t, "the version", w.versions(), "v1.1.0")
}

func TestATakeOverOfAStepThatNeverHadAState(t *testing.T) {
	w := newWorld(t)
	w.release("v1.0.1", map[string]string{"modules/test/app/outputs.tf": "\n"})
	w.configure(step("idle", "app", "items: 0", "manual_approve_run: never"))
	w.ok("run")
	w.asTheAgentLeftIt()
	w.check(os.RemoveAll(w.object("dev-idle")))
	expect.Equal(t, "its plan", w.plan().outcomes(), "idle:unchanged")

	w.configure(step("idle", "app", "items: 1", "manual_approve_run: never"))
	w.exits(3, "run").says("it has no state")
}

func TestAnApplyByTheAgentIsNoDrift(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "value: first", "manual_approve_run: never"))
	w.ok("run")
	records := w.tree(w.object("terrace"))
	w.configure(step("net", "app", "value: second", "manual_approve_run: never"))
	w.ok("run")
	w.asTheAgentLeftIt()
	w.keep(w.object("terrace"), records)

	w.ok("drift").says("the Infralib agent has applied it")
	expect.Equal(t, "the output", w.output("net"), "second")
	w.ok("run")
	expect.Equal(t, "drift after a run", decode[summary](w.ok("drift", "--json")).outcomes(), "net:unchanged")
}
