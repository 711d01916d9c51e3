package e2e

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
)

func TestARegistrysLoginReachesNestedModules(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("OpenTofu reads the runtime folder only on Linux")
	}
	w := newWorld(t)
	registry := w.useRegistry()
	registry.Release("other", "v1.0.0", registrytest.Text(map[string]string{"modules/aws/inner/main.tf": `resource "terraform_data" "inner" {}`}))
	w.release("v1.1.0", map[string]string{"modules/test/app/nested.tf": fmt.Sprintf(`module "inner" { source = "%s?tag=1.0.0" }`, registry.URL("other/aws/inner"))})
	registry.Release("lib", "v1.1.0", w.releasedFiles("v1.1.0"))
	// Another team's login on the same registry comes first.
	w.configureWith(fmt.Sprintf(`    docker_config: '{"auths": {"%[1]s/a-team": {"auth": "YW5uOnA6dw=="}, "%[1]s/lib": {"username": %q, "password": %q} } }'`,
		registry.Host, registrytest.Username, registrytest.Password), step("net", "app", ""))
	w.ok("run").omits(registrytest.Password)
	expect.Equal(t, "resources", w.resources("net"), []string{"inner", "item"})
}

func TestWhatCannotUseARegistryIsRefusedAtValidation(t *testing.T) {
	w := newWorld(t)
	registry := w.useRegistry()
	w.release("v1.1.0", map[string]string{"modules/k8s/web/Chart.yaml": "name: web"})
	registry.Release("lib", "v1.1.0", w.releasedFiles("v1.1.0"))
	w.configureWith("    bearer_token: "+registry.Token("lib/index"), "  - {name: apps, type: argocd-apps, modules: [{name: web, source: web}]}\n")
	w.exits(1, "validate").says("config.yaml:5", "cannot log in to "+w.url+" with a bearer token")
	w.configureWith(registryLogin, step("net", "app", "", "tool: terraform@1.5.7"))
	w.exits(1, "validate").says("step net runs Terraform, which cannot read modules")
}
