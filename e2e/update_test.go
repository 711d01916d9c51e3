package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestUpdateWalksEveryReleaseAndSkipsUnchangedSteps(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("web", "other", `value: "{{ .output.net.m.value }}"`, "manual_approve_update: removes"))
	w.ok("run")
	w.ok("update").says("Nothing to update")
	w.release("v1.1.0", map[string]string{"README.md": "one"})
	w.release("v1.2.0", extra("other", "second"))
	w.release("v1.3.0-rc.1", extra("other", "candidate"))
	w.repo.Remove("modules/test/other/candidate.tf")
	w.release("v1.9.0", map[string]string{"README.md": "two"})
	w.release("v1.10.0", map[string]string{"modules/test/app/outputs.tf": strings.Replace(appOutputs, "var.value", `"new"`, 1)})
	w.release("v1.11.0", map[string]string{"README.md": "three"})
	w.tofuRuns()

	type preview struct {
		Releases []struct {
			Version string
			Steps   []string
			Maybe   []string `json:"maybe_steps"`
			Modules []struct{ Step string }
		}
	}
	var ahead []string
	for _, r := range decode[preview](w.ok("update", "--preview", "--json")).Releases {
		ahead = append(ahead, r.Version+strings.Repeat("*", len(r.Modules))+" "+strings.Join(r.Steps, ",")+"?"+strings.Join(r.Maybe, ","))
	}
	expect.Equal(t, "preview", ahead, []string{"v1.1.0 net,web?", "v1.2.0* web?", "v1.9.0 ?", "v1.10.0* net?web", "v1.11.0 ?"})
	expect.Equal(t, "available", w.status().Steps[0].Modules[0].Available, "v1.11.0")
	expect.Equal(t, "OpenTofu's runs in a preview and a status", w.tofuRuns(), nil)

	expect.Equal(t, "update", w.roll(0, "update"), "net:unchanged web:unchanged net:skipped web:applied net:skipped web:skipped net:applied web:applied net:skipped web:skipped")
	runs := w.tofuRuns()
	expect.Equal(t, "plans", runs["plan"], []string{"net", "net", "web", "web", "web"})
	expect.Equal(t, "applies", runs["apply"], []string{"net", "web", "web"})
	expect.Equal(t, "versions", w.versions(), "v1.11.0 v1.11.0")
	expect.Equal(t, "output", w.output("web"), "new")
	if main := w.read(w.object("steps/dev-net/main.tf")); !strings.Contains(main, "ref=v1.11.0") {
		t.Errorf("a skipped step's published files are behind:\n%s", main)
	}

	w.tofuRuns()
	w.ok("update").says("Nothing to update")
	expect.Equal(t, "OpenTofu's runs with nothing new", w.tofuRuns(), nil)
}

func TestUpdateKeepsToCeilingsAndStopsEarly(t *testing.T) {
	w := newWorld(t)
	steps := []string{step("net", "app", ""), "  - {name: old, type: terraform, modules: [{name: m, source: test/other, version: 1.1}]}\n"}
	for _, tag := range []string{"v1.1.0", "v1.2.0", "v1.3.0", "v1.4.0"} {
		w.release(tag, map[string]string{"README.md": tag})
	}
	w.configureWith("    version: v1.3.0", steps...)
	w.ok("run")
	expect.Equal(t, "a first run", w.versions(), "v1.1.0 v1.1.0")

	w.exits(1, "update", "--to", "v1.4.0").says("--to v1.4.0")
	w.ok("update", "--to", "v1.2.0")
	expect.Equal(t, "with --to", w.versions(), "v1.2.0 v1.1.0")
	w.ok("update")
	expect.Equal(t, "at the ceilings", w.versions(), "v1.3.0 v1.1.0")
	w.ok("update").says("Nothing to update")

	w.configureWith("    version: v1.2.0", steps...)
	w.exits(1, "run").says("config.yaml:5", "below v1.3.0", "terrace rollback net.m")
}

func TestAFailedApplyStaysOnItsReleaseAndResumes(t *testing.T) {
	w := newWorld(t)
	fixed := filepath.Join(t.TempDir(), "fixed")
	w.configure(step("net", "app", ""), step("web", "other", "", "manual_approve_run: never", "manual_approve_update: never"), step("last", "app", ""))
	w.ok("run")
	w.release("v1.1.0", map[string]string{"modules/test/other/new.tf": `
resource "terraform_data" "before" {}
resource "terraform_data" "flaky" {
  depends_on = [terraform_data.before]
  provisioner "local-exec" { command = "echo the quota is used up; test -e ` + fixed + `" }
}`})
	w.release("v1.2.0", extra("app", "next"))

	failed := w.exits(1, "update").says("local-exec provisioner error", "the quota is used up", "partly applied", "[last] waiting for web")
	_, log, _ := strings.Cut(failed.stderr, "full log: ")
	log, _, _ = strings.Cut(log, "\n")
	if !strings.Contains(w.read(log), "the quota is used up") {
		t.Errorf("the full log lacks the provisioner's output")
	}
	w.ok("logs", "web").says("the quota is used up")
	expect.Equal(t, "versions", w.versions(), "v1.1.0 v1.0.0 v1.0.0")
	expect.Equal(t, "state", w.status().Steps[1].State, "partly_applied")

	// A run must not go back to v1.0.0, which would destroy what was made.
	w.exits(1, "run")
	expect.Equal(t, "resources", w.resources("web"), []string{"before", "flaky", "item"})

	w.check(os.WriteFile(fixed, nil, 0o600))
	expect.Equal(t, "resumed", w.roll(0, "update"), "net:unchanged web:applied last:unchanged net:applied web:skipped last:applied")
	expect.Equal(t, "versions", w.versions(), "v1.2.0 v1.2.0 v1.2.0")
}

func TestAReleaseIsABarrierEvenForAStepThatDoesNotMove(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""),
		`  - {name: web, type: terraform, modules: [{name: m, source: test/other, version: v1.0.0, inputs: {value: "{{ .output.net.m.value }}"}}]}`+"\n")
	w.ok("run")
	w.release("v1.1.0", map[string]string{"modules/test/app/outputs.tf": strings.Replace(appOutputs, "var.value", `"new"`, 1)})
	w.release("v1.2.0", extra("app", "next"))

	expect.Equal(t, "update", w.roll(3, "update"), "net:applied web:waiting")
	expect.Equal(t, "update again", w.roll(3, "update"), "net:unchanged web:waiting")
	expect.Equal(t, "versions", w.versions(), "v1.1.0 v1.0.0")
	w.ok("update", "--approve", "web="+w.plan("--update").Steps[1].Digest)
	expect.Equal(t, "versions", w.versions(), "v1.2.0 v1.0.0")
}

func TestRollbackAsksHoldsAndIsReleased(t *testing.T) {
	w := newWorld(t)
	steps := []string{step("net", "app", "", "manual_approve_run: never", "manual_approve_update: never"), step("web", "other", "")}
	w.configure(steps...)
	w.ok("run")
	w.release("v1.1.0", extra("app", "bad"))
	w.ok("update")

	w.exits(1, "rollback", "net.m", "--to", "v0.9.0").says("v1.0.0")
	w.exits(3, "rollback", "net.m", "--to", "v1.0.0").says("a rollback always asks", "Release v1.0.0")
	expect.Equal(t, "resources before the approval", w.resources("net"), []string{"bad", "item"})
	w.ok("approve", "net", w.status().Steps[0].Approval.Digest, "--start")
	expect.Equal(t, "resources", w.resources("net"), []string{"item"})

	w.repo.Remove("modules/test/app/bad.tf")
	w.release("v1.2.0", extra("app", "good"))
	w.ok("run")
	w.ok("update")
	w.ok("update").says("net.m is held at v1.0.0")
	expect.Equal(t, "held", w.versions(), "v1.0.0 v1.2.0")
	expect.Equal(t, "hold", w.status().Steps[0].Modules[0].Held, "v1.0.0")

	w.exits(3, "rollback", "net", "--to", "v1.0.0")
	w.ok("rollback", "net", "--end-hold")
	w.ok("approvals").says("No plan waits")
	w.ok("update", "--preview").says("v1.1.0", "v1.2.0")
	w.configureWith("    skip_versions: [v1.1.0]", steps...)
	w.exits(1, "update", "--to", "v1.1.0").says("skip_versions")
	w.ok("update").omits("terraform_data.bad")
	expect.Equal(t, "released", w.versions(), "v1.2.0 v1.2.0")
	expect.Equal(t, "resources", w.resources("net"), []string{"good", "item"})
}

func TestRollbackEndsAFailedRelease(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""))
	w.ok("run")
	w.release("v1.1.0", map[string]string{"modules/test/app/bad.tf": `resource "terraform_data" "bad" {
  provisioner "local-exec" { command = "false" }
}`})
	w.exits(1, "update")
	w.exits(3, "rollback", "net", "--to", "v1.0.0")
	w.ok("rollback", "net", "--to", "v1.0.0", "--approve", "net="+w.status().Steps[0].Approval.Digest)
	expect.Equal(t, "state", w.status().Steps[0].State, "applied")
	expect.Equal(t, "resources", w.resources("net"), []string{"item"})
	w.ok("update").says("Nothing to update")
}

func TestAHoldEndsWhenAForcedVersionMovesTheModule(t *testing.T) {
	w := newWorld(t)
	w.release("v1.1.0", nil)
	w.configure(step("net", "app", ""))
	w.ok("run")
	w.exits(3, "rollback", "net", "--to", "v1.0.0")
	w.ok("approve", "net", w.status().Steps[0].Approval.Digest, "--start")
	w.configureWith("    version: v1.1.0\n    force_version: true", step("net", "app", ""))
	w.ok("run")
	w.configure(step("net", "app", ""))
	w.ok("run")
	expect.Equal(t, "versions", w.versions(), "v1.1.0")
}

func TestARenamedModuleKeepsItsVersion(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""))
	w.ok("run")
	w.release("v2.0.0", extra("app", "more"))
	w.configure(strings.Replace(step("net", "app", ""), "name: m,", "name: renamed,", 1))
	w.write("config/net/include/moved.tf", "moved {\n  from = module.m\n  to = module.renamed\n}\n")
	w.ok("run")
	expect.Equal(t, "versions", w.versions(), "v1.0.0")
}
