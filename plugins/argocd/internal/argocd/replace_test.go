package argocd

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
)

const (
	syncOptions = "argocd.argoproj.io/sync-options: "
	preInstall  = "helm.sh/hook: pre-install"
	hookSecret  = `{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {` + preInstall + `}}, stringData: {key: "{{ randAlphaNum 20 }}"}}`
	newGreeting = "settings: {greeting: hi}\n"
	unforeseen  = "replace @web: " + unforeseenObjects
)

// withData is a ConfigMap with annotations and further fields.
func withData(name, annotations, fields string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}, %s}", name, annotations, fields)
}

func (f *fixture) uid(ref kubetest.Ref) types.UID {
	f.t.Helper()
	return f.cluster.Get(f.t, ref).GetUID()
}

// release publishes one more template of the web chart, and writes its module anew.
func (f *fixture) release(tag, template string) {
	f.publish(tag, "web", map[string]string{"templates/more.yaml": template})
	f.module(app{name: "@web"})
}

func TestWhatASyncMakesAnewIsAReplacement(t *testing.T) {
	f := newFixture(t)
	chart := func(value, replacedData string) string {
		return objects(
			withData("always", syncOptions+`"Force=true,Replace=true"`, "data: {a: same}"),
			withData("forced", syncOptions+"Force=true", "immutable: true, data: {a: "+value+"}"),
			withData("forced-same", syncOptions+"Force=true", "data: {a: same}"),
			withData("whole", syncOptions+"Replace=true", replacedData),
			withData("whole-same", syncOptions+"Replace=true", "data: {a: same}"),
			withData("whole-edited", syncOptions+"Replace=true", "data: {a: same}"),
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: access}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: `+value+`}}`)
	}
	f.module(app{name: "@web", values: chart("view", "data: {a: same, b: goes}")})
	f.apply(f.anyPlan())
	f.cluster.Patch(t, f.ref("ConfigMap", "@web", "whole-edited"), `{"data": {"theirs": "lost"}}`)
	f.plan()
	// This makes the key nobody's, like what the cluster adds on admission.
	f.cluster.Patch(t, f.ref("ConfigMap", "@web", "whole-edited"), `{"metadata": {"managedFields": [{}]}}`)
	f.plan()
	recreated := []kubetest.Ref{f.ref("ConfigMap", "@web", "always"), f.ref("ConfigMap", "@web", "forced"), f.ref("RoleBinding.rbac.authorization.k8s.io", "@web", "access")}
	before := map[kubetest.Ref]types.UID{}
	for _, ref := range recreated {
		before[ref] = f.uid(ref)
	}

	f.module(app{name: "@web", values: chart("edit", "data: {a: same}")})
	plan := f.plan(changeApp, "replace @web: ConfigMap @web/always", "replace @web: ConfigMap @web/forced", "replace @web: ConfigMap @web/whole",
		"replace @web: ConfigMap @web/whole-edited", "replace @web: RoleBinding.rbac.authorization.k8s.io @web/access")
	f.contains(string(plan.Changes[1].After), "Force=true")
	f.apply(plan)
	for ref, uid := range before {
		expect.Equal(t, fmt.Sprint("whether ", ref, " is new"), f.uid(ref) != uid, true)
	}
	f.has(f.ref("ConfigMap", "@web", "whole"), "data b", "")
	f.has(f.ref("ConfigMap", "@web", "whole-edited"), "data theirs", "")
}

func TestAReplacementThatThePlanDidNotShowStopsTheApply(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	f.apply(f.anyPlan())
	f.module(app{name: "@web", values: "image: web2\n" + objects(hookSecret)})
	plan := f.plan(changeApp, "change @web: Deployment.apps @web/@web", "add @web: Secret @web/key")
	settings := f.ref("ConfigMap", "@web", "settings")
	f.cluster.Patch(t, settings, `{"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Force=true,Replace=true"}}}`)
	f.cluster.Apply(t, f.own("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: @web, annotations: {"+preInstall+"}}}"))
	uid := f.uid(settings)
	f.fails(f.tryApply(t.Context(), plan), "not synced", "would replace", "ConfigMap @web/settings, Secret @web/key")
	expect.Equal(t, "the object", f.uid(settings), uid)
	f.apply(f.plan(changeApp, "replace @web: ConfigMap @web/settings", "change @web: Deployment.apps @web/@web", "replace @web: Secret @web/key"))
}

func TestAHookThatTakesAnObjectsPlaceReplacesIt(t *testing.T) {
	f := newFixture(t)
	f.cluster.Apply(t, f.own("{apiVersion: v1, kind: Namespace, metadata: {name: @web}}"))
	f.cluster.Apply(t, f.own("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: @web}}"))
	f.module(app{name: "@web", values: objects(hookSecret)})
	plan := f.anyPlan()
	f.contains(shown(plan), "replace @web: Secret @web/key")
	f.apply(plan)
}

func TestHooksArePlannedAndRunOnlyForAChange(t *testing.T) {
	f := newFixture(t)
	passing := func(version string) string {
		return withData("passing", "argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded", "data: {version: "+version+"}")
	}
	f.release("v2", hookSecret+"\n---\n"+passing("one"))
	first := f.anyPlan()
	f.contains(shown(first), "add @web: Secret @web/key", "add @web: ConfigMap @web/passing", "PreSync")
	f.apply(first)
	f.argo.Events()
	key := f.ref("Secret", "@web", "key")
	uid := f.uid(key)

	f.release("v3", "# Only a comment is new.\n"+hookSecret+"\n---\n"+passing("one"))
	f.apply(f.plan(changeApp))
	f.events("sync")
	expect.Equal(t, "the hook's Secret", f.uid(key), uid)

	// Nothing in the cluster shows that this hook has changed.
	f.release("v4", hookSecret+"\n---\n"+passing("two"))
	f.apply(f.plan(changeApp, "add @web: ConfigMap @web/passing", "replace @web: Secret @web/key"))
	f.events("sync", "sync @web")
	expect.Equal(t, "whether the hook's Secret is new", f.uid(key) != uid, true)
}

func TestANewRevisionKeepsRandomValuesAndAdoptedHooks(t *testing.T) {
	f := newFixture(t)
	f.publish("v2", "web", map[string]string{"templates/more.yaml": hookSecret + "\n---\n" + randomSecret})
	f.byInfralib(app{name: "@web"})
	login, key := f.ref("Secret", "@web", "login"), f.ref("Secret", "@web", "key")
	password, uid := f.cluster.Text(t, login, "data", "password"), f.uid(key)
	f.publish("v3", "neighbour", webChart)
	f.module(app{name: "@web"})
	f.apply(f.plan(changeApp))
	f.has(login, "data password", password)
	expect.Equal(t, "the hook's Secret", f.uid(key), uid)

	// No dry run tells this from another random value.
	f.release("v4", hookSecret+"\n---\n"+strings.Replace(randomSecret, "24", "40", 1))
	f.plan(changeApp, "replace @web: Secret @web/key", "change @web: Secret @web/login")
}

func TestAnAdoptedHookThatLeavesNoTraceRunsForANewRevision(t *testing.T) {
	f := newFixture(t)
	migration := func(version string) string {
		return withData("migrate", "argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded", "data: {version: "+version+"}")
	}
	f.release("v2", migration("one"))
	f.apply(f.anyPlan())
	// The first release and the Infralib agent leave no digest.
	f.cluster.Patch(t, f.app("@web"), `{"metadata": {"annotations": {"`+unseenAnnotation+`": null}}}`)
	f.plan()
	f.argo.Events()
	f.release("v3", migration("two"))
	f.apply(f.plan(changeApp, "add @web: ConfigMap @web/migrate"))
	f.events("sync", "sync @web")
}

func TestAHookWithARandomNameHasASteadyAddress(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(configMap(`"run-{{ randAlpha 8 | lower }}"`, preInstall))})
	plan := f.anyPlan()
	f.contains(shown(plan), "add @web: ConfigMap @web/run-*\n")
	f.apply(plan)
}

func TestAHookThatRunsOnlyBeforeItsChartsKindsExistKeepsItsName(t *testing.T) {
	f := newFixture(t)
	f.cluster.Apply(t, f.own("{apiVersion: v1, kind: Namespace, metadata: {name: @web}}"))
	f.cluster.Apply(t, f.own("{apiVersion: v1, kind: ConfigMap, metadata: {name: early, namespace: @web, annotations: {"+preInstall+"}}}"))
	early := `{{ if not (.Capabilities.APIVersions.Has "@.test/v1/Monitor") }}` + configMap("early", preInstall) + "{{ end }}"
	f.module(app{name: "@web", values: objects(definition("Monitor", sizeField), early, configMap("other", preInstall))})
	f.contains(shown(f.anyPlan()), "replace @web: ConfigMap @web/early\n")
}

func TestAnIncludedApplicationsHooksAndReplacementsArePlanned(t *testing.T) {
	f := newFixture(t)
	web := app{name: "@web", values: objects(hookSecret, configMap("always", syncOptions+`"Force=true,Replace=true"`))}
	f.include("web.yaml", f.yaml(web))
	f.apply(f.anyPlan())
	f.argo.Events()
	replacing := []string{changeApp, "replace @web: ConfigMap @web/always", "replace @web: Secret @web/key", unforeseen}

	// Only Argo CD's comparison shows that the new revision changes nothing.
	f.publish("v2", "neighbour", webChart)
	f.include("web.yaml", f.yaml(web))
	f.apply(f.plan(replacing...))
	f.events("sync")
	web.values += newGreeting
	f.include("web.yaml", f.yaml(web))
	f.apply(f.plan(replacing...))
	f.events("sync", "sync @web")
}

func TestAnIncludedApplicationsNewOptionIsFoundBeforeItsSync(t *testing.T) {
	f := newFixture(t)
	f.include("web.yaml", f.yaml(app{name: "@web", values: objects(configMap("data", ""))}))
	f.apply(f.anyPlan())
	data := f.ref("ConfigMap", "@web", "data")
	uid := f.uid(data)
	f.include("web.yaml", f.yaml(app{name: "@web", values: objects(configMap("data", syncOptions+`"Force=true,Replace=true"`))}))
	f.fails(f.tryApply(t.Context(), f.plan(changeApp, unforeseen)), "not synced", "would replace", "ConfigMap @web/data")
	expect.Equal(t, "the object", f.uid(data), uid)
	f.apply(f.plan(changeApp, "replace @web: ConfigMap @web/data", unforeseen))
}

func TestAnIncludedApplicationAsksBeforeItChangesWhatExists(t *testing.T) {
	f := newFixture(t)
	f.cluster.Apply(t, f.own("{apiVersion: v1, kind: Namespace, metadata: {name: @web}}"))
	f.cluster.Apply(t, f.own("{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: @web}, immutable: true, data: {a: old}}"))
	data := f.ref("ConfigMap", "@web", "data")
	uid := f.uid(data)
	// Neither Argo CD's comparison nor its dry run shows this option.
	f.include("web.yaml", f.yaml(app{name: "@web", values: objects(withData("data", syncOptions+"Force=true", "immutable: true, data: {a: new}"))}))
	f.fails(f.tryApply(t.Context(), f.plan("add @web: Application @argocd/@web")), "not synced", "ConfigMap @web/data")
	expect.Equal(t, "the object", f.uid(data), uid)
	plan := f.anyPlan()
	f.contains(shown(plan), unforeseen)
	f.check(f.tryApply(t.Context(), plan))
	f.has(data, "data a", "new")
	f.deviated("@web: ConfigMap @web/data: it was deleted and made anew")
}

func TestADestroyListsHooksAndKeepsThoseMarkedToStay(t *testing.T) {
	f := newFixture(t)
	web := app{name: "@web", values: objects(hookSecret, configMap("kept", preInstall+", helm.sh/resource-policy: keep"), configMap("farewell", "helm.sh/hook: pre-delete"))}
	f.module(web)
	f.apply(f.anyPlan())
	f.step.Destroy = true
	// Argo CD takes the hooks from what was applied, and not from the config.
	f.module(app{name: "@web", values: objects(configMap("other", "helm.sh/hook: pre-delete"))})
	f.contains(shown(f.anyPlan()), "destroy @web: run its PreDelete hooks\n")
	f.module(web)
	f.apply(f.plan("destroy @web: Application @argocd/@web", "destroy @web: ConfigMap @web/settings", "destroy @web: Deployment.apps @web/@web",
		"destroy @web: Secret @web/key", "destroy @web: run its PreDelete hook ConfigMap @web/farewell"))
	f.exists(true, f.ref("ConfigMap", "@web", "kept"))
	f.exists(false, f.ref("Secret", "@web", "key"))
}

func TestAnObjectThatMovesBetweenModulesStays(t *testing.T) {
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: @role}}`
	const moved = "ClusterRole.rbac.authorization.k8s.io @role"
	f := newFixture(t)
	f.module(app{name: "@a", wave: "1", values: objects(role, "{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: @a}}")})
	f.module(app{name: "@b", wave: "2"})
	f.apply(f.anyPlan())
	ref, data := f.ref("ClusterRole.rbac.authorization.k8s.io", "", "@role"), f.ref("ConfigMap", "@a", "data")
	uid, dataUID := f.uid(ref), f.uid(data)

	// The earlier wave would prune it before the later one takes it.
	f.module(app{name: "@a", wave: "1", values: objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: @a}}")})
	f.module(app{name: "@b", wave: "2", values: objects(role)})
	plan := f.plan("change @a: Application @argocd/@a", "change @b: Application @argocd/@b", "keep @b: "+moved)
	expect.Equal(t, "where it comes from", plan.Changes[2].MovedFrom, f.own("@a: "+moved))
	f.apply(plan)
	expect.Equal(t, "the role", f.uid(ref), uid)

	// A module that leaves takes neither the object nor its namespace along.
	f.drop("@a")
	f.module(app{name: "@b", wave: "2", values: objects(role, "{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: @a}, data: {new: key}}")})
	f.apply(f.plan("destroy @a: Application @argocd/@a", "destroy @a: ConfigMap @a/settings", "destroy @a: Deployment.apps @a/@a",
		"change @b: Application @argocd/@b", "change @b: ConfigMap @a/data"))
	expect.Equal(t, "the ConfigMap", f.uid(data), dataUID)
}

func TestTrackingByLabelPlansMovesAndRemovals(t *testing.T) {
	f := newFixture(t)
	f.cluster.Apply(t, f.own(`{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: @argocd, labels: {app.kubernetes.io/part-of: argocd}},
  data: {application.resourceTrackingMethod: label, application.instanceLabelKey: argocd.argoproj.io/instance}}`))
	const moved = "{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: @a}}"
	f.module(app{name: "@a", wave: "1", values: objects(moved)})
	f.module(app{name: "@b", wave: "2"})
	f.apply(f.anyPlan())
	data := f.ref("ConfigMap", "@a", "data")
	uid := f.uid(data)

	f.module(app{name: "@a", wave: "1"})
	f.module(app{name: "@b", wave: "2", values: objects(moved)})
	plan := f.plan("change @a: Application @argocd/@a", "change @b: Application @argocd/@b", "change @b: ConfigMap @a/data")
	expect.Equal(t, "where it comes from", plan.Changes[2].MovedFrom, f.own("@a: ConfigMap @a/data"))
	f.apply(plan)
	expect.Equal(t, "the ConfigMap", f.uid(data), uid)

	f.step.Destroy = true
	f.contains(shown(f.anyPlan()), "destroy @b: ConfigMap @a/data", "destroy @a: Deployment.apps @a/@a")
}
