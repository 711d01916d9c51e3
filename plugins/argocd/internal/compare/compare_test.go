package compare

import (
	"testing"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

func object(t *testing.T, text string) *kube.Object {
	t.Helper()
	documents, err := kube.Decode("test", text, true)
	if err != nil {
		t.Fatal(err)
	}
	return documents[0].Object
}

func wantJSON(t *testing.T, got *kube.Object, want string) {
	t.Helper()
	if encoded := string(encode(got.Object)); encoded != want {
		t.Errorf("got  %s\nwant %s", encoded, want)
	}
}

func TestIgnoring(t *testing.T) {
	live := object(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, managedFields: [
  {manager: scaler, fieldsV1: {"f:spec": {"f:replicas": {}, "f:ports": {'k:{"port":80}': {".": {}, "f:name": {}}}}}}]}}`)
	const whole = `{"spec":{"notes":{"a/b":1},"ports":[{"name":"http","port":80},{"name":"https","port":443}],"replicas":2}}`
	for name, test := range map[string]struct {
		rule application.IgnoreRule
		want string
	}{
		"pointers":          {application.IgnoreRule{JSONPointers: []string{"/spec/notes/a~1b", "/spec/ports/0", "/spec/ports/0/name"}}, `{"spec":{"ports":[{"port":443}],"replicas":2}}`},
		"a query":           {application.IgnoreRule{JQPathExpressions: []string{".spec.ports[] | select(.port > 80)", ".spec.notes"}}, `{"spec":{"ports":[{"name":"http","port":80}],"replicas":2}}`},
		"a manager":         {application.IgnoreRule{ManagedFieldsManagers: []string{"scaler"}}, `{"spec":{"notes":{"a/b":1},"ports":[{"port":80},{"name":"https","port":443}]}}`},
		"paths that misfit": {application.IgnoreRule{JSONPointers: []string{"", "/none/a", "/spec/ports/9"}, JQPathExpressions: []string{".none[].a"}}, whole},
		"another name":      {application.IgnoreRule{Name: "db", JSONPointers: []string{"/spec"}}, whole},
	} {
		t.Run(name, func(t *testing.T) {
			test.rule.Group, test.rule.Kind = "apps", "*"
			ignorer, err := NewIgnorer([]application.IgnoreRule{test.rule})
			if err != nil {
				t.Fatal(err)
			}
			wantJSON(t, ignorer.strip(t.Context(), object(t, whole), live), test.want)
		})
	}
}

func TestOverlayKeepsWhatTheClusterAddsOrRespells(t *testing.T) {
	rendered := object(t, "{limits: {cpu: 1000m, memory: 2Gi}, version: '1.0', paused: false, args: [], ports: [{port: 80}]}")
	live := object(t, "{limits: {cpu: '1', memory: 1Gi}, version: '1', ports: [{port: 80, protocol: TCP}, {port: 81}], policy: Always}")
	wantJSON(t, Overlay(rendered, live), `{"limits":{"cpu":"1","memory":"2Gi"},"policy":"Always","ports":[{"port":80,"protocol":"TCP"}],"version":"1.0"}`)
}

func TestSteadyTakesOnlyRandomValuesFromLive(t *testing.T) {
	got := Steady(object(t, "{env: [{random: a, fixed: new}], added: a}"), object(t, "{env: [{random: b, fixed: new}], added: b}"), object(t, "{env: [{random: c, fixed: old}]}"))
	wantJSON(t, got, `{"added":"a","env":[{"fixed":"new","random":"c"}]}`)
}

func TestSecretsAreHiddenInEitherSpellingOfSources(t *testing.T) {
	secrets := Secrets{"password": true, "a:web": true}
	shown := secrets.HideInValues(Difference{
		Before: object(t, "spec: {source: {helm: {values: {key: password, name: web}}}}"),
		After:  object(t, "spec: {sources: [{helm: {values: {key: renewed}}}, {helm: {values: {key: password}}}]}"),
	})
	wantJSON(t, shown.Before, `{"spec":{"source":{"helm":{"values":{"key":"(hidden)","name":"web"}}}}}`)
	wantJSON(t, shown.After, `{"spec":{"sources":[{"helm":{"values":{"key":"(hidden, changed)"}}},{"helm":{"values":{"key":"(hidden)"}}}]}}`)
}

func TestExclusionsAndInclusions(t *testing.T) {
	settings, err := ReadSettings(object(t, `{apiVersion: v1, kind: ConfigMap, data: {
  resource.exclusions: "[{apiGroups: ['*.cilium.io'], clusters: ['*']}, {kinds: [Secret], clusters: ['https://other']}]",
  resource.inclusions: "[{apiGroups: ['', '*.io'], kinds: ['*']}]"}}`))
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[kube.Key]bool{
		{Kind: "Secret"}: false, {Group: "cert-manager.io", Kind: "Issuer"}: false,
		{Group: "v2.cilium.io", Kind: "Identity"}: true, {Group: "apps", Kind: "Deployment"}: true, {Group: "coordination.k8s.io", Kind: "Lease"}: true,
	} {
		if settings.Excludes(key) != want {
			t.Errorf("%s is excluded: %t", key, !want)
		}
	}
}
