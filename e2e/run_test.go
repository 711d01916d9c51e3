package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

const readsNet = `value: "after-{{ .output.net.m.value }}"`

func TestRunAppliesInOrderAndASecondRunChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "value: first"), step("web", "other", readsNet), step("last", "other", ""))

	first := w.ok("run").says("[web] applied", "terraform_data.item[0]")
	if line, _, _ := strings.Cut(first.stderr, "\n"); !strings.Contains(line, "backend local") || !strings.Contains(line, "account local") {
		t.Errorf("the first line names no backend and account: %s", line)
	}
	expect.Equal(t, "output", w.output("web"), "after-first")
	bucket := w.tree(w.object(""))
	for _, key := range []string{
		"config.yaml", "state.yaml", "steps/dev-net/main.tf", "steps/dev-net/provider.tf", "steps/dev-net/backend.conf",
		"dev-net/terraform.tfstate", "dev-net/terraform-output.json", "terrace/steps/net.json",
	} {
		if bucket[key] == "" {
			t.Errorf("the bucket has no %s", key)
		}
	}
	if want := "git::" + strings.TrimSuffix(w.url, ".git") + ".git//modules/test/app?ref=v1.0.0"; !strings.Contains(bucket["steps/dev-net/main.tf"], want) {
		t.Errorf("main.tf does not name %s:\n%s", want, bucket["steps/dev-net/main.tf"])
	}

	w.release("v1.1.0", extra("app", "later"))
	w.tofuRuns()
	expect.Equal(t, "second run", w.roll(0, "run"), "net:unchanged web:unchanged last:unchanged")
	expect.Equal(t, "OpenTofu's runs", w.tofuRuns(), map[string][]string{"plan": {"last", "net", "web"}})
	after := w.tree(w.object(""))
	for _, key := range []string{"state.yaml", "dev-net/terraform.tfstate", "dev-web/terraform.tfstate"} {
		expect.Equal(t, key, after[key], bucket[key])
	}
	expect.Equal(t, "versions", w.versions(), "v1.0.0 v1.0.0 v1.0.0")
}

func TestAnEarlyPlanDoesNotCountOnceAStepAboveApplies(t *testing.T) {
	w := newWorld(t)
	marker := filepath.Join(t.TempDir(), "marker")
	w.release("v1.1.0", map[string]string{
		"modules/test/other/watch.tf": `resource "terraform_data" "watch" { input = file("` + marker + `") }`,
	})
	w.check(os.WriteFile(marker, []byte("old"), 0o600))
	steps := []string{step("net", "app", `script: "echo run >>`+marker+`"`), step("web", "other", "", "manual_approve_run: never")}
	w.configure(steps...)
	w.ok("run")

	// With its content unchanged, net applies again, and changes what web reads behind terrace's back.
	w.ok("exec", "net", "--", "state", "rm", "module.m.terraform_data.hook[0]")
	expect.Equal(t, "run", w.roll(0, "run"), "net:applied web:applied")
	expect.Equal(t, "next run", w.roll(0, "run"), "net:unchanged web:unchanged")
}

func TestAStepThatReadsALaterOneRunsAfterIt(t *testing.T) {
	w := newWorld(t)
	w.configure(step("web", "other", `value: '{{ .optout.net.m.value | "none" }}'`), step("net", "app", "value: real"))
	expect.Equal(t, "run", w.roll(0, "run"), "net:applied web:applied")
	expect.Equal(t, "output", w.output("web"), "real")
}

func TestAFailureBlocksOnlyWhatTheOrderSays(t *testing.T) {
	w := newWorld(t)
	failing := step("net", "app", `script: "echo broken pipe; exit 7"`)
	w.configure(failing, step("free", "other", "", "depends_on: []"), step("below", "other", ""))
	expect.Equal(t, "list order", w.roll(1, "run"), "net:failed free:applied below:blocked")

	w.configureWith("ordering: graph", step("net", "app", `script: "exit 7"`, "manual_approve_run: never"), step("free", "other", ""),
		step("below", "other", ""), step("web", "other", readsNet))
	expect.Equal(t, "graph order", w.roll(1, "run"), "net:failed free:unchanged below:applied web:blocked")
}

func TestStepsLimitsARunAndFlagsMayFollowArguments(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("web", "other", readsNet))
	w.exits(1, "run", "--steps", "wbe").says(`"wbe"`, `"web"`)
	w.exits(1, "run", "--steps", "web").says("config.yaml:8", `apply step "net" first`)
	expect.Equal(t, "run", w.roll(0, "run", "-s", "net", "--allow-parallel=false"), "net:applied")
	expect.Equal(t, "outputs", outputsIn(w.ok("output", "net", "--json"))["m__value"], "a")
}

func TestBadInputChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("web", "ohter", ""), step("db", "app", `value: "{{ .output-custom.absent }}"`, "aprove: never"))
	w.exits(1, "validate").says("config.yaml:8", `"test/other"`, "config.yaml:9", `"approve"`)
	w.exits(1, "run").says("config.yaml:9", "aprove")

	w.configure(step("net", "app", ""), step("web", "ohter", ""))
	w.exits(1, "run").says("config.yaml:8", "test/ohter")
	w.configure(step("net", "app", ""), step("db", "app", `value: "{{ .output-custom.absent }}"`))
	for _, command := range []string{"run", "plan", "doctor"} {
		w.exits(1, command).says("config.yaml:8", "add-custom --key absent")
	}
	w.configure(step("net", "app", ""))
	w.exits(1, "run", "--dry-run").says("--dry-run")
	w.exits(1, "run", "--setps", "net").says("--steps")
	w.exits(1, "run", "--pipeline-type", "cloud").says("--pipeline-type local")

	expect.Equal(t, "the bucket", w.tree(w.object("")), nil)
	runs := w.tofuRuns()
	delete(runs, "version")
	expect.Equal(t, "OpenTofu's runs", runs, nil)
}

func TestTheStoredConfigRunsAndIsPulledAsItWas(t *testing.T) {
	w := newWorld(t)
	w.configure("  # A comment survives.\n  - {name: net, type: terraform, modules: [{name: m, source: test/app}]}\n")
	w.write("config/net/m.yaml", "value: \"{{ .config.prefix }}-file\"\n")
	w.write("config/net/include/more.tf", `resource "terraform_data" "included" {}`)
	w.write("config/net/include/gone.txt", "soon")
	w.ok("run", "--config", "config.yaml")
	w.check(os.Remove(filepath.Join(w.dir, "config/net/include/gone.txt")))
	w.ok("run", "--config", "config.yaml")
	for _, key := range []string{"config/net/include/gone.txt", "steps/dev-net/gone.txt"} {
		if exists(w.object(key)) {
			t.Errorf("%s is still in the bucket", key)
		}
	}

	other := w.otherMachine()
	other.exits(1, "run", "--prefix", "stage", "--cloud", "local").says("no stored config")
	expect.Equal(t, "run", other.roll(0, "run", "--prefix", "dev", "--cloud", "local"), "net:unchanged")
	other.ok("pull", "--prefix", "dev", "--cloud", "local")
	expect.Equal(t, "pulled files", other.tree(other.dir), w.tree(w.dir))

	other.write("config/net/m.yaml", "value: mine\n")
	other.exits(1, "pull").says("m.yaml", "--force")
	expect.Equal(t, "an edited file", other.read(filepath.Join(other.dir, "config/net/m.yaml")), "value: mine\n")
	other.ok("pull", "--force")
	expect.Equal(t, "files after --force", other.tree(other.dir), w.tree(w.dir))
}

func TestLostOutputsAreReadBackFromTheState(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "value: kept"), step("web", "other", readsNet))
	w.ok("run", "--steps", "net")
	w.check(os.Remove(w.object("dev-net/terraform-output.json")))

	w.ok("run", "--steps", "web")
	expect.Equal(t, "output", w.output("web"), "after-kept")
	w.ok("run")
	if !exists(w.object("dev-net/terraform-output.json")) {
		t.Error("a run did not store the outputs again")
	}
}

func TestAMissingStateIsRefused(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("web", "other", ""))
	w.ok("run")
	w.check(os.Remove(w.object("dev-net/terraform.tfstate")))
	w.tofuRuns()

	w.exits(1, "run").says("dev-net/terraform.tfstate", "missing", "terrace forget net")
	w.exits(1, "plan").says("missing")
	// state.yaml alone, as the Infralib agent leaves it, is enough to refuse.
	w.check(os.RemoveAll(w.object("terrace")))
	w.exits(1, "run").says("missing")
	if runs := w.tofuRuns(); len(runs["apply"]) > 0 || slices.Contains(runs["plan"], "net") {
		t.Errorf("OpenTofu ran: %v", runs)
	}

	w.exits(1, "forget", "web").says("still in the config")
	w.ok("forget", "net")
	expect.Equal(t, "run", w.roll(0, "run"), "net:applied web:unchanged")
}

func TestAStepWithNothingInItStillGetsAState(t *testing.T) {
	w := newWorld(t)
	w.release("v1.1.0", map[string]string{"modules/test/empty/main.tf": `variable "prefix" {}`})
	w.configure(step("net", "empty", ""))
	w.ok("run")
	expect.Equal(t, "second run", w.roll(0, "run"), "net:unchanged")
}

func TestTerraformRunsWhenOpenTofuIsTurnedOff(t *testing.T) {
	w := newWorld(t)
	w.configureWith("enable_opentofu: false", step("net", "app", ""))
	w.ok("run")
	expect.Equal(t, "OpenTofu's runs", w.tofuRuns(), nil)
	if receipt := w.read(w.object("terrace/steps/net.json")); !strings.Contains(receipt, `"tool": "terraform 1.`) {
		t.Errorf("the receipt does not name Terraform:\n%s", receipt)
	}
	expect.Equal(t, "second run", w.roll(0, "run"), "net:unchanged")
}

func TestRenderWritesWhatARunPublishes(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("web", "other", readsNet))
	w.exits(1, "render", "--out", "out").says(".output.net.m.value")
	if exists(filepath.Join(w.dir, "out")) {
		t.Error("a failed render wrote files")
	}
	w.write("facts.yaml", "account_id: 012345678901\noutputs:\n  net: {m__value: 1.10}\n")
	w.ok("render", "--out", "out", "--facts", "facts.yaml")
	if main := w.read(filepath.Join(w.dir, "out/dev-web/main.tf")); !strings.Contains(main, `"after-1.10"`) {
		t.Errorf("the fact is not in main.tf:\n%s", main)
	}

	w.ok("run")
	w.write("config/net/include/stale.tf", "")
	w.ok("render", "--out", "out")
	w.check(os.Remove(filepath.Join(w.dir, "config/net/include/stale.tf")))
	w.ok("render", "--out", "out")
	expect.Equal(t, "rendered files", w.tree(filepath.Join(w.dir, "out")), w.tree(w.object("steps")))
}
