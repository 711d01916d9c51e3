package tools_test

import (
	"testing"

	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestTheOldestVersions(t *testing.T) {
	expect.OK(t, tools.CheckOldest(tools.Terraform, "1.5.7"))
	expect.OK(t, tools.CheckOldest(tools.OpenTofu, "1.6.0"))
	expect.Error(t, tools.CheckOldest(tools.Terraform, "1.4.6"), "Terraform 1.4.6 is older", "1.5.7 or later")
}

func TestWhichToolWroteAState(t *testing.T) {
	const (
		ofTerraform = `provider["registry.terraform.io/hashicorp/aws"]`
		ofOpenTofu  = `module.m.provider["registry.opentofu.org/hashicorp/aws"]`
		builtIn     = `provider["terraform.io/builtin/terraform"]`
	)
	expect.Equal(t, "Terraform's registry", tools.WriterOf([]string{builtIn, ofTerraform}, "1.7.5"), tools.Terraform)
	expect.Equal(t, "both registries", tools.WriterOf([]string{ofTerraform, ofOpenTofu}, "1.7.5"), tools.OpenTofu)
	expect.Equal(t, "a version before OpenTofu", tools.WriterOf([]string{builtIn}, "1.5.7"), tools.Terraform)
	expect.Equal(t, "nothing that tells", tools.WriterOf([]string{builtIn}, "1.7.5"), "")
}

func TestOnlyVariablesThatChangeAPlanSteer(t *testing.T) {
	pairs := []string{"TF_CLI_ARGS=-no-color -input=false", "TF_CLI_ARGS_apply=", "TF_WORKSPACE=default", "TF_INPUT=0"}
	expect.Equal(t, "harmless ones", tools.PlanChangingVariables(pairs), nil)
	pairs = []string{"TF_WORKSPACE=prod", "TF_CLI_ARGS_plan=-no-color -var-file=prod.tfvars"}
	expect.Equal(t, "the others", tools.PlanChangingVariables(pairs), []string{"TF_CLI_ARGS_plan", "TF_WORKSPACE"})
}
