package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/awstest"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const awsVersions = `terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "6.46.0" }
  }
}
`

const oldNetwork = `resource "aws_vpc" "old" {
  count      = 3
  cidr_block = "10.${count.index}.0.0/16"
}

resource "aws_subnet" "old" {
  for_each   = { "say \"hi\"" = "10.2.1.0/24", "it's $${x} {{ .y }}" = "10.2.2.0/24" }
  vpc_id     = aws_vpc.old[2].id
  cidr_block = each.value
}
`

// newNetwork has other keys, in another order, so that neither can lead to the right pairs.
const newNetwork = `variable "prefix" {}

resource "aws_vpc" "this" {
  count      = 2
  cidr_block = ["10.2.0.0/16", "10.0.0.0/16"][count.index]
}

resource "aws_subnet" "this" {
  for_each   = { "\"a\" $${x} {{ .y }}" = "10.2.1.0/24", "b's \\ \"b\"" = "10.2.2.0/24" }
  vpc_id     = aws_vpc.this[0].id
  cidr_block = each.value
}
`

// inOldRoot runs OpenTofu as the owner of the folder old would.
func (w *world) inOldRoot(args ...string) result {
	w.t.Helper()
	cmd := exec.Command(testkit.Program(w.t, "tofu"), args...)
	cmd.Dir, cmd.Env = filepath.Join(w.dir, "old"), w.env
	return w.launch(cmd).wait().exited(0)
}

// idsByBlock returns the id of each network and subnet, by its addresses.
func idsByBlock(objects []map[string]any) map[string]any {
	ids := map[string]any{}
	for _, object := range objects {
		ids[fmt.Sprint(object["cidr_block"])] = object["id"]
	}
	return ids
}

func (w *world) objectsOfOldRoot() (objects []map[string]any) {
	w.t.Helper()
	var state struct {
		Resources []struct {
			Instances []struct{ Attributes map[string]any }
		}
	}
	w.check(json.Unmarshal([]byte(w.read(filepath.Join(w.dir, "old/terraform.tfstate"))), &state))
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			objects = append(objects, instance.Attributes)
		}
	}
	return objects
}

func (w *world) objectsOfSavedPlan() (objects []map[string]any) {
	w.t.Helper()
	var plan struct {
		Changes []struct {
			Change struct{ After map[string]any }
		} `json:"resource_changes"`
	}
	w.check(json.Unmarshal([]byte(w.read(filepath.Join(w.dir, savedPlan))), &plan))
	for _, resource := range plan.Changes {
		objects = append(objects, resource.Change.After)
	}
	return objects
}

const savedPlan = "plans/net.json"

var (
	savePlan       = []string{"plan", "--steps", "net", "--out", "plans"}
	draftImports   = []string{"migrate-config", "--state-file", "old/terraform.tfstate", "--plan-file", savedPlan, "--strict"}
	planMigration  = []string{"migrate-plan", "--state-file", "old/terraform.tfstate", "--plan-file", savedPlan, "--import-file", "import.yaml"}
	checkMigration = []string{"migrate-validate", "--plan-file", savedPlan, "--import-file", "import.yaml", "--strict"}
)

func TestMigrationGuideKeepsEveryAWSResource(t *testing.T) {
	w := newWorld(t)
	account := awstest.Start(t)
	w.env = append(w.env, account.Env()...)
	w.write("old/provider.tf", awsVersions+awsProviderFile)
	w.write("old/main.tf", oldNetwork)
	w.inOldRoot("init")
	w.inOldRoot("apply", "-auto-approve")
	w.inOldRoot("state", "rm", "aws_vpc.old[1]")
	before := idsByBlock(w.objectsOfOldRoot())
	expect.Equal(t, "old objects", len(before), 4)

	w.release("v1.1.0", map[string]string{
		"providers/aws.tf": awsProviderFile, "modules/test/net/main.tf": newNetwork, "modules/test/net/versions.tf": awsVersions,
	})
	w.configure(step("net", "net", ""))
	w.ok(savePlan...).says("4 to add")
	w.write("import.yaml", w.ok(draftImports...).says("index_keys: [0, 2]", "index_keys: [1, 0]").stdout)
	w.exits(1, checkMigration...).says("+ module.m.aws_vpc.this[0] (add)")

	w.ok(append(planMigration, "--format", "blocks", "--out", "blocks", "--strict")...).omits("warning")
	w.write("config/net/include/import.tf", w.read(filepath.Join(w.dir, "blocks/import.tf")))
	planned := decode[summary](w.ok(append(savePlan, "--json")...)).Steps[0]
	expect.Equal(t, "the plan with the blocks", planned.Changes, changes{Import: 4})
	w.ok(checkMigration...)
	expect.Equal(t, "run", w.roll(0, "run", "--steps", "net", "--approve", "net="+planned.Digest), "net:applied")

	w.write("old/main.tf", w.read(filepath.Join(w.dir, "blocks/removed.tf")))
	w.inOldRoot("apply", "-auto-approve").says("0 destroyed")
	expect.Equal(t, "the old state", w.objectsOfOldRoot(), nil)

	w.check(os.Remove(filepath.Join(w.dir, "config/net/include/import.tf")))
	expect.Equal(t, "the final plan", decode[summary](w.ok(append(savePlan, "--json", "--detailed-exitcode")...)).Steps[0].Changes, changes{})
	expect.Equal(t, "the ids", idsByBlock(w.objectsOfSavedPlan()), before)
}

// configurePlainStep gives net one resource, which needs no provider.
func (w *world) configurePlainStep() {
	w.release("v1.1.0", map[string]string{"modules/test/net/main.tf": "variable \"prefix\" {}\nresource \"terraform_data\" \"this\" {}\n"})
	w.configure(step("net", "net", ""))
}

func TestMigrationKeepsASecretIdentifierOutOfBlocksAndLogs(t *testing.T) {
	const secret = `pa$$ "word" ${x}`
	w := newWorld(t)
	w.write("old/terraform.tfstate", fmt.Sprintf(`{"version": 4, "resources": [{"mode": "managed", "type": "terraform_data", "name": "old", "instances": [
		{"attributes": {"input": %q}, "sensitive_attributes": [[{"type": "get_attr", "value": "input"}]]}]}]}`, secret))
	w.configurePlainStep()
	w.ok(savePlan...)
	w.write("import.yaml", w.ok(draftImports...).omits("word").stdout)

	w.ok(planMigration...).says("import.yaml:3", "does not know how to import the type terraform_data", "--types-file").omits("terraform import")
	w.write("types.yaml", `typeIdentifications: [{identification: "{input}", types: [terraform_data]}]`)
	w.env = append(w.env, "TYPES_FILE=types.yaml")
	w.exits(1, append(planMigration, "--strict")...).says("is a secret", "--show-sensitive").omits("word", "state rm")
	w.ok("mp", "-sf", "old/terraform.tfstate", "-pl", savedPlan, "-if", "import.yaml", "--show-sensitive").says("'" + secret + "'")

	blocks := w.ok(append(planMigration, "--format", "blocks")...).omits("word")
	imports, _, _ := strings.Cut(blocks.stdout, "# For the old root")
	w.write("config/net/include/import.tf", imports)
	w.ok("add-custom", "--key", regexp.MustCompile(`import-\w+`).FindString(blocks.stderr), "--value", secret)
	w.ok(savePlan...).says("1 to import").omits("word")
	expect.Equal(t, "the imported id", w.objectsOfSavedPlan()[0]["id"], any(secret))
}

func TestMigrationCommandsRunInAStepThatWasNeverApplied(t *testing.T) {
	w := newWorld(t)
	w.write("old/terraform.tfstate", `{"version": 4, "resources": [{"mode": "managed", "type": "terraform_data", "name": "old", "instances": [
		{"attributes": {"id": "it's $HOME"}}]}]}`)
	w.write("types.yaml", `typeIdentifications: [{identification: "{id}", types: [terraform_data]}]`)
	w.configurePlainStep()
	w.ok(savePlan...)
	w.write("import.yaml", w.ok(draftImports...).stdout)

	imports, _, _ := strings.Cut(w.ok(append(planMigration, "--types-file", "types.yaml")...).stdout, "\n\n")
	shell := exec.Command("sh", "-ec", `terraform() { "$0" exec net -- "$@"; }; `+imports, w.command().Path)
	shell.Dir, shell.Env = w.dir, w.env
	w.launch(shell).wait().exited(0)
	w.ok(savePlan...)
	w.ok(checkMigration...)
	expect.Equal(t, "the imported id", w.objectsOfSavedPlan()[0]["id"], "it's $HOME")
}

func TestPlanSavesPrivateJSONOfTheChosenSteps(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("app", "app", `value: "{{ .output.net.m.value }}"`))
	w.ok(savePlan...)
	expect.Equal(t, "saved plans", len(w.tree(filepath.Join(w.dir, "plans"))), 1)
	w.check(os.Chmod(filepath.Join(w.dir, savedPlan), 0o644))
	w.write("plans/app.json", "an earlier plan")

	w.ok("plan", "--out", "plans")
	expect.Equal(t, "an earlier plan of a step that waits is kept", exists(filepath.Join(w.dir, "plans/app.json")), false)
	for path, want := range map[string]os.FileMode{"plans": 0o700, savedPlan: 0o600} {
		info, err := os.Stat(filepath.Join(w.dir, path))
		w.check(err)
		expect.Equal(t, "the mode of "+path, info.Mode().Perm(), want)
	}

	w.write("import.yaml", "import: [{type: terraform_data}]")
	w.env = append(w.env, "PLAN_FILE="+savedPlan, "IMPORT_FILE=import.yaml")
	type report struct{ Missed []struct{ Action string } }
	expect.Equal(t, "the first finding", decode[report](w.ok("mv", "--json")).Missed[0].Action, "add")

	w.write("old.tfstate", `{"version": 3}`)
	w.write("plan.bin", "PK\x03\x04")
	w.exits(1, "mp", "-sf", "old.tfstate", "-pl", "plan.bin").says("version 3", "state pull", "plan.bin:1: the plan is not JSON", "show -json")
	w.exits(1, "mc").says("--state-file is missing")
}
