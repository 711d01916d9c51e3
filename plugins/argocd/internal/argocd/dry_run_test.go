package argocd

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
	"github.com/terrace-iac/terrace/sdk"
)

const sizeField = "size: {type: string}"

// definition is a CRD in the test's own group, whose spec has these fields.
func definition(kind, fields string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.@.test}, spec: {
  group: @.test, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s}}}}}}]}}`, kind, strings.ToLower(kind), fields)
}

func TestAKeyThatLeavesStringDataStays(t *testing.T) {
	f := newFixture(t)
	f.release("v2", "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {new: one, old: two}, data: {plain: eA==, other: eA==}}")
	f.apply(f.anyPlan())
	f.release("v3", "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {new: one}, data: {plain: eA==, other: eA==}}")
	f.apply(f.plan(changeApp))
	f.contains(f.log.String(), "Secret @web/keys keeps the key old")
	f.release("v4", "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {new: one}, data: {other: eA==}}")
	f.apply(f.plan(changeApp, "change @web: Secret @web/keys"))
	f.has(f.ref("Secret", "@web", "keys"), "data old", base64.StdEncoding.EncodeToString([]byte("two")))
	f.has(f.ref("Secret", "@web", "keys"), "data plain", "")
}

func TestANullEmptiesWhatOthersHaveFilled(t *testing.T) {
	f := newFixture(t)
	nulls := objects("{apiVersion: v1, kind: Secret, metadata: {name: certificate}, data: null}")
	f.module(app{name: "@web", values: nulls})
	f.apply(f.anyPlan())
	certificate := f.ref("Secret", "@web", "certificate")
	f.cluster.Patch(t, certificate, `{"data": {"issued": "eA=="}}`)
	f.plan()
	f.module(app{name: "@web", values: nulls + newGreeting})
	f.apply(f.plan(changeApp, changeSettings, "change @web: Secret @web/certificate"))
	f.has(certificate, "data issued", "")
}

func TestAFieldThatItsDefinitionGainsIsPlanned(t *testing.T) {
	for _, options := range []string{"ServerSideApply=true", "ServerSideApply=false"} {
		t.Run(options, func(t *testing.T) {
			f := newFixture(t)
			const fields = sizeField + ", old: {type: string}"
			gadget := func(spec string) string {
				return "{apiVersion: @.test/v1, kind: Gadget, metadata: {name: g}, spec: {" + spec + "}}"
			}
			f.module(app{name: "@web", options: options, values: objects(definition("Gadget", fields), gadget("size: big, old: goes"))})
			f.apply(f.anyPlan())
			f.module(app{name: "@web", options: options, values: objects(definition("Gadget", fields+", retain: {type: boolean}"), gadget("size: big, retain: false"))})
			plan := f.plan(changeApp, "change @web: CustomResourceDefinition.apiextensions.k8s.io gadgets.@.test", "change @web: Gadget.@.test @web/g")
			f.contains(string(plan.Changes[2].After), `"spec":{"retain":false,"size":"big"}`)
			f.apply(plan)
		})
	}
}

func TestASwitchOfTheWayToApply(t *testing.T) {
	f := newFixture(t)
	settings := f.ref("ConfigMap", "@web", "settings")
	f.module(app{name: "@web", values: "settings: {first: x, second: x}"})
	f.apply(f.anyPlan())
	f.cluster.Patch(t, settings, `{"data": {"theirs": "stays"}}`)

	f.module(app{name: "@web", options: "ServerSideApply=true", values: "settings: {second: x}"})
	plan := f.plan(changeApp, changeSettings)
	f.contains(string(plan.Changes[1].After), `"data":{"greeting":"hello","second":"x","theirs":"stays"}`)
	f.apply(plan)
	f.has(settings, "data first", "")

	// A client-side apply removes only what it has recorded.
	f.module(app{name: "@web"})
	f.apply(f.plan(changeApp))
	f.has(settings, "data second", "x")
}

func TestWhatArgoCDLeavesAloneIsNotPlanned(t *testing.T) {
	f := newFixture(t)
	f.cluster.Apply(t, f.own(`{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: @argocd, labels: {app.kubernetes.io/part-of: argocd}},
  data: {resource.exclusions: "[{apiGroups: [''], kinds: [Endpoints], clusters: ['*']}]"}}`))
	const endpoints, skip = "{apiVersion: v1, kind: Endpoints, metadata: {name: db}}", "argocd.argoproj.io/hook: Skip"
	f.module(app{name: "@web", values: objects(endpoints, configMap("never", skip), configMap("once", ""))})
	f.apply(f.plan("add @web: Application @argocd/@web", "add @web: ConfigMap @web/once", "add @web: ConfigMap @web/settings",
		"add @web: Deployment.apps @web/@web", "add @web: Namespace @web"))
	f.contains(f.log.String(), "Argo CD's settings exclude Endpoints @web/db")
	f.exists(false, f.ref("Endpoints", "@web", "db"), f.ref("ConfigMap", "@web", "never"))

	f.module(app{name: "@web", values: objects(configMap("once", skip))})
	f.apply(f.plan(changeApp))
	f.exists(true, f.ref("ConfigMap", "@web", "once"))
}

func TestAnIgnoredFieldThatASyncOverwritesIsPlanned(t *testing.T) {
	f := newFixture(t)
	web := app{name: "@web", spec: "ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/greeting]}]"}
	f.module(web)
	f.apply(f.anyPlan())
	settings := f.ref("ConfigMap", "@web", "settings")
	f.cluster.Patch(t, settings, `{"data": {"greeting": "by hand"}}`)
	f.plan()
	web.values = "image: web2"
	f.module(web)
	f.apply(f.plan(changeApp, changeSettings, "change @web: Deployment.apps @web/@web"))
	f.has(settings, "data greeting", "hello")
}

func TestBuildVariablesAndLongNumbers(t *testing.T) {
	f := newFixture(t)
	f.release("v2", withData("built", "", `data: {who: "{{ .Values.who }}"}`))
	const helm = `helm: {valuesObject: {channel: 123456789012345678}, parameters: [{name: who, value: "$ARGOCD_APP_NAME ${ARGOCD_APP_REVISION} $$5"}], `
	f.include(f.own("@web.yaml"), strings.Replace(f.yaml(app{name: "@web"}), "helm: {", helm, 1))
	f.apply(f.anyPlan())
	f.has(f.ref("ConfigMap", "@web", "built"), "data who", "@web "+f.repo.Git("rev-parse", "HEAD")+" $5")
}

func TestAChartThatNeedsASecondSyncGetsIt(t *testing.T) {
	f := newFixture(t)
	guarded := func(name string) string {
		return `{{ if .Capabilities.APIVersions.Has "@.test/v1/Monitor" }}{apiVersion: @.test/v1, kind: Monitor, metadata: {name: ` + name + `}}{{ end }}`
	}
	const interim = `{{ if not (.Capabilities.APIVersions.Has "@.test/v1/Monitor") }}{apiVersion: v1, kind: ConfigMap, metadata: {name: interim}}{{ end }}`
	f.module(app{name: "@web", values: objects(definition("Monitor", sizeField), randomSecret, guarded("own"), interim)})
	f.module(app{name: "@beside", values: objects(guarded("beside"))})
	plan := f.anyPlan()
	f.contains(shown(plan), "add @web: Monitor.@.test @web/own", "add @beside: Monitor.@.test @beside/beside")
	f.apply(plan)
	f.exists(true, f.ref(f.own("Monitor.@.test"), "@web", "own"), f.ref(f.own("Monitor.@.test"), "@beside", "beside"))
	f.exists(false, f.ref("ConfigMap", "@web", "interim"))
}

func TestAnObjectThatAppearsDuringASyncIsReported(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(`{{ if .Capabilities.APIVersions.Has "@.test/v1/Monitor" }}`+configMap("late", "")+"{{ end }}", kubetest.HeldHook)})
	err := f.applyUntil(t.Context(), f.anyPlan(), f.syncHeld, func() {
		f.cluster.Apply(t, f.own(definition("Monitor", sizeField)))
		f.cluster.Apply(t, f.own("{apiVersion: @.test/v1, kind: Monitor, metadata: {name: served, namespace: @web}}"))
		f.argo.Release()
	})
	// Argo CD renders anew within a sync that has hooks, so only the check can tell.
	f.check(err)
	f.deviated("@web: ConfigMap @web/late: it was added")
}

func TestAFurtherSyncStaysWithinThePlan(t *testing.T) {
	f := newFixture(t)
	f.release("v2", `{{ if .Capabilities.APIVersions.Has "@.test/v1/Monitor" }}`+configMap("late", "")+"{{ end }}")
	f.apply(f.anyPlan())
	f.publish("v3", "neighbour", webChart)
	f.module(app{name: "@web"})
	plan := f.plan(changeApp)
	f.cluster.Apply(t, f.own(definition("Monitor", sizeField)))
	f.cluster.Await(t, func() bool {
		f.refreshed("@web")
		return f.cluster.Text(t, f.app("@web"), "status", "sync", "status") == "OutOfSync"
	})
	f.fails(f.tryApply(t.Context(), plan), "not synced again", "ConfigMap @web/late")
	f.exists(false, f.ref("ConfigMap", "@web", "late"))
	f.apply(f.plan(changeApp, "add @web: ConfigMap @web/late"))
}

func TestAnObjectThatNeverSettlesEndsTheRun(t *testing.T) {
	f := newFixture(t)
	// The cluster drops a field that the definition lacks.
	f.module(app{name: "@web", options: "Validate=false", values: objects(definition("Gadget", sizeField), "{apiVersion: @.test/v1, kind: Gadget, metadata: {name: g}, spec: {unknown: x}}")})
	f.fails(f.tryApply(t.Context(), f.anyPlan()), "still out of sync after 3 syncs", "Gadget.@.test @web/g")
	f.events("sync", "sync @web", "sync @web", "sync @web")
}

func TestATimeoutNamesAnObjectWithoutAStatus(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget}, spec: {minAvailable: 1}}")})
	err := f.applyUntil(t.Context(), f.anyPlan(), f.said("Progressing"), f.clock.runOut)
	f.fails(err, "timed out", "PodDisruptionBudget.policy @web/budget")
	f.omits(err.Error(), "ConfigMap")
}

func TestTheLoginOfARegistryWithAPortReachesArgoCD(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	address := f.argo.ServeChart(t, f.step.Modules[f.own("@web")], "robot", "password")
	f.step.Logins = []sdk.Login{{URL: "oci://" + address + "/lib", Username: "robot", Password: "password"}}
	f.url, f.target = address+"/lib/k8s", "1.0.0"
	f.include(f.own("@web.yaml"), strings.Replace(f.yaml(app{name: "@web"}), "path: modules/k8s/web", "chart: web", 1))
	f.apply(f.anyPlan())
	f.exists(true, f.ref("ConfigMap", "@web", "settings"))
}

func TestWhatDiffersFromThePlanIsReported(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(configMap("old", ""), configMap("others", ""))})
	f.apply(f.anyPlan())
	f.module(app{name: "@web", values: newGreeting + objects(configMap("others", ""), kubetest.HeldHook)})
	plan := f.plan(changeApp, "destroy @web: ConfigMap @web/old", changeSettings, "add @web: Job.batch @web/held")
	// The sync undoes drift that came after the plan. What others write is none of its doing.
	f.cluster.Patch(t, f.ref("Deployment.apps", "@web", "@web"), `{"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "drift"}]}}}}`)
	f.cluster.Patch(t, f.ref("ConfigMap", "@web", "old"), `{"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Prune=false"}}}`)
	f.check(f.applyUntil(t.Context(), plan, f.syncHeld, func() {
		f.cluster.Patch(t, f.ref("ConfigMap", "@web", "others"), `{"metadata": {"labels": {"seen": "yes"}}}`)
		f.argo.Release()
	}))
	f.deviated("@web: ConfigMap @web/old: it still exists",
		"@web: Deployment.apps @web/@web: it changed in spec.template.spec.containers")
}

func TestAPlanSaysWhetherTheClusterHoldsItsStep(t *testing.T) {
	f := newFixture(t)
	f.byInfralib(app{name: "@web", values: "global: {prefix: staging-apps-web}"})
	f.module(app{name: "@web", values: "global: {prefix: production-apps-web}"})
	plan := f.anyPlan()
	expect.Equal(t, "the cluster", plan.Cluster.ID, string(f.uid(f.ref("Namespace", "", "kube-system"))))
	expect.Equal(t, "new beside another environment's Application", plan.NewToCluster, true)
	f.module(app{name: "@web", values: newGreeting + "global: {prefix: staging-apps-web}"})
	expect.Equal(t, "new beside its own, unlabelled one", f.anyPlan().NewToCluster, false)
	f.apply(f.anyPlan())
	f.drop("@web")
	expect.Equal(t, "new beside a labelled one", f.anyPlan().NewToCluster, false)
}
