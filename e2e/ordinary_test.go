package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// useTerraform puts a Terraform first on the PATH.
func (w *world) useTerraform(program string) {
	dir := w.t.TempDir()
	w.check(os.Symlink(testkit.Program(w.t, program), filepath.Join(dir, "terraform")))
	w.env = testkit.PrependPath(w.env, dir)
}

func TestTheOldestTerraformGoesThroughAStepsLife(t *testing.T) {
	w := newWorld(t)
	w.useTerraform("terraform-1.5.7")
	w.configureWith("enable_opentofu: false", step("net", "app", "value: first, token: a-long-token", "manual_approve_run: never"))
	w.ok("doctor").says("terraform 1.5.7")
	w.ok("run").omits("Usage:", "a-long-token")
	w.release("v1.1.0", extra("app", "one"))
	w.ok("update")
	w.ok("drift")
	expect.Equal(t, "resources", w.resources("net"), []string{"item", "one"})

	w.write("config/net/include/bad.tf", `module "x" { source = "./missing" }`)
	w.exits(1, "plan").says("Unreadable module directory")
	w.check(os.Remove(filepath.Join(w.dir, "config/net/include/bad.tf")))
	w.ok("destroy", "--yes")
	expect.Equal(t, "resources after a destroy", w.resources("net"), nil)
}

func TestAnOutputWithOneSensitiveFieldIsStoredAsSensitive(t *testing.T) {
	w := newWorld(t)
	w.release("v1.0.1", map[string]string{
		"modules/test/app/outputs.tf": appOutputs + `output "login" { value = { user = "app", password = sensitive("correct-horse") } }`,
	})
	w.configure(step("net", "app", ""), step("web", "other", `value: "{{ .output.net.m.value }}"`))
	w.ok("run").omits("correct-horse", "Error")
	expect.Equal(t, "the next run", w.roll(0, "run"), "net:unchanged web:unchanged")
	w.ok("output", "net").says(`m__login = "(sensitive)"`, `m__value = "a"`)
	w.ok("destroy", "--yes")
}

func TestANullOutputReachesItsReaderAndOutputShowsAnOwnBackend(t *testing.T) {
	w := newUnitWorld(t)
	w.write("source/main.tf", "terraform {\n  backend \"local\" {}\n}\noutput \"value\" { value = null }\noutput \"other\" { value = \"here\" }\n")
	w.declare(unit("source", "source: {path: source}", "outputs: {value: {type: string}, other: {type: string}}"), unit("reader", from("source"), echoes))
	w.reconcile(0)
	expect.Equal(t, "what the reader got", w.echoed("reader"), "null")
	w.ok("output", "source", "-e", "dev").says(`other = "here"`)
}

func TestALockFromAnotherPlatformIsCompletedInTheWorkFolder(t *testing.T) {
	w := newUnitWorld(t)
	platform := runtime.GOOS + "_" + runtime.GOARCH
	mirror := t.TempDir()
	packed := filepath.Join(mirror, "registry.opentofu.org/hashicorp/null/terraform-provider-null_3.2.4_"+platform+".zip")
	w.check(os.MkdirAll(filepath.Dir(packed), 0o700))
	w.zip(packed, filepath.Join(testkit.ProviderMirror(t), "registry.opentofu.org/hashicorp/null/3.2.4", platform))
	w.write("mirror.tfrc", fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror))
	w.env = append(w.env, "TF_CLI_CONFIG_FILE="+filepath.Join(w.dir, "mirror.tfrc"))
	w.write("echo/main.tf", `resource "null_resource" "item" {}`)
	w.declare(unit("app", "env: {passthrough: [TF_CLI_CONFIG_FILE]}"))
	lockWith := func(archiveSum string) string {
		return fmt.Sprintf("provider \"registry.opentofu.org/hashicorp/null\" {\n  version = \"3.2.4\"\n  hashes = [\"h1:%s=\", \"zh:%s\"]\n}\n", strings.Repeat("A", 43), archiveSum)
	}

	w.write("echo/.terraform.lock.hcl", lockWith(strings.Repeat("0", 64)))
	w.exits(1, "unit", "reconcile").says("checksums")

	lock := lockWith(w.sha256(packed))
	w.write("echo/.terraform.lock.hcl", lock)
	expect.Equal(t, "reconciles", w.reconcile(0)+" "+w.reconcile(0, "--force"), "app:applied app:unchanged")
	expect.Equal(t, "the user's lock", w.read(filepath.Join(w.dir, "echo/.terraform.lock.hcl")), lock)
}
