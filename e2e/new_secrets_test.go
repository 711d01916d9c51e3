package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

// makesAToken is a module that prints a secret which only its apply can know.
const makesAToken = `resource "terraform_data" "token" {}
resource "terraform_data" "user" {
  provisioner "local-exec" { command = "echo ${terraform_data.token.id}; exit 1" }
}
output "token" {
  value     = terraform_data.token.id
  sensitive = true
}
`

func TestASecretThatAFailedApplyMadeIsShownAndStoredNowhere(t *testing.T) {
	w := newUnitWorld(t)
	w.write("echo/main.tf", makesAToken)
	w.declare(unit("app"))
	failed := w.exits(1, "unit", "reconcile", "--json", "--report", "run.json")
	var state struct {
		Outputs struct{ Token struct{ Value string } }
	}
	w.check(json.Unmarshal([]byte(w.read(w.object("dev-app/terraform.tfstate"))), &state))
	token := state.Outputs.Token.Value
	failed.says("echo (sensitive)").omits(token)
	w.wantNowhere(token)
	expect.Equal(t, "the report holds it", strings.Contains(w.read(filepath.Join(w.dir, "run.json")), token), false)
}

func TestADiagnosticQuotesNoLineOfAVariableFile(t *testing.T) {
	w := newUnitWorld(t)
	w.write("echo/terraform.tfvars", `value = "correct-horse${x}"`)
	w.declare(unit("app"))
	w.exits(1, "unit", "reconcile").says("terraform.tfvars line 1").omits("correct-horse")
	w.wantNowhere("correct-horse")
}

func TestAShortSecretIsMaskedWithinAText(t *testing.T) {
	w := newWorld(t)
	w.ok("add-custom", "--cloud", "local", "--key", "pin", "--value", "q7Z")
	w.configure(step("net", "app", `value: "x{{ .output-custom.pin }}y", script: "echo pin={{ .output-custom.pin }}."`))
	w.ok("run").omits("q7Z")
}

func TestWorkFoldersGoWithTheirSteps(t *testing.T) {
	w := newWorld(t)
	folders := func() (names []string) {
		found, _ := filepath.Glob(filepath.Join(w.home, "work", "*", "*"))
		for _, path := range found {
			names = append(names, filepath.Base(path))
		}
		return names
	}
	w.configure(step("destroyed", "app", ""), step("forgotten", "app", ""), step("left", "app", ""))
	w.ok("run")
	w.configure(step("destroyed", "app", ""), step("left", "app", ""))
	w.ok("destroy", "--steps", "destroyed", "--yes")
	expect.Equal(t, "after a destroy", folders(), []string{"forgotten", "left"})

	found, _ := filepath.Glob(filepath.Join(w.home, "work", "*", "forgotten"))
	unsaved := filepath.Join(found[0], "errored.tfstate")
	w.check(os.WriteFile(unsaved, []byte("{}"), 0o600))
	w.exits(1, "forget", "forgotten").says(unsaved)
	w.exits(1, "delete", "--yes").says(unsaved)
	expect.Equal(t, "with an unsaved state", folders(), []string{"forgotten", "left"})

	w.check(os.Remove(unsaved))
	w.ok("forget", "forgotten")
	expect.Equal(t, "after a forget", folders(), []string{"left"})
	w.ok("delete", "--yes")
	expect.Equal(t, "after a delete", folders(), nil)
}

func TestNoPartOfASensitiveValueReachesADestination(t *testing.T) {
	w, repo := newWorld(t), gittest.NewWritable(t)
	w.release("v1.1.0", map[string]string{
		"modules/test/other/outputs.tf": "output \"users\" {\n  value = { (upper(\"planted\")) = true }\n  sensitive = true\n}\n",
		"modules/test/app/more.tf":      "variable \"users\" {\n  type = map(bool)\n  default = {}\n}\nvariable \"password\" {\n  sensitive = true\n  default = \"\"\n}\n",
	})
	external := fmt.Sprintf("  - {name: far, type: terraform, modules: [{name: m, source: \"git::%s//modules/test/app\", version: v1.1.0, inputs: {password: PLANTED-literal}}]}\n", w.url)
	w.configureWith(fmt.Sprintf("destinations: [{name: audit, git: {url: %q}}]\n", repo.ServeHTTP()),
		step("base", "other", ""), step("net", "app", `users: "{{ .output.base.m.users }}"`), external)
	w.ok("run")
	published := repo.Git("log", "--all", "--patch")
	expect.Text(t, "what is published", published, "steps/dev-far/main.tf", "steps/dev-net/main.tf", "(sensitive)")
	expect.Equal(t, "a secret is published", strings.Contains(published, "PLANTED"), false)
}
