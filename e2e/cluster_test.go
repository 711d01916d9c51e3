package e2e

import (
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
)

// Both kubeconfigs give their cluster the same name.
func TestStepsAndUnitsStayWithTheirCluster(t *testing.T) {
	first := kubetest.Shared(t)
	t.Parallel()
	second := kubetest.Start(t)
	secondID := string(second.Get(t, kubetest.NewRef("Namespace", "", "kube-system")).GetUID())
	reach := func(w *world, cluster *kubetest.Cluster) {
		cluster.Accept("bound")
		w.env = append(w.env, "KUBECONFIG="+cluster.Kubeconfig(w.t, "bound"))
	}

	t.Run("a step", func(t *testing.T) {
		w := newArgoWorld(t, "bound")
		other := second.InstallArgoCD(t, "bound-argocd")
		w.configure(w.apps("{name: tied, source: site}", "manual_approve_run: always"))
		w.ok("approve", "bound", w.plan().Steps[0].Digest)
		reach(w.world, second)
		w.exits(3, "run")
		reach(w.world, first)
		w.ok("run")

		reach(w.world, second)
		w.exits(1, "destroy", "--yes").says("--move-to-cluster " + secondID)
		expect.Equal(t, "the Application in the second cluster", second.Get(t, other.App("tied")), nil)
		w.exits(3, "run", "--move-to-cluster", secondID).says("nothing is removed from the cluster")
		w.ok("approve", "bound", w.status().Steps[0].Approval.Digest, "--start")
		w.ok("plan", "--detailed-exitcode")
		expect.Equal(t, "the value in the first cluster", w.database("tied"), "none")
	})

	t.Run("units", func(t *testing.T) {
		w := newUnitWorld(t)
		w.publishEcho("v2.0.0", "from-git")
		w.addToPluginPath("./plugins/kubernetes/cmd/terrace-plugin-kubernetes")
		for _, cluster := range []*kubetest.Cluster{first, second} {
			cluster.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: team}}")
			cluster.Apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: bound, namespace: team}, stringData: {key: same-in-both}}")
		}
		w.environment("dev", "secretStore: {kubernetes: {}}")
		reading := func(name, keys string) string {
			return object(name, "source: {git: {url: '"+w.url+"'}}", "path: echo", "approvePlan: auto", keys)
		}
		w.declare(reading("files", "fileMappings: [{secretRef: {name: bound, key: key}, location: home, path: key}]"),
			reading("inputs", "varsFrom: [{kind: Secret, name: absent, optional: true}]"))
		reach(w, first)
		expect.Equal(t, "the first run", w.reconcile(0), "files:applied inputs:applied")

		reach(w, second)
		expect.Equal(t, "on the second cluster", w.reconcile(1), "files:skipped inputs:failed")
		w.exits(1, "unit", "teardown", "files", "--yes").says("--move-to-cluster " + secondID)
		expect.Equal(t, "the move", w.reconcile(0, "--move-to-cluster", secondID), "files:skipped inputs:skipped")
		expect.Equal(t, "after the move", w.reconcile(0), "files:skipped inputs:skipped")
	})
}
