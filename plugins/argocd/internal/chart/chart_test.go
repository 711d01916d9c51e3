package chart_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/chart"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// render renders a chart with these files, for an Application with these Helm settings.
func render(t *testing.T, helm string, files map[string]string) (chart.Manifests, error) {
	t.Helper()
	return release(t, helm, files).Render()
}

func release(t *testing.T, helm string, files map[string]string) chart.Release {
	t.Helper()
	dir := t.TempDir()
	for name, content := range kube.Merged(map[string]string{"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}"}, files) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	documents, err := kube.Decode("app", "{metadata: {name: shop}, spec: {destination: {namespace: store}, sources: [{helm: {"+helm+"}}]}}", true)
	if err != nil {
		t.Fatal(err)
	}
	app, err := application.From(documents[0].Object)
	if err != nil {
		t.Fatal(err)
	}
	return chart.Release{Dir: dir, App: app, API: &kube.API{Version: "v1.34.3-eks-1a2b"}}
}

func TestAFixedRenderingChangesOnlyWithWhatGoesIntoItsRandomValues(t *testing.T) {
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: {{ randAlphaNum 50 }}, at: {{ now | unixEpoch | quote }},
  hash: {{ htpasswd "admin" .Values.password }}, certificate: {{ (genSignedCert .Values.host nil nil 1 (genCA "ca" 1)).Cert | b64enc }}}}`
	rendered := func(values string) string {
		fixed := release(t, "values: '"+values+"'", map[string]string{"templates/s.yaml": secret})
		fixed.Fixed = true
		manifests, err := fixed.Render()
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(manifests.Objects[0].Object)
	}
	first := rendered("{password: a, host: a}")
	for values, same := range map[string]bool{"{password: a, host: a, unused: b}": true, "{password: b, host: a}": false, "{password: a, host: b}": false} {
		if (rendered(values) == first) != same {
			t.Errorf("with %s, the rendering is the same: %t", values, !same)
		}
	}
}

func TestWhatATemplateSees(t *testing.T) {
	for name, test := range map[string]struct{ helm, expression, want string }{
		"value files in order": {"valueFiles: [values.yaml, none.yaml, cloud.yaml], ignoreMissingValueFiles: true", ".Values.a", `{"b":"cloud","c":"default"}`},
		"inline values last":   {"valueFiles: [cloud.yaml], values: 'a: {b: inline, c: null}'", ".Values.a", `{"b":"inline"}`},
		"valuesObject":         {"values: 'a: {c: text}', valuesObject: {a: {b: object}}", ".Values.a", `{"b":"object","c":"default"}`},
		"parameters":           {"parameters: [{name: a.b, value: 'x,y'}, {name: a.c, value: '1', forceString: true}, {name: a.d, value: '{1,2}'}]", ".Values.a", `{"b":"x,y","c":"1","d":[1,2]}`},
		"file parameters":      {"fileParameters: [{name: a.b, path: cloud.yaml}]", ".Values.a.b", `"a: {b: cloud}"`},
		"release":              {"", "list .Release.Name .Release.Namespace", `["shop","store"]`},
		"its own release name": {"releaseName: other", ".Release.Name", `"other"`},
		"no vendor's suffix":   {"", ".Capabilities.KubeVersion.Version", `"v1.34.3"`},
		"no cluster":           {"", `lookup "v1" "Namespace" "" "default"`, `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			manifests, err := render(t, test.helm, map[string]string{
				"values.yaml": "a: {b: default, c: default}", "cloud.yaml": "a: {b: cloud}",
				"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, seen: {{ " + test.expression + " | toJson | quote }} }",
			})
			if err != nil {
				t.Fatal(err)
			}
			if got := manifests.Objects[0].Object["seen"]; got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestObjectsArePlacedAndHooksSetAside(t *testing.T) {
	manifests, err := render(t, "", map[string]string{
		"crds/zone.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: zones.a.test},
  spec: {group: a.test, scope: Cluster, names: {kind: Zone, plural: zones}, versions: [{name: v1, served: true}]}}`,
		"templates/NOTES.txt": "Thank you: a: b",
		"templates/all.yaml": `{apiVersion: a.test/v1, kind: Zone, metadata: {name: zone, namespace: ignored}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: a}}, {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: own}}]}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: store}}
---
{apiVersion: batch/v1, kind: Job, metadata: {generateName: job-, annotations: {argocd.argoproj.io/hook: PreSync}}}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	var keys []kube.Key
	for _, object := range manifests.Objects {
		keys = append(keys, kube.KeyOf(object))
	}
	if got := kube.Names(keys[1:]); got != "Secret own/b, Secret store/a, Zone.a.test zone" || keys[0].Name != "zones.a.test" || len(manifests.Hooks) != 1 {
		t.Errorf("got %v, and %d hooks", keys, len(manifests.Hooks))
	}
}

func TestTextAtTheEndOfATemplateEndsWithOneNewline(t *testing.T) {
	for _, end := range []string{"|\n    text", "|+\n    text\n\n\n---\n"} {
		manifests, err := render(t, "", map[string]string{"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nlast: " + end})
		if err != nil || manifests.Objects[0].Object["last"] != "text\n" {
			t.Errorf("%q gave %v, %v", end, manifests.Objects, err)
		}
	}
}

func TestChartsThatCannotBeRendered(t *testing.T) {
	for name, test := range map[string]struct {
		helm, file, content, want string
		incomplete                bool
	}{
		"missing value file": {helm: "valueFiles: [none.yaml]", file: "values.yaml", want: "none.yaml: file does not exist"},
		"too old a cluster":  {file: "Chart.yaml", content: "{apiVersion: v2, name: web, version: 1.0.0, kubeVersion: '>=1.35'}", want: "needs Kubernetes >=1.35"},
		"bad output":         {file: "templates/a.yaml", content: "a: b\n c: d", want: "the output of web/templates/a.yaml:2"},
		"no name":            {file: "templates/a.yaml", content: "{apiVersion: v1, kind: Secret}", want: "needs apiVersion, kind and metadata.name"},
		"values elsewhere":   {helm: "valueFiles: [../values.yaml]", file: "values.yaml", want: "outside", incomplete: true},
		"dependency elsewhere": {
			file: "Chart.yaml", content: "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}", want: "lacks the dependency db", incomplete: true,
		},
	} {
		_, err := render(t, test.helm, map[string]string{test.file: test.content})
		if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, chart.ErrIncomplete) != test.incomplete {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
