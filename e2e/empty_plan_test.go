package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/forgetest"
)

const twoItems = `resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  %s
}
`

func TestAnEmptyPlanOfChangedContentIsApplied(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: never"))
	w.write("config/net/include/more.tf", fmt.Sprintf(twoItems, ""))
	w.ok("run")

	w.configure(step("net", "app", "", "manual_approve_run: always"))
	w.write("config/net/include/more.tf", fmt.Sprintf(twoItems, "depends_on = [terraform_data.first]"))
	w.ok("plan", "--detailed-exitcode")
	expect.Equal(t, "the run", w.roll(0, "run"), "net:unchanged")
	expect.Text(t, "the state", w.read(w.object("dev-net/terraform.tfstate")), `"terraform_data.first"`)

	w.tofuRuns()
	w.ok("run")
	expect.Equal(t, "applies of an unchanged step", w.tofuRuns()["apply"], nil)
	w.ok("run", "--force")
	expect.Equal(t, "applies with --force", w.tofuRuns()["apply"], []string{"net"})
}

func TestAUnitsEmptyPlanIsAppliedToo(t *testing.T) {
	w := newUnitWorld(t)
	w.declare(unit("app"))
	w.write("echo/main.tf", fmt.Sprintf(twoItems, ""))
	w.reconcile(0)
	w.declare(unit("app", "approval: manual"))
	w.write("echo/main.tf", fmt.Sprintf(twoItems, "depends_on = [terraform_data.first]"))
	expect.Equal(t, "the reconcile", w.reconcile(0), "app:unchanged")
	expect.Text(t, "the state", w.read(w.object("dev-app/terraform.tfstate")), `"terraform_data.first"`)
}

func TestAPipelineAppliesTheEmptyPlanOfAChangedUnit(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitHub)
	w.onPush(w.commit(map[string]string{"net/vpc/terragrunt.hcl": unitWith("a"), "net/vpc/more.tf": fmt.Sprintf(twoItems, "")}))
	w.ok("pipelines", "run", "--comment=false")
	w.onPush(w.commit(map[string]string{"net/vpc/more.tf": fmt.Sprintf(twoItems, "depends_on = [terraform_data.first]")}))
	w.ok("pipelines", "run", "--comment=false").says("unchanged")
	expect.Text(t, "the state", w.read(filepath.Join(w.out, "net/vpc.tfstate")), `"terraform_data.first"`)
}
