package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// plainRepository is a Terragrunt repository that needs no cloud. Each unit's state is named by its last folder.
type plainRepository struct {
	signInWorld
	out string
}

const (
	plainRoot = `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "OUT/${basename(get_terragrunt_dir())}.tfstate", workspace_dir = "OUT/${basename(get_terragrunt_dir())}" }
}
terraform { source = "${get_repo_root()}/module" }
`
	plainModule = `variable "value" { default = "default" }
variable "generation" { default = 1 }
resource "terraform_data" "this" {
  input            = var.value
  triggers_replace = var.generation
}
output "value" { value = var.value }
module "inner" { source = "./inner" }
`
)

func newPlainRepository(t *testing.T) plainRepository {
	w := plainRepository{newSignInWorld(t), t.TempDir()}
	w.addToPluginPath("./plugins/notifiers/github/cmd/terrace-plugin-github")
	w.push(map[string]string{
		".gruntwork/all.hcl": "environment \"all\" {\n  filter { paths = [\"**\"] }\n  authentication {}\n}\n",
		"root.hcl":           strings.ReplaceAll(plainRoot, "OUT", w.out), "module/main.tf": plainModule, "module/inner/main.tf": "",
	})
	return w
}

// unit takes OUT for the test's own folder.
func (w plainRepository) unit(lines ...string) string {
	return pipelineUnit + strings.ReplaceAll(strings.Join(lines, "\n"), "OUT", w.out) + "\n"
}

// holds returns the input of the resource in a state, or "".
func (w plainRepository) holds(state string) string {
	content, _ := os.ReadFile(filepath.Join(w.out, state+".tfstate"))
	_, rest, _ := strings.Cut(strings.Join(strings.Fields(string(content)), ""), `"input":{"value":"`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

// noted returns what hooks and provisioners have noted since the last call.
func (w plainRepository) noted() string {
	notes := filepath.Join(w.out, "notes")
	defer os.Remove(notes)
	content, _ := os.ReadFile(notes)
	return strings.Join(strings.Fields(string(content)), " ")
}

func hookOn(kind, command, script string) string {
	return kind + `_hook "` + kind + command + `" {` + "\ncommands = [\"" + command + "\"]\nexecute = [\"sh\", \"-c\", \"" + script + "\"]\n}"
}

func TestAPipelineRunsTheCommandsThatTheUnitConfigures(t *testing.T) {
	w := newPlainRepository(t)
	const retries = "errors {\nretry \"slow\" {\nretryable_errors = [\".*slow down.*\"]\nmax_attempts = 2\nsleep_interval_sec = 0\n}\n}"
	w.push(map[string]string{
		"arguments/terragrunt.hcl": w.unit("terraform {", `extra_arguments "all" {`, `commands = ["init", "plan", "apply"]`, `env_vars = { TF_DATA_DIR = ".data", TF_WORKSPACE = "blue" }`, "}",
			`extra_arguments "apply" {`, `commands = ["apply"]`, `arguments = ["-auto-approve", "-var", "value=large"]`, `required_var_files = ["token.tfvars"]`, "}", "}"),
		"arguments/token.tf": "variable \"token\" { ephemeral = true }", "arguments/token.tfvars": `token = "t"`,
		"hooked/terragrunt.hcl": w.unit("terraform {", hookOn("before", "apply", `echo 'value = \"made\"' >made.auto.tfvars`), hookOn("after", "apply", "echo seed >>OUT/notes"),
			hookOn("before", "destroy", "echo backup >>OUT/notes"), "}"),
		"flaky/terragrunt.hcl":     w.unit(retries),
		"unplanned/terragrunt.hcl": w.unit("exclude {\nif = true\nactions = [\"plan\"]\n}", "terraform {", hookOn("before", "apply", "true"), "}"),
		"flaky/flaky.tf":           "resource \"terraform_data\" \"flaky\" {\n  provisioner \"local-exec\" { command = \"test -e " + w.out + "/tried || { touch " + w.out + "/tried; echo slow down; exit 1; }\" }\n}\n",
		"ignored/terragrunt.hcl":   w.unit("errors {\nignore \"known\" { ignorable_errors = [\".*Unsupported block.*\"] }\n}"), "ignored/broken.tf": "nonsense {}",
	})
	expect.Equal(t, "the push", w.roll(0, "pipelines", "run"), "arguments:applied flaky:applied hooked:applied ignored:skipped unplanned:applied")
	expect.Equal(t, "the states", []string{w.holds("arguments/blue/terraform"), w.holds("hooked"), w.noted()}, []string{"large", "made", "seed"})

	// The hook of a destroy waits for the gate.
	w.repo.Remove("hooked")
	w.push(nil)
	w.env = append(w.env, "GITHUB_EVENT_NAME=", "GITHUB_ACTIONS=")
	w.exits(3, "pipelines", "run", "--apply", "--filter", "hooked").says("it would destroy terraform_data.this", "--yes")
	expect.Equal(t, "while it waits", []string{w.holds("hooked"), w.noted()}, []string{"made", ""})
	w.answer("Apply these changes to hooked?", "no\n", "pipelines", "run", "--apply", "--filter", "hooked").exited(1).says("rejected")
	w.answer("Apply these changes to hooked?", "yes\n", "pipelines", "run", "--apply", "--filter", "hooked").exited(0)
	expect.Equal(t, "after one yes", []string{w.holds("hooked"), w.noted()}, []string{"", "backup"})

	// The retry would replace the resource that the first try left tainted.
	w.check(os.Remove(filepath.Join(w.out, "tried")))
	w.repo.Write(map[string]string{"again/terragrunt.hcl": w.unit(retries), "again/flaky.tf": w.read(filepath.Join(w.dir, "flaky/flaky.tf"))})
	w.push(nil)
	w.env = append(w.env, "GITHUB_EVENT_NAME=", "GITHUB_ACTIONS=", "TF_CLI_ARGS_apply=-var 'value=from the job'")
	w.exits(3, "pipelines", "run", "--apply", "--filter", "again").says("it would replace terraform_data.flaky").omits("Failed to execute")
	expect.Equal(t, "the first try", w.holds("again"), "fromthejob")
}

func TestAPipelineNamesConsumersMasksTheirInputsAndFindsDrift(t *testing.T) {
	w := newPlainRepository(t)
	const secret = "correct-horse-battery"
	w.push(map[string]string{
		"db/terragrunt.hcl": w.unit(), "db/secret.tf": "output \"password\" {\n  value = \"" + secret + "\"\n  sensitive = true\n}\n",
		"app/terragrunt.hcl": w.unit(`dependency "db" { config_path = "../db" }`, `inputs = { value = "${dependency.db.outputs.value}-${dependency.db.outputs.password}" }`),
	})
	w.ok("pipelines", "run").omits(secret)

	w.push(map[string]string{"db/terragrunt.hcl": w.unit(`inputs = { value = "new" }`)})
	w.ok("pipelines", "run").says("its outputs change, and these units take them but are not in this run: app")
	w.exits(2, "pipelines", "drift").says("app", "1 to change").omits(secret)
	expect.Text(t, "the job summary", w.forge.JobSummary(), "drifted")

	expect.Equal(t, "with the dependents", w.roll(0, "pipelines", "run", "--all", "--filter", "./db/", "--include-dependents"), "db:unchanged app:applied")
	expect.Equal(t, "the drift", w.roll(0, "pipelines", "drift", "--filter", "app"), "app:unchanged")
	w.exits(1, "pipelines", "drift", "--filter", "ap").says("--filter ap matches no unit")
}

func TestAUnitThatIsNotAppliedRunsNoHookAndADestroyKeepsToItsState(t *testing.T) {
	w := newPlainRepository(t)
	shared := strings.ReplaceAll(plainRoot, "${basename(get_terragrunt_dir())}", "shared")
	shared = strings.ReplaceAll(strings.Split(shared, "\nterraform {")[0], "OUT", w.out)
	const retries = "errors {\nretry \"all\" {\nretryable_errors = [\".*\"]\nmax_attempts = 9\nsleep_interval_sec = 600\n}\n}"
	paging := w.unit(retries, "terraform {", `error_hook "page" {`, `commands = ["plan", "apply"]`, `on_errors = [".*"]`, `execute = ["sh", "-c", "echo paged >>OUT/notes"]`, "}", "}")
	w.push(map[string]string{
		"prod/terragrunt.hcl": w.unit(shared, "terraform {", hookOn("before", "plan", "echo planned >>OUT/notes"), "}"), "paging/terragrunt.hcl": paging,
		"dev/terragrunt.hcl": w.unit(shared, "terraform {", `extra_arguments "dev" {`, `commands = ["init", "plan", "apply"]`, `env_vars = { TF_WORKSPACE = "dev" }`, "}", "}"),
	})
	w.ok("pipelines", "run", "--jobs", "1")
	w.noted()

	w.repo.Remove("dev")
	w.push(map[string]string{"paging/terragrunt.hcl": paging + "inputs = { generation = 2 }"})
	w.env = append(w.env, "GITHUB_EVENT_NAME=", "GITHUB_ACTIONS=")
	expect.Equal(t, "the unit that waits", w.roll(3, "pipelines", "run", "--apply", "--filter", "paging"), "paging:waiting")
	expect.Equal(t, "the deletion", w.roll(0, "pipelines", "run", "--apply", "--filter", "dev", "--yes"), "dev:destroyed")
	expect.Equal(t, "the states and the hooks", []string{w.holds("shared"), w.holds("shared/dev/terraform"), w.noted()}, []string{"default", "", ""})
}
