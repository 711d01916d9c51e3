package argocd

import (
	"encoding/base64"
	"testing"

	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

const (
	changeApp      = "change @web: Application @argocd/@web"
	changeSettings = "change @web: ConfigMap @web/settings"
	randomSecret   = `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ randAlphaNum 24 }}"}}`
)

func TestConformance(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(randomSecret)})
	plugintest.Engine(t, Plugin, f.step)
}

func TestAPlanShowsEachObjectAndStoresNothing(t *testing.T) {
	for _, options := range []string{"ServerSideApply=true", "ServerSideApply=false"} {
		t.Run(options, func(t *testing.T) {
			f := newFixture(t)
			web := app{name: "@web", options: options, values: "settings: {colour: red}\n" + objects(configMap("old", ""), configMap("hook", "helm.sh/hook: test"))}
			f.module(web)
			f.apply(f.plan("add @web: Application @argocd/@web", "add @web: ConfigMap @web/old", "add @web: ConfigMap @web/settings",
				"add @web: Deployment.apps @web/@web", "add @web: Namespace @web"))
			f.has(f.app("@web"), "metadata labels terrace/environment", "@")
			f.has(f.app("@web"), "metadata labels terrace/step", "apps")

			// The only change to settings is a key that is no longer rendered.
			web.values = "image: web2\n" + objects(configMap("new", ""))
			f.module(web)
			plan := f.plan(changeApp, "add @web: ConfigMap @web/new", "destroy @web: ConfigMap @web/old", changeSettings, "change @web: Deployment.apps @web/@web")
			f.contains(string(plan.Changes[3].Before), `"colour":"red"`)
			f.omits(string(plan.Changes[3].After), "colour")
			f.contains(string(plan.Changes[4].After), `"image":"web2"`)
			if stored, dryRuns := f.cluster.Writes(t, f.user()); len(stored) == 0 || len(dryRuns) == 0 {
				t.Errorf("the audit log lacks the apply's writes or the plan's dry runs: %q, %q", stored, dryRuns)
			}
			f.apply(plan)
			f.exists(false, f.ref("ConfigMap", "@web", "old"), f.ref("ConfigMap", "@web", "hook"))

			f.cluster.Patch(t, f.ref("ConfigMap", "@web", "settings"), `{"data": {"greeting": "by hand", "added": "by hand"}}`)
			f.apply(f.plan(changeSettings))
			f.has(f.ref("ConfigMap", "@web", "settings"), "data greeting", "hello")
		})
	}
}

func TestAReaderCanPlan(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	f.apply(f.anyPlan())
	f.cluster.AcceptReader(t, f.own("@-reader"))
	f.step.Kubeconfig = f.cluster.Kubeconfig(t, f.own("@-reader"))
	f.plan()
	f.module(app{name: "@web", values: "settings: {greeting: hi}"})
	f.plan(changeApp, changeSettings)
	f.contains(f.log.String(), "a dry run was not allowed")
}

func TestNamespaceMetadataAloneIsAChange(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	f.apply(f.anyPlan())
	f.module(app{name: "@web", policy: "managedNamespaceMetadata: {labels: {zone: tools}}"})
	f.apply(f.plan(changeApp, "change @web: Namespace @web"))
	f.has(f.ref("Namespace", "", "@web"), "metadata labels zone", "tools")
}

func TestIgnoredDifferencesAreNotPlanned(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: "settings: {a.b: one, other: one, system: one}", options: "RespectIgnoreDifferences=true", spec: `ignoreDifferences: [
    {kind: ConfigMap, name: settings, jsonPointers: [/data/a.b]},
    {kind: ConfigMap, name: elsewhere, jsonPointers: [/data]},
    {group: apps, kind: "*", jqPathExpressions: ['.spec.template.spec.containers[] | select(.name == "web") | .image']}]`})
	f.apply(f.anyPlan())
	f.cluster.Apply(t, f.own(`{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: @argocd, labels: {app.kubernetes.io/part-of: argocd}},
  data: {resource.customizations.ignoreDifferences.ConfigMap: "jsonPointers: [/data/system]"}}`))
	settings := f.ref("ConfigMap", "@web", "settings")
	f.cluster.Patch(t, settings, `{"data": {"a.b": "two", "system": "two"}}`)
	f.cluster.Apply(t, f.own(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: @web, namespace: @web},
  spec: {template: {spec: {containers: [{name: web, image: patched}]}}}}`))
	f.plan()
	f.cluster.Patch(t, settings, `{"data": {"other": "two"}}`)
	f.omits(shown(f.plan(changeSettings)), "a.b", "system")
}

func TestSecretDataIsNeverShown(t *testing.T) {
	f := newFixture(t)
	secret := objects(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ .Values.password }}"}, data: {user: "{{ b64enc .Release.Service }}"}}`)
	var all string
	for _, password := range []string{"first-password", "second-password"} {
		f.module(app{name: "@web", values: secret + "password: " + password})
		plan := f.anyPlan()
		all += shown(plan) + string(plan.Private)
		f.apply(plan)
		f.has(f.ref("Secret", "@web", "login"), "data password", base64.StdEncoding.EncodeToString([]byte(password)))
	}
	f.contains(all, "change @web: Secret @web/login", `"data":{"password":"(hidden, changed)","user":"(hidden)"}`)
	for _, text := range []string{"first-password", "second-password", "Helm"} {
		f.omits(all+f.log.String(), text, base64.StdEncoding.EncodeToString([]byte(text)))
	}
}

func TestRandomValuesShowOnlyWithASync(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(randomSecret)})
	f.apply(f.anyPlan())
	f.module(app{name: "@web", values: objects(randomSecret) + "settings: {greeting: hi}"})
	for _, change := range f.plan(changeApp, changeSettings, "change @web: Secret @web/login").Changes {
		if isApplication := change.Address == f.own("@web: Application @argocd/@web"); change.Forecast == isApplication {
			t.Errorf("%s is a forecast: %t", change.Address, change.Forecast)
		}
	}
}

func TestAChartSeesTheKindsOfEarlierWaves(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@base", wave: "1", values: objects(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: zones.@.test}, spec: {
		group: @.test, scope: Cluster, names: {kind: Zone, plural: zones}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)})
	f.module(app{name: "@web", values: objects(`{{ if .Capabilities.APIVersions.Has "@.test/v1/Zone" }}{apiVersion: @.test/v1, kind: Zone, metadata: {name: tools}}{{ end }}`)})
	f.contains(shown(f.anyPlan()), "add @web: Zone.@.test tools\n", `"schema":"(schema `)
}

func TestAChartThatCannotBeRenderedFailsThePlan(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: objects(`{{ required "set the cluster's name" .Values.cluster }}`)})
	_, err := f.tryPlan()
	f.fails(err, "module @web", "web/templates/all.yaml:", "set the cluster's name")
}

func TestRepositoryLoginsAreWrittenOnlyByAnApply(t *testing.T) {
	f := newFixture(t)
	const password = `pass: "word" #1`
	source := f.repo.ServeBasicAuth("robot", password)
	f.url = source + ".git"
	f.step.Logins = []sdk.Login{{URL: source, Username: "robot", Password: password}, {URL: "oci://registry.test/lib", Username: "robot", Password: password}}
	f.step.Registries = []sdk.Login{{Name: "repo-1-north", URL: "1.registry.test", Username: "AWS", Password: "first"}}
	f.module(app{name: "@web"})
	plan := f.anyPlan()
	f.contains(shown(plan), "add repository login: Secret @argocd/repo-1-north")
	f.omits(shown(plan), "#1", base64.StdEncoding.EncodeToString([]byte(password)))
	f.apply(plan)
	registry := f.ref("Secret", "@argocd", "repo-4aa2b571")
	f.has(registry, "metadata labels "+secretTypeLabel, manyRepositories)
	f.has(registry, "data url", base64.StdEncoding.EncodeToString([]byte("registry.test/lib")))

	f.step.Registries[0].Password = "second"
	f.plan()
	f.step.Logins[1].Password = "renewed"
	f.apply(f.plan("change repository login: Secret @argocd/repo-4aa2b571"))
	f.has(f.ref("Secret", "@argocd", "repo-1-north"), "data password", base64.StdEncoding.EncodeToString([]byte("first")))

	const overSSH, name = "git@git.test:lib", "repo-dda12b8e"
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	f.step.Logins = append(f.step.Logins, sdk.Login{URL: overSSH, BearerToken: "planted-token"})
	f.apply(f.plan("add repository login: Secret @argocd/" + name))
	secret := f.ref("Secret", "@argocd", name)
	f.has(secret, "data bearerToken", encoded("planted-token"))
	f.step.Logins[2] = sdk.Login{URL: overSSH, SSH: sdk.SSHLogin{Key: "planted\r\nkey", IgnoreHostKey: true}}
	plan = f.plan("change repository login: Secret @argocd/" + name)
	f.omits(shown(plan), "planted", encoded("planted\nkey\n"))
	f.apply(plan)
	f.has(secret, "data sshPrivateKey", encoded("planted\nkey\n"))
	f.has(secret, "data insecure", encoded("true"))
	f.plan()
	f.step.Logins[2].SSH.IgnoreHostKey = false
	f.plan("change repository login: Secret @argocd/" + name)
}

// refreshed has the stand-in compare again, as Argo CD does every few minutes.
func (f *fixture) refreshed(name string) {
	f.cluster.Patch(f.t, f.app(name), `{"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}`)
	f.cluster.Await(f.t, func() bool {
		return f.cluster.Get(f.t, f.app(name)).GetAnnotations()["argocd.argoproj.io/refresh"] == ""
	})
}

func TestAFailedComparisonPlansNoRemovals(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	// A chart from a registry has no commit.
	clear(f.step.Revisions)
	f.apply(f.anyPlan())
	f.repo.Git("tag", "--delete", "v1")
	f.refreshed("@web")
	f.plan()
	f.contains(f.log.String(), "@web: Argo CD cannot compare it", "ComparisonError")
}

func TestAnObjectWithACopiedTrackingIDIsNoRemoval(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web"})
	f.apply(f.anyPlan())
	f.cluster.Apply(t, f.own(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: @web, annotations: {argocd.argoproj.io/tracking-id: "@web:/ConfigMap:@web/settings"}}}`))
	f.refreshed("@web")
	f.plan()
}

func TestInputsThatArePartOfASecretAreHidden(t *testing.T) {
	f := newFixture(t)
	f.module(app{name: "@web", values: "password: first-password\n" + objects(
		`{apiVersion: v1, kind: Secret, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}, stringData: {key: hook-key}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {url: "postgres://shop:{{ .Values.password }}/shop"}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: inline}, stringData: {key: inline-key}}`)})
	added := f.anyPlan()
	f.omits(shown(added), "hook-key")
	f.apply(added)
	f.module(app{name: "@web", values: "image: web2"})
	removed := shown(f.plan(changeApp, "change @web: Deployment.apps @web/@web", "destroy @web: Secret @web/db", "destroy @web: Secret @web/inline"))
	f.omits(shown(added)+removed, "first-password", "inline-key")
	f.contains(removed, `"values":{"image":"web2"}`)
}
