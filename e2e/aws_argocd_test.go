package e2e

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
)

func TestAnArgoStepRunsInJobsWithTheDefaultClusterAndNetwork(t *testing.T) {
	cluster := kubetest.Shared(t)
	w := newAWSWorld(t)
	argo := argoWorld{world: w.world, cluster: cluster, name: "eks", argo: cluster.InstallArgoCD(t, "eks-argocd")}
	cluster.Accept("k8s-aws-v1.")
	w.account.AddCluster("main", cluster.Server, cluster.CA)
	w.withArgoEngine()
	w.repo.Write(map[string]string{
		"modules/test/vpc/main.tf": `variable "prefix" {}`, "modules/test/vpc/outputs.tf": vpcOutputs,
		"modules/test/eks/main.tf": `variable "prefix" {}`, "modules/test/eks/outputs.tf": `output "cluster_name" { value = "main" }`,
	})
	w.release("v1.1.0", siteChart)
	base := "  - {name: base, type: terraform, modules: [{name: vpc, source: test/vpc}, {name: eks, source: test/eks}]}\n"
	w.configure(base, argo.apps(`{name: store, source: site, inputs: {database: "{{ .toutput.vpc.vpc_id }}"}}`))

	w.ok(append([]string{"run", "--steps", "base"}, here...)...)
	w.ok("run", "--steps", "eks").says("[eks] terrace: job", "store: ConfigMap store/settings", "[eks] applied").omits("k8s-aws-v1.")
	expect.Equal(t, "the chart's value", argo.database("store"), "vpc-1")
	for _, build := range w.account.Builds() {
		if build.VPC.ID != "vpc-1" || strings.Contains(build.Log, "k8s-aws-v1.") {
			t.Errorf("a job in %q:\n%s", build.VPC.ID, build.Log)
		}
	}

	// The same access serves this machine, and a step that has left the config.
	w.ok(append([]string{"plan", "--detailed-exitcode"}, here...)...)
	w.configure(base)
	w.ok(append([]string{"destroy", "--yes", "--steps", "eks"}, here...)...)
	expect.Equal(t, "the value after a destroy", argo.database("store"), "")
}
