package argocd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
	"github.com/terrace-iac/terrace/sdk"
)

func TestAnIncludedApplication(t *testing.T) {
	f := newFixture(t)
	include := func(values string) {
		f.include("extra.yaml", f.own(fmt.Sprintf(`# In a namespace of its own, with one source, and synced by Argo CD from then on.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: @web, namespace: @argocd-team}
spec:
  project: default
  destination: {name: in-cluster, namespace: @web}
  source: {repoURL: %q, targetRevision: v1, path: modules/k8s/web, helm: {values: %q}}
  syncPolicy: {automated: {prune: true}, syncOptions: [CreateNamespace=true]}
`, f.url, values)))
	}
	const name = "@argocd-team/@web: "
	include(objects(configMap("old", "")))
	f.include("notes.yml", "kind: Anything")
	f.apply(f.plan("add "+name+"Application @argocd-team/@web", "add "+name+"Namespace @web"))
	f.exists(true, f.ref("ConfigMap", "@web", "old"))

	// Only Argo CD can render it, so a prune shows in the second plan.
	include("")
	change := "change " + name + "Application @argocd-team/@web"
	unforeseen := "replace " + name + unforeseenObjects
	f.fails(f.tryApply(t.Context(), f.plan(change, unforeseen)), "would prune", "ConfigMap @web/old")
	f.exists(true, f.ref("ConfigMap", "@web", "old"))
	f.apply(f.plan(change, "destroy "+name+"ConfigMap @web/old", unforeseen))
	f.exists(false, f.ref("ConfigMap", "@web", "old"))

	f.drop("extra")
	f.contains(shown(f.anyPlan()), "destroy "+name+"Deployment.apps @web/@web")
}

func TestASpecThatTheClusterRefusesFailsThePlan(t *testing.T) {
	f := newFixture(t)
	f.include("extra.yaml", strings.Replace(f.yaml(app{name: "@web"}), "project: default", "project: [a]", 1))
	_, err := f.tryPlan()
	f.fails(err, "config/apps/include/extra.yaml:1: Application @web: the cluster would refuse it", "spec.project")
}

const included = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\nspec:\n  source: {repoURL: 'https://git.test/a.git'}\n"

// These have no cluster, so none can have been reached.
func TestBadFilesAreRefused(t *testing.T) {
	for name, test := range map[string]struct{ content, want string }{
		"another kind":  {included + "---\n\n# A comment.\napiVersion: v1\nkind: ConfigMap\n", `x.yaml:9: this has kind "ConfigMap"`},
		"no YAML":       {included + "---\na: b\n c: d\n", "x.yaml:8: this is not valid YAML"},
		"repeated key":  {included + "kind: Application\n", `x.yaml:6: this is not valid YAML: key "kind" already set`},
		"no object":     {"- a\n", "x.yaml:1: this is no Kubernetes object"},
		"no name":       {strings.Replace(included, "name: web", "", 1), "x.yaml:1: the Application needs a metadata.name"},
		"no source":     {strings.Replace(included, "source:", "sauce:", 1), "x.yaml:1: the Application has no source"},
		"wrong type":    {strings.Replace(included, "'}", "', targetRevision: 1.2}", 1), "x.yaml:1: spec.source.targetRevision cannot be of type number"},
		"unquoted wave": {strings.Replace(included, "name: web", "name: web, annotations: {wave: 1}", 1), "x.yaml:1: metadata.annotations must all be text"},
		"same name":     {included + "---\n" + included, "x.yaml:7: the Application web is also made by config/apps/include/x.yaml:1"},
		"local folder":  {strings.Replace(included, "https://git.test/a.git", "./modules", 1), "the source ./modules is a folder"},
		"bad jq":        {included + "  ignoreDifferences: [{jqPathExpressions: ['.a[']}]\n", `".a[" is no jq path`},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{t: t, step: sdk.Step{Name: "apps", Dir: t.TempDir(), Kubeconfig: filepath.Join(t.TempDir(), "none")}}
			f.include("x.yaml", test.content)
			_, err := Plugin.Engine.Plan(t.Context(), f.step, io.Discard)
			f.fails(err, test.want)
		})
	}
}

func TestFilesFromWindowsAreRead(t *testing.T) {
	f := &fixture{t: t, step: sdk.Step{Dir: t.TempDir()}}
	f.include("x.yaml", "\ufeff"+strings.ReplaceAll("---\n"+included+"--- # The end.\n", "\n", "\r\n"))
	f.include("empty.yaml", "# Nothing yet.\n")
	read, err := readApplications(f.step, "argocd")
	if err != nil || len(read) != 1 || read[0].Key().String() != "Application.argoproj.io argocd/web" {
		t.Errorf("got %v, %v", read, err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	problems, _ := errors.AsType[sdk.Problems](Plugin.Engine.Check(t.Context(), []byte(`{"argocd_namespace": "Argo CD", "argocd_timeout": 20}`)))
	expect.Equal(t, "problems", problems.Error(), "argocd_namespace: this is no name of a namespace; use up to 63 lower-case letters, digits and hyphens\n"+
		"argocd_timeout: this is no length of time; write a time such as 90s, 30m, 2h or 1d12h")
	if err := Plugin.Engine.Check(t.Context(), []byte(`{"argocd_namespace": "{{ .tmodule.argocd }}"}`)); err != nil {
		t.Error(err)
	}
}

func TestTheUsersKubeconfig(t *testing.T) {
	f := newBareFixture(t, kubetest.Shared(t))
	t.Setenv("KUBECONFIG", f.step.Kubeconfig)
	config := f.step.Kubeconfig
	f.step.Kubeconfig = ""
	f.plan()
	f.step.Settings = []byte(`{"kubernetes_cluster_name": "` + kubetest.ContextName + `"}`)
	f.plan()
	f.step.Settings = []byte(`{"kubernetes_cluster_name": "production"}`)
	_, err := f.tryPlan()
	f.fails(err, `has no context "production"`, "one of: "+kubetest.ContextName)
	f.check(os.Remove(config))
	_, err = f.tryPlan()
	f.fails(err, "no cluster is configured in "+config)
}
