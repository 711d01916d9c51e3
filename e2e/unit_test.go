package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/awstest"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/forgetest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestTheExamplePromotesAnAttestedChange(t *testing.T) {
	w := newWorld(t)
	w.check(os.CopyFS(w.dir, os.DirFS(filepath.Join(testkit.Root(t), "examples", "units"))))
	attest := func(code int, result string, more ...string) {
		t.Helper()
		w.exits(code, append([]string{"unit", "attest", "-e", "staging", "--unit", "app", "--name", "healthy", "--result", result}, more...)...)
	}
	w.ok("unit", "validate").says("valid")
	w.ok("graph", "-e", "production").says("network (fromUnit)", "staging/app (attested)")
	w.exits(3, "unit", "reconcile", "-e", "production").says("staging/app is not applied yet")
	expect.Equal(t, "staging's bucket", w.tree(filepath.Join(w.buckets, "buckets", "staging")), nil)

	expect.Equal(t, "staging", w.reconcile(0, "-e", "staging"), "network:applied app:applied")
	attest(0, "fail", "--reason", "the probe timed out")
	staging := w.tree(filepath.Join(w.buckets, "buckets", "staging"))
	w.exits(3, "unit", "reconcile", "-e", "production").says("failed the attestation healthy: the probe timed out")
	expect.Equal(t, "staging's bucket", w.tree(filepath.Join(w.buckets, "buckets", "staging")), staging)
	attest(0, "pass")
	expect.Equal(t, "production", w.reconcile(0, "-e", "production"), "network:skipped app:applied")
	app := w.units("-e", "production")["app"]
	expect.Equal(t, "production's address", string(app.Outputs[0].Value), `"10.2.0.10"`)

	// The next release needs staging to have it, and a word of its own.
	earlier := w.units("-e", "staging")["app"].Receipt
	w.write("units.yaml", strings.Replace(w.read(filepath.Join(w.dir, "units.yaml")), "1.0.0", "1.1.0", 1))
	w.exits(3, "unit", "reconcile", "-e", "production").says("staging/app has changes that are not applied yet")
	attest(1, "pass")
	expect.Equal(t, "staging", w.reconcile(0, "-e", "staging"), "network:skipped app:applied")
	attest(1, "pass", "--receipt", earlier)
	w.exits(3, "unit", "reconcile", "-e", "production", "--report", "report.md").says("is not attested healthy yet")
	expect.Text(t, "the report", w.read(filepath.Join(w.dir, "report.md")), "1 step pending")
	w.exits(1, "unit", "attest", "-e", "staging", "--unit", "app", "--name", "healty", "--result", "pass").says(`did you mean "healthy"`)
	attest(0, "pass")
	expect.Equal(t, "production", w.reconcile(0, "-e", "production"), "network:skipped app:applied")
	w.ok("history", "-e", "staging").says("unit attest", "app healthy: fail", "unit reconcile")
}

func TestAUnitRunsOnlyWhenWhatItReadsChanged(t *testing.T) {
	w := newUnitWorld(t)
	w.write("data/seed.txt", "one")
	w.write("first.tfvars", "value = \"first\"\nnote = \"first\"\n")
	w.write("second.json", `{"value": "second"}`)
	declare := func(keys ...string) {
		w.declare(
			unit("net", append(keys, echoes, "files: [echo/*.tf, data]", "varFiles: [first.tfvars, second.json]")...),
			unit("app", from("net"), echoes, "varFiles: [first.tfvars]"))
	}
	declare()
	w.exits(2, "unit", "plan", "--detailed-exitcode").says("net: 1 to add", "waiting for net")
	expect.Equal(t, "the first run", w.reconcile(0), "net:applied app:applied")
	expect.Equal(t, "the later file, and then variables, win", w.echoed("app"), `"second"`)

	w.tofuRuns()
	w.write("echo/README.md", "in app's files, and not in net's")
	declare("approval: manual", "timeout: 1h", "deletionPolicy: Retain")
	expect.Equal(t, "net", w.reconcile(0, "net"), "net:skipped")
	expect.Equal(t, "states", w.units()["app"].State, "changed")
	expect.Equal(t, "runs of tofu", w.tofuRuns(), nil)
	expect.Equal(t, "app", w.reconcile(0), "net:skipped app:unchanged")

	w.write("data/seed.txt", "two")
	expect.Equal(t, "a file that net names", w.reconcile(0), "net:unchanged app:skipped")
	declare("variables: {note: other}")
	expect.Equal(t, "an input that no output shows", w.reconcile(0), "net:applied app:skipped")
	w.write("second.json", `{"value": "third"}`)
	w.exits(3, "unit", "reconcile", "app").says("net has changes that are not applied yet")
	expect.Equal(t, "an input that app reads", w.reconcile(0), "net:applied app:applied")

	w.ok("exec", "app", "-e", "dev", "--", "state", "rm", "terraform_data.item")
	w.exits(2, "drift", "-e", "dev").says("app: getting back")
	expect.Equal(t, "a forced run", w.reconcile(0, "--force"), "net:unchanged app:applied")

	forge := forgetest.GitHub(t)
	w.reviewedOn(forge)
	w.check(os.Remove(w.object("dev-app/terraform.tfstate")))
	w.exits(1, "unit", "plan", "app", "--force", "--comment").says("its state is missing", "terrace unit forget app")
	expect.Text(t, "the comment", forge.Only(7).Body, "<code>app</code>")
}

func TestValuesPassBetweenUnitsUnchangedAndSecretsStayOut(t *testing.T) {
	w := newUnitWorld(t)
	long := strings.Repeat("0123456789", 20_000)
	w.write("maker/main.tf", `variable "given" {}
variable "token" {}
resource "terraform_data" "env" {
  provisioner "local-exec" { command = "env >'`+w.dir+`/env.txt'" }
}
output "all" { value = var.given }
output "count" { value = var.given.big }
output "hidden" { value = "made-${sha1(var.token)}" }
output "undeclared" { value = "not-recorded" }
`)
	w.ok("add-custom", "-e", "dev", "--key", "token", "--value", "hunter2-of-the-unit")
	w.ok("add-custom", "-e", "dev", "--key", "object", "--value", `{ "a": [1, 2] }`)
	w.env = append(w.env, "PASSED=yes", "KEPT_OUT=no", "TF_VAR_given=wrong")
	maker := func(count string) string {
		return unit("maker", "source: {path: maker}", `variables: {given: {long: "`+long+`", template: "${x} %{y}", big: 9007199254740993}}`,
			"env: {passthrough: [PASSED], secrets: {TF_VAR_token: token, OBJECT: object}}",
			"outputs: {all: {type: object, description: All of it.}, count: {type: "+count+"}, hidden: {type: string, sensitive: true}}")
	}
	taker := unit("taker", "outputs: {value: {type: array}}",
		"variables: {value: [{deep: {fromUnit: {unit: maker, output: all}}}, {fromUnit: {unit: maker, output: all, pointer: /big}}]}")

	w.declare(maker("string"), taker)
	w.exits(1, "unit", "reconcile").says("units.yaml:", "output count is declared as string, and is integer")
	expect.Equal(t, "after a wrong type", w.units()["maker"].State, "partly_applied")
	w.declare(maker("integer"), taker)
	w.ok("unit", "reconcile").omits("made-", "hunter2")
	expect.Equal(t, "what arrived", w.echoed("taker"), `[{"deep":{"big":9007199254740993,"long":"`+long+`","template":"${x} %{y}"}},9007199254740993]`)
	var recorded []string
	for _, output := range w.units()["maker"].Outputs {
		if output.Value != nil {
			recorded = append(recorded, strings.TrimSpace(output.Name+" "+output.Description))
		}
	}
	expect.Equal(t, "recorded outputs", recorded, []string{"all All of it.", "count"})
	w.wantNowhere("made-", "hunter2-of-the-unit")
	expect.Equal(t, "an undeclared output", w.record("maker").Receipt.Outputs["undeclared"], json.RawMessage(nil))

	env := w.read(filepath.Join(w.dir, "env.txt"))
	expect.Text(t, "the tool's environment", env, "PASSED=yes", `OBJECT={"a":[1,2]}`, "TF_VAR_token=hunter2-of-the-unit")
	if strings.Contains(env, "KEPT_OUT") || strings.Contains(env, "TERRACE_HOME") {
		t.Errorf("the tool inherited more than it names:\n%s", env)
	}
	w.ok("add-custom", "-e", "dev", "--key", "token", "--value", "rotated-token", "--overwrite")
	expect.Equal(t, "after a rotation", w.reconcile(0), "maker:skipped taker:skipped")
}

func TestAUnitKeepsItsOwnBackendAndWorkspace(t *testing.T) {
	w := newUnitWorld(t)
	states := t.TempDir()
	w.write("own/main.tf", echoModule+"terraform {\n  backend \"local\" {}\n}\noutput \"workspace\" { value = terraform.workspace }\n")
	w.declare(
		unit("inplace", "source: {path: own}"),
		unit("configured", "source: {path: own}", "backend: {path: '"+states+"/given.tfstate'}"),
		unit("blue", "source: {path: own}", "workspace: blue", "outputs: {workspace: {type: string}}"),
		unit("green", "workspace: green"))
	expect.Equal(t, "the run", w.reconcile(0), "blue:applied configured:applied green:applied inplace:applied")
	for _, path := range []string{
		filepath.Join(w.dir, "own/terraform.tfstate"), filepath.Join(states, "given.tfstate"),
		filepath.Join(w.dir, "own/terraform.tfstate.d/blue/terraform.tfstate"),
	} {
		expect.Text(t, path, w.read(path), "terraform_data")
	}
	expect.Equal(t, "the workspace", string(w.record("blue").Receipt.Outputs["workspace"]), `"blue"`)
	expect.Equal(t, "states in the bucket", []bool{exists(w.object("dev-inplace")), exists(w.object("dev-green/terraform.tfstate"))}, []bool{false, false})
	expect.Equal(t, "the next run", w.reconcile(0), "blue:skipped configured:skipped green:skipped inplace:skipped")

	w.declare(unit("configured", "source: {path: own}", "variables: {value: b}", "backend: {path: terraform.tfstate.d/blue/terraform.tfstate}"))
	w.exits(1, "unit", "reconcile", "configured").says("finds another state", "terrace unit forget configured -e dev")

	w.environment("prod", "unitSelector: {matchLabels: {in: prod}}")
	w.environment("dev", "unitSelector: {matchLabels: {in: dev}}")
	w.declare(strings.Replace(unit("moved", "source: {path: own}"), "moved", "moved, labels: {in: prod}", 1))
	w.exits(3, "unit", "reconcile", "-e", "dev", "inplace", "--allow-teardown").says("its state is now that of prod/moved")
	w.check(os.Remove(filepath.Join(w.dir, "prod.yaml")))
	w.environment("dev", "")

	w.declare(unit("renamed", "source: {path: own}"))
	w.exits(3, "unit", "teardown", "inplace", "--yes").says("its state is now that of renamed")
	w.exits(1, "unit", "reconcile", "--allow-teardown").says("has the state of inplace", "terrace unit forget inplace")
	w.ok("unit", "forget", "inplace", "blue", "configured")
	expect.Equal(t, "the renamed unit", w.reconcile(0, "--allow-teardown"), "renamed:unchanged green:destroyed")
}

func TestMistakesInUnitsAreRefusedBeforeAnythingRuns(t *testing.T) {
	w := newUnitWorld(t)
	w.write("s3/main.tf", "terraform {\n  backend \"s3\" { bucket = \"states\" }\n}\n")
	w.write("secretive/main.tf", "output \"value\" {\n  value = 1\n  sensitive = true\n}\n")
	w.write("applied/main.tf", echoModule)
	w.write("applied/terraform.tfstate", `{"version": 4, "lineage": "by-hand"}`)
	w.write("linked/main.tf", echoModule)
	w.check(os.Symlink("../../elsewhere", filepath.Join(w.dir, "linked/out")))
	inS3 := func(name, region string) string {
		return unit(name, "source: {path: s3}", "backend: {key: one, region: "+region+"}")
	}
	for want, units := range map[string][]string{
		"cycle":                         {unit("a", "dependsOn: [b]"), unit("b", "dependsOn: [a]")},
		"leaves the":                    {unit("a", "source: {path: ../outside}")},
		"linked/out":                    {unit("a", "source: {path: linked}")},
		"a and b would share one state": {inS3("a", "eu-west-1"), inS3("b", "us-east-1")},
		"no file matches":               {unit("a", "files: [eco/**]")},
		"has no .tf files":              {unit("a", "source: {path: nowhere}")},
		"has no file absent.tfvars":     {unit("a", "varFiles: [absent.tfvars]")},
		"has no backend block":          {unit("a", "backend: {key: one}")},
		"is not declared so":            {unit("a", "source: {path: secretive}", echoes)},
		`did you mean "value"`:          {unit("a", "outputs: {valeu: {type: string}}")},
		"holds a state":                 {unit("a", "source: {path: applied}")},
		"has no tool opentofu@1.2.3":    {unit("a", "tool: opentofu@1.2.3")},
		"0.0.1":                         {unit("a", "version: 0.0.1")},
	} {
		w.declare(append(units, unit("sound"))...)
		w.exits(1, "unit", "reconcile").says("units.yaml:", want)
	}
	w.environment("prod", "")
	w.declare(inS3("a", "eu-west-1"))
	w.exits(1, "unit", "reconcile", "-e", "dev").says("dev/a and prod/a would share one state")
	w.declare(unit("a", "env: {secrets: {TOKEN: absent}}"))
	w.exits(1, "unit", "validate", "-e", "dev").says(`no custom parameter "absent"`)
	w.exits(1, "unit", "reconcile", "-e", "dev", "--watch", "b").says(`no unit "b"`)
	w.exits(1, "run", "-e", "dev").says("terrace unit")
	expect.Equal(t, "plans", w.tofuRuns()["plan"], nil)
	expect.Equal(t, "the bucket", w.tree(w.object("")), nil)
}

func TestAUnitsKindTimeoutAndBucketAreItsOwn(t *testing.T) {
	w := newUnitWorld(t)
	w.env = append(w.env, "PATH="+w.variable("PATH")+":"+filepath.Dir(testkit.Program(t, "terraform")))
	w.declare(strings.Replace(unit("a"), "OpenTofu", "Terraform", 1))
	expect.Equal(t, "the run", w.reconcile(0), "a:applied")
	expect.Text(t, "the tool", w.record("a").Receipt.Versions.Tool, "terraform")
	w.declare(unit("a"))
	w.exits(3, "unit", "reconcile").says("counts as a new unit", "terrace unit teardown a -e dev")

	w.declare(unit("a"), unit("slow", "timeout: 1s", "variables: {"+w.newLatch().input()+"}"))
	w.exits(1, "unit", "reconcile", "slow").says("interrupted at its timeout of 1s")

	w.configure(step("net", "app", ""))
	w.exits(1, "run").says("holds units", "another prefix")
}

func TestUnitsRunInCloudJobs(t *testing.T) {
	w := newAWSWorld(t)
	w.write("echo/main.tf", echoModule)
	w.environment("dev", "role: 'arn:aws:iam::"+w.account.Account+":role/deployer'")
	w.ok("add-custom", "-e", "dev", "--key", "note", "--value", "read-in-the-job")
	w.declare(unit("a", echoes, "env: {secrets: {TF_VAR_note: note}}", "variables: {value: from-a-job}"))
	w.ok("unit", "reconcile").omits("read-in-the-job")
	expect.Text(t, "the state", w.stored("dev-a/terraform.tfstate"), "read-in-the-job")
	expect.Equal(t, "the output", string(w.units()["a"].Outputs[0].Value), `"from-a-job"`)
	if !slices.ContainsFunc(w.account.Calls(), func(call awstest.Call) bool {
		return call.Operation == "StartBuild" && strings.Contains(call.Principal, "/deployer")
	}) {
		t.Error("the Environment's role started no job")
	}
	w.noWorkHere()
	w.wantNoJobFiles(w.jobCloud())
}

func TestAUnitsNumberKeepsItsDigits(t *testing.T) {
	w := newUnitWorld(t)
	w.write("echo/main.tf", strings.NewReplacer(`"value" { default = "a" }`, `"value" { type = string }`, `"note" { default = "" }`, `"note" { type = number }`).Replace(echoModule))
	w.declare(unit("app", echoes, "variables: {value: 1.10, note: 2.50}"))
	w.reconcile(0)
	expect.Equal(t, "the value", w.echoed("app"), `"1.10"`)
}
