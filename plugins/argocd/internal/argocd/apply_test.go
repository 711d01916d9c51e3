package argocd

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
)

var held = objects(kubetest.HeldHook)

func (f *fixture) syncHeld() bool {
	return strings.HasPrefix(f.cluster.Text(f.t, f.app("@web"), "status", "operationState", "message"), "waiting for")
}

func TestBootstrap(t *testing.T) {
	t.Parallel()
	f := newBareFixture(t, kubetest.Start(t))
	f.argo = f.cluster.AwaitArgoCD(t, f.own("@argocd"))
	f.module(app{name: "@web", wave: "1"})
	f.fails(f.tryApply(t.Context(), f.anyPlan()), "has no Argo CD in the namespace @argocd", "add the module argocd")

	f.publish("v2", "argocd", map[string]string{
		"Chart.yaml":         "{apiVersion: v2, name: argocd, version: 1.0.0}",
		"values.yaml":        "argocd: {server: {ingress: {enabled: true}}}",
		"templates/all.yaml": strings.ReplaceAll(kubetest.ArgoManifests, "NAMESPACE", "{{ .Release.Namespace }}"),
		"templates/ingress.yaml": `{{ if .Values.argocd.server.ingress.enabled }}
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: server}, spec: {defaultBackend: {service: {name: server, port: {number: 80}}}}}
{{ end }}`,
		"templates/hook.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {name: init, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: init, image: init}]}}}}`,
	})
	f.module(app{name: "elsewhere", chart: "argocd"})
	_, err := f.tryPlan()
	f.fails(err, "module elsewhere", "set argocd_namespace: elsewhere")
	f.drop("elsewhere")

	f.module(app{name: "@argocd", chart: "argocd", wave: "3", options: "ServerSideApply=true", policy: "managedNamespaceMetadata: {labels: {zone: tools}}"})
	plan := f.anyPlan()
	f.contains(shown(plan), "add @argocd: first install of Argo CD", "add @argocd: StatefulSet.apps", "add @web: Deployment.apps")
	f.exists(false, f.ref("Namespace", "", "@argocd"))
	f.apply(plan)
	f.events("sync", "sync @web", "sync @argocd")
	stored, _ := f.cluster.Writes(t, f.user())
	writes := strings.Join(stored, "\n")
	if job, controller := strings.Index(writes, "/jobs/init"), strings.Index(writes, "/statefulsets/"); job < 0 || controller < job || strings.Contains(writes, "ingresses") {
		t.Errorf("want the hook before the controller, and no Ingress:\n%s", writes)
	}
	controller, ingress := f.ref("StatefulSet.apps", "@argocd", "argocd-application-controller"), f.ref("Ingress.networking.k8s.io", "@argocd", "server")
	f.exists(true, ingress)

	f.step.Destroy = true
	f.apply(f.plan("destroy @argocd: Application @argocd/@argocd", "destroy @argocd: Ingress.networking.k8s.io @argocd/server",
		"destroy @web: Application @argocd/@web", "destroy @web: ConfigMap @web/settings", "destroy @web: Deployment.apps @web/@web", "destroy @web: Namespace @web"))
	f.exists(false, ingress, f.app("@argocd"))
	f.exists(true, controller)

	f.step.Destroy = false
	f.omits(shown(f.anyPlan()), "first install")
}

func TestWavesGoInOrder(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@a", wave: "101"})
	f.module(app{name: "@b", wave: "soon"})
	f.module(app{name: "@c", wave: "2"})
	f.apply(f.anyPlan())
	f.events("", "sync @c", "healthy @c", "sync @b", "healthy @b", "sync @a", "healthy @a")
	f.module(app{name: "@b", wave: "soon", values: "image: web2"})
	f.apply(f.anyPlan())
	f.events("sync", "sync @b")
}

func TestAWaveRunsSideBySide(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: held})
	f.module(app{name: "@zeta"})
	both := func() bool { return f.said("@zeta: Synced and Healthy")() && f.syncHeld() }
	f.check(f.applyUntil(t.Context(), f.anyPlan(), both, f.argo.Release))
	f.events("sync", "sync @zeta", "sync @web")
}

func TestADegradedApplicationFailsAndStaysInThePlan(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", wave: "1", values: "image: " + kubetest.BrokenImage})
	f.module(app{name: "@later", wave: "2"})
	err := f.applyUntil(t.Context(), f.anyPlan(), f.said("@web: Synced and Degraded"), f.clock.runOut)
	f.fails(err, "Application @web: timed out after 20m", "Synced and Degraded", "Deployment.apps @web/@web: Progressing is False: it has timed out progressing")
	f.omits(err.Error(), "ConfigMap")
	f.exists(false, f.app("@later"))
	f.drop("@later")
	f.contains(shown(f.plan(changeApp)), unfinishedAnnotation)
	f.module(app{name: "@web", wave: "1"})
	f.apply(f.anyPlan())
}

func TestATimeoutNamesWhatIsNotReady(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: "image: " + kubetest.SlowImage})
	f.fails(f.applyUntil(t.Context(), f.anyPlan(), f.said("Progressing"), f.clock.runOut), "timed out", "Deployment.apps @web/@web: 0 of 1 pods are ready")
}

func TestATimeoutTerminatesTheSync(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: held})
	f.fails(f.applyUntil(t.Context(), f.anyPlan(), f.syncHeld, f.clock.runOut), "Application @web: timed out", "the sync was terminated")
	f.events("", "terminate @web")
}

func TestAnInterruptTerminatesTheSync(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: held})
	ctx, interrupt := context.WithCancel(t.Context())
	f.fails(f.applyUntil(ctx, f.anyPlan(), f.syncHeld, interrupt), "interrupted", "the sync was terminated")
	f.events("", "terminate @web")
	f.has(f.app("@web"), "status operationState phase", "Failed")
	f.argo.Release()
	f.apply(f.anyPlan())
}

func TestASyncThatWasLeftRunningIsEndedFirst(t *testing.T) {
	f := newFixture(t)
	f.cluster.Apply(t, f.yaml(app{name: "@web", values: held, policy: "automated: {}"}))
	f.cluster.Await(t, f.syncHeld)
	f.module(app{name: "@web", values: held + "image: web2"})
	f.check(f.applyUntil(t.Context(), f.anyPlan(), f.said("@web: syncing"), f.argo.Release))
	f.events("", "terminate @web", "sync @web", "healthy @web")
	if stored, _ := f.cluster.Writes(t, f.user()); !strings.HasPrefix(stored[1], "patch ") {
		t.Errorf("want automated sync turned off and the sync ended before the spec is replaced: %q", stored)
	}
}

func TestAFailedSyncNamesItsObjects(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(configMap("Bad_Name", ""), `{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {"bad key": c2VjcmV0}}`)})
	err := f.tryApply(t.Context(), f.anyPlan())
	f.fails(err, "Application @web: the sync ended as Failed", "ConfigMap @web/Bad_Name: ", "Secret @web/login: see the reason in Argo CD")
	f.omits(err.Error(), "bad key", "settings")
}

func TestASourceThatArgoCDCannotFetchIsReported(t *testing.T) {
	f := newFixture(t)
	f.url = f.repo.ServeBasicAuth("robot", "password") + ".git"
	f.module(app{name: "@web"})
	f.fails(f.tryApply(t.Context(), f.anyPlan()), "Application @web: it cannot be synced", "ComparisonError: ")
	f.events("")
}

func TestAnUnapprovedPruneStopsTheApply(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	f.apply(f.anyPlan())
	f.argo.Events()
	f.module(app{name: "@web", values: "settings: {greeting: hi}"})
	plan := f.plan(changeApp, changeSettings)
	f.cluster.Apply(t, f.own(`{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, namespace: @web, annotations: {argocd.argoproj.io/tracking-id: "@web:/ConfigMap:@web/stray"}}}`))
	f.fails(f.tryApply(t.Context(), plan), "Application @web: not synced", "would prune", "ConfigMap @web/stray")
	f.events("")
	f.exists(true, f.ref("ConfigMap", "@web", "stray"))
	f.apply(f.plan(changeApp, changeSettings, "destroy @web: ConfigMap @web/stray"))
	f.exists(false, f.ref("ConfigMap", "@web", "stray"))
}

func TestAnObjectThatMayNotBePrunedStays(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(configMap("kept", "argocd.argoproj.io/sync-options: Prune=false"))})
	f.apply(f.anyPlan())
	f.module(app{name: "@web"})
	f.apply(f.plan(changeApp))
	f.exists(true, f.ref("ConfigMap", "@web", "kept"))
}

func TestThePlannedCommitIsSyncedThoughItsBranchMoved(t *testing.T) {
	f := newFixture(t)
	f.target = "main"
	f.module(app{name: "@web"})
	plan := f.anyPlan()
	f.publish("v2", "web", map[string]string{"values.yaml": "{image: web, settings: {greeting: unapproved}}"})
	f.check(f.tryApply(t.Context(), plan))
	f.has(f.ref("ConfigMap", "@web", "settings"), "data greeting", "hello")
	f.target = "main"
	f.module(app{name: "@web"})
	f.apply(f.plan(changeSettings))
}

func TestARenewedTokenIsUsed(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: held})
	f.check(f.applyUntil(t.Context(), f.anyPlan(), f.syncHeld, func() {
		f.cluster.Accept(f.own("@-renewed"))
		f.cluster.Revoke(f.user())
		f.check(os.WriteFile(filepath.Join(filepath.Dir(f.step.Kubeconfig), "token"), []byte(f.own("@-renewed\n")), 0o600))
		f.argo.Release()
	}))
	f.plan()
}

func TestAnApplyRefusesAnotherClusterThanItsPlans(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	plan := f.anyPlan()
	plan.Private = bytes.ReplaceAll(plan.Private, []byte(f.uid(f.ref("Namespace", "", "kube-system"))), []byte("rebuilt"))
	f.fails(f.tryApply(t.Context(), plan), "the plan was made for another cluster")
	f.exists(false, f.app("@web"))
}

func TestARetryKeepsThePlannedRevision(t *testing.T) {
	f := newFixture(t)
	f.include("web.yaml", strings.Replace(f.yaml(app{name: "@web"}), "limit: 1", "limit: 1, refresh: true", 1))
	f.check(f.tryApply(t.Context(), f.anyPlan()))
	retry, _, _ := unstructured.NestedMap(f.cluster.Get(t, f.app("@web")).Object, "status", "operationState", "operation", "retry")
	expect.Equal(t, "the operation's retry", retry, map[string]any{"limit": int64(1), "backoff": map[string]any{"duration": "10ms"}})
}

func TestASpecThatIsEditedDuringItsSyncEndsIt(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: held})
	err := f.applyUntil(t.Context(), f.anyPlan(), f.syncHeld, func() {
		f.cluster.Patch(t, f.app("@web"), `{"spec": {"destination": {"namespace": "elsewhere"}}}`)
	})
	f.fails(err, "someone else changed its spec", "the sync was terminated")
	f.events("", "terminate @web")
}

func TestAnIncludedBranchIsSyncedOnlyAsPlanned(t *testing.T) {
	f := newFixture(t)
	f.target = "main"
	f.include("web.yaml", f.yaml(app{name: "@web"}))
	f.apply(f.anyPlan())
	f.publish("v2", "web", map[string]string{"values.yaml": "{image: web, settings: {greeting: approved}}"})
	f.refreshed("@web")
	approved := f.plan(changeSettings, unforeseen)
	f.publish("v3", "web", map[string]string{"values.yaml": "{image: web, settings: {greeting: unapproved}}"})
	f.fails(f.tryApply(t.Context(), approved), "not synced", "run again")
	f.has(f.ref("ConfigMap", "@web", "settings"), "data greeting", "hello")

	// The revision is what gives the new plan another digest.
	again := f.plan(changeApp, changeSettings, unforeseen)
	f.contains(string(again.Changes[1].After), f.repo.Git("rev-parse", "HEAD"))
	f.apply(again)
}
