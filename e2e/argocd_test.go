package e2e

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
)

// siteChart has a value from its inputs, and a Secret with a random one.
var siteChart = map[string]string{
	"modules/k8s/site/Chart.yaml":  "{apiVersion: v2, name: site, version: 1.0.0}\n",
	"modules/k8s/site/values.yaml": "{database: none, token: none, hold: ''}\n",
	"modules/k8s/site/templates/settings.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {database: {{ quote .Values.database }}}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {token: {{ quote .Values.token }}, session: {{ randAlphaNum 20 | quote }}}
`,
	"modules/k8s/site/templates/hold.yaml": "{{ if .Values.hold }}" + kubetest.HeldHook + "{{ end }}",
}

// withArgoEngine puts the engine on the plugin path.
func (w *world) withArgoEngine() { w.addToPluginPath("./plugins/argocd/cmd/terrace-plugin-argocd") }

// argoWorld is a world whose source also has the chart site, at v1.1.0, and whose kubeconfig leads to an Argo CD.
type argoWorld struct {
	*world
	cluster *kubetest.Cluster
	argo    *kubetest.ArgoCD
	// name is the user in the audit log, and the start of the test's namespaces.
	name string
}

func newArgoWorld(t *testing.T, name string) argoWorld {
	cluster := kubetest.Shared(t)
	w := argoWorld{world: newWorld(t), cluster: cluster, name: name}
	w.argo = cluster.InstallArgoCD(t, name+"-argocd")
	w.release("v1.1.0", siteChart)
	w.withArgoEngine()
	cluster.Accept(name)
	w.env = append(w.env, "KUBECONFIG="+cluster.Kubeconfig(t, name))
	return w
}

// apps returns the step apps, with modules in flow style.
func (w argoWorld) apps(modules string, keys ...string) string {
	return fmt.Sprintf("  - {name: %s, type: argocd-apps, argocd_namespace: %[1]s-argocd, modules: [%s], %s}\n", w.name, modules, strings.Join(keys, ", "))
}

func (w argoWorld) database(namespace string) string {
	return w.cluster.Text(w.t, kubetest.NewRef("ConfigMap", namespace, "settings"), "data", "database")
}

func TestAnOutputFeedsAChartThroughRunAndUpdate(t *testing.T) {
	w := newArgoWorld(t, "feed")
	const token = "token-from-tofu"
	w.configure(step("net", "app", "value: db-one, token: "+token),
		w.apps(`{name: shop, source: site, inputs: {database: "{{ .output.net.m.value }}", token: "{{ .output.net.m.token }}"}}`))
	w.ok("run").says("shop: ConfigMap shop/settings", "db-one").omits(token, base64.StdEncoding.EncodeToString([]byte(token)))
	expect.Equal(t, "the chart's value", w.database("shop"), "db-one")
	expect.Equal(t, "the chart's secret", w.cluster.Text(t, kubetest.NewRef("Secret", "shop", "keys"), "data", "token"), base64.StdEncoding.EncodeToString([]byte(token)))
	w.ok("plan", "--detailed-exitcode")

	w.release("v1.2.0", map[string]string{"modules/test/app/outputs.tf": strings.Replace(appOutputs, "var.value", `"db-two"`, 1)})
	w.exits(3, "update").says(`data.database: "db-one" -> "db-two"`, "shop: Secret shop/keys").omits(token)
	expect.Equal(t, "the value while the plan waits", w.database("shop"), "db-one")

	// The approval outlasts a new plan, with new random values.
	written, _ := w.cluster.Writes(t, w.name)
	digest := w.status().Steps[1].Approval.Digest
	expect.Equal(t, "the digest of another plan", w.plan("--update").Steps[1].Digest, digest)
	now, _ := w.cluster.Writes(t, w.name)
	expect.Equal(t, "stored writes in a plan", now, written)
	w.ok("approve", w.name, digest)
	w.ok("update")
	expect.Equal(t, "the value after the update", w.database("shop"), "db-two")
	expect.Equal(t, "versions", w.versions(), "v1.2.0 v1.2.0")
	w.ok("plan", "--detailed-exitcode")

	w.ok("destroy", "--yes")
	expect.Equal(t, "the Application after a destroy", w.cluster.Get(t, w.argo.App("shop")), nil)
	expect.Equal(t, "the value after a destroy", w.database("shop"), "")
}

func TestAModuleThatWasAdoptedAndLeavesIsRemoved(t *testing.T) {
	w := newArgoWorld(t, "adopt")
	w.configure(w.apps("{name: blog, source: site}, {name: wiki, source: site}", "approve: force"))
	w.ok("render", "--out", "out")
	for _, name := range []string{"blog", "wiki"} {
		rendered := w.read(filepath.Join(w.dir, "out", "dev-adopt", name+".yaml"))
		w.cluster.Apply(t, strings.Replace(rendered, "\nmetadata:\n", "\nmetadata:\n  namespace: adopt-argocd\n", 1))
		w.cluster.Patch(t, w.argo.App(name), `{"spec": {"syncPolicy": {"automated": {"prune": true, "selfHeal": true}}}}`)
		w.cluster.Await(t, func() bool { return w.cluster.Text(t, w.argo.App(name), "status", "sync", "status") == "Synced" })
	}
	expect.Equal(t, "adoption", w.roll(0, "run"), "adopt:unchanged")
	written, _ := w.cluster.Writes(t, w.name)
	expect.Equal(t, "stored writes", written, nil)

	w.configure(w.apps("{name: blog, source: site}", "approve: force"))
	w.ok("run").says("wiki: Application adopt-argocd/wiki (destroy)")
	expect.Equal(t, "what is left", []string{w.database("blog"), w.database("wiki")}, []string{"none", ""})
}

func TestAnInterruptEndsTheSync(t *testing.T) {
	w := newArgoWorld(t, "halt")
	w.configure(w.apps("{name: slow, source: site, inputs: {hold: forever}}"))
	run := w.start("run")
	run.until("the sync began", func() bool { return w.cluster.Text(t, w.argo.App("slow"), "status", "operationState", "message") != "" })
	w.check(syscall.Kill(-run.cmd.Process.Pid, syscall.SIGINT))
	run.wait().exited(1).says("the sync was terminated")
	expect.Equal(t, "events", w.argo.Events(), []string{"terminate slow"})
}

func TestAChartFromAFolderIsRefusedBeforeAnyWork(t *testing.T) {
	w := newWorld(t)
	w.withArgoEngine()
	for name, content := range siteChart {
		w.write("charts/"+name, content)
	}
	w.write("config.yaml", "prefix: dev\ncloud: local\nsources:\n  - url: ./charts\n  - url: "+w.url+"\nsteps:\n"+
		step("net", "app", "")+"  - {name: apps, type: argocd-apps, modules: [{name: shop, source: site}]}\n")
	w.exits(1, "run").says("config.yaml:8", `module "shop" comes from the folder ./charts, which Argo CD cannot fetch`)
	expect.Equal(t, "OpenTofu's runs", w.tofuRuns(), nil)
}
