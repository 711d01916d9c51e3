package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

const failingCheck = `check "healthy" {
  assert {
    condition     = terraform_data.item[0].id == ""
    error_message = "The service does not answer."
  }
}
`

func TestNoChangesIsSaidOnlyWhenThereIsNothingElse(t *testing.T) {
	w := newWorld(t)
	w.release("v1.0.1", map[string]string{"README.md": "Nothing that a module reads."})
	w.release("v1.1.0", extra("app", "one"))
	w.release("v2.0.0", map[string]string{"modules/test/app/check.tf": failingCheck})
	report := func(args ...string) string {
		w.ok(append(args, "--report", "r.md", "--report", "r.html", "--report", "r.json")...)
		return w.read(filepath.Join(w.dir, "r.md"))
	}
	w.configureWith("    version: v1.0.0", step("net", "app", ""), step("old", "other", ""))
	w.ok("run")
	expect.Text(t, "a plan with nothing to say", report("plan"), "## No changes")
	for _, args := range [][]string{{"status"}, {"update"}, {"update", "--preview"}} {
		w.ok(args...).says("v2.0.0 of", "config.yaml:5 keeps its modules at v1.0.0")
	}

	w.configureWith("    version: v1.0.0", step("net", "app", ""))
	expect.Text(t, "a plan without a step", report("plan"), "## 1 warning, and nothing to apply", "step old is orphaned")
	for _, name := range []string{"r.html", "r.json"} {
		expect.Text(t, name, w.read(filepath.Join(w.dir, name)), "step old is orphaned")
	}

	w.configureWith("    version: v1.1.0", step("net", "app", ""), step("old", "other", ""))
	expect.Text(t, "a plan that raises the version", report("plan"), "## Changes ahead in 1 release", "v1.1.0 (net.m)")
	w.exits(2, "plan", "--update", "--detailed-exitcode").says("v1.1.0 (net.m)")

	w.configure(step("net", "app", ""), step("old", "other", ""))
	w.ok("update")
	expect.Text(t, "a plan with a failed check", report("plan"), "## 1 warning", "net: Check block assertion failed", "does not answer")
	expect.Text(t, "the summary", w.ok("run").stdout, "1 warning:", "does not answer")
}

func TestAnUpdateNamesTheWayOutOfASkippedRelease(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_update: never"))
	w.ok("run")
	w.release("v1.1.0", map[string]string{"modules/test/app/bad.tf": "resource \"terraform_data\" \"bad\" {\n  provisioner \"local-exec\" { command = \"exit 1\" }\n}\n"})
	w.release("v1.2.0", map[string]string{"modules/test/app/bad.tf": "\n"})
	w.exits(1, "update")
	w.configureWith("    skip_versions: [v1.1.0]", step("net", "app", "", "manual_approve_update: never"))
	w.exits(1, "update").says("skip_versions", "terrace rollback net.m --to v1.2.0")

	w.exits(3, "rollback", "net.m", "--to", "v1.2.0")
	w.ok("approve", "net", w.status().Steps[0].Approval.Digest, "--start")
	w.ok("rollback", "net.m", "--end-hold")
	expect.Equal(t, "the version", w.versions(), "v1.2.0")
}

func TestASettingThatCannotCountIsRefused(t *testing.T) {
	w := newWorld(t)
	w.write("config.yaml", fmt.Sprintf("prefix: dev\ncloud: local\nsources: [{url: %q}]\nsteps: [{name: net, type: terraform, modules: [{name: m, source: test/app}]}]\n", w.url))
	w.write("config/net/m.yaml", "value: set\n")
	w.env = append(w.env, "TF_CLI_ARGS=-no-color")
	w.ok("run")

	w.write("config/net/m.yaml", "")
	w.exits(1, "run").says("m.yaml: this file is empty", "write {}")
	w.write("config/net/m.yaml", "{}\n")
	w.ok("plan").says("1 to change")

	w.env = append(w.env, "TF_WORKSPACE=prod", "TF_CLI_ARGS_plan=-target=x")
	for _, args := range [][]string{{"plan"}, {"destroy", "--yes"}, {"exec", "net", "--", "state", "list"}} {
		w.exits(1, args...).says("$TF_WORKSPACE is set", "$TF_CLI_ARGS_plan is set")
	}
}

func TestAnEmptiedVariableFileIsRefusedWhereverItIs(t *testing.T) {
	w := newUnitWorld(t)
	w.declare(unit("app", "varFiles: [more.tfvars]"))
	w.write("more.tfvars", `note = "set"`)
	w.write("echo/terraform.tfvars", `value = "set"`)
	w.write("echo/never.auto.tfvars", "# nothing yet\n")
	w.reconcile(0)
	w.write("more.tfvars", "# gone\n")
	w.write("echo/terraform.tfvars", "")
	w.exits(1, "unit", "reconcile").says("more.tfvars is empty", "echo/terraform.tfvars is empty").omits("never.auto")

	w.write("config.yaml", fmt.Sprintf("prefix: steps\ncloud: local\nsources: [{url: %q}]\nsteps:\n%s", w.url, step("net", "app", "")))
	w.write("config/net/include/size.tf", `variable "size" { default = 1 }`)
	w.write("config/net/include/size.auto.tfvars", "size = 2")
	w.ok("run")
	w.write("config/net/include/size.auto.tfvars", "")
	w.exits(1, "run").says("size.auto.tfvars: this file is empty")
}
