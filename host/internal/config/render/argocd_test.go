package render

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/config"
)

func TestApplication(t *testing.T) {
	result := mustRender(t, withInputs(t, config.TypeArgoCD, `
image: {tag: 1.10, pull: on, replicas: 2, limits: null}
subnets: "{{ .toutput.network.subnets[0-1] }}"
volumes: |
  {{ .toptout.database.volumes }}
peer: "{{ .tinput.cache.a }} {{ .tinput.cache.b }} {{ .tinput.cache.c }}"
`, files{
		"config/app/cdn.yaml":                     "a: input",
		"modules/k8s/x/cache/values-aws.yaml":     "{a: cloud, b: cloud}",
		"modules/k8s/x/cache/values.yaml":         "{a: chart, b: chart, c: '{{ .Release.Name }}'}",
		"modules/k8s/x/site/agent_input_aws.yaml": "global: {account: '{{ .agent.accountId }}'}",
		"modules/k8s/x/site/argo-apps.yaml": `
metadata: {annotations: {wave: "2"}}
spec:
  sources: [{helm: {skipCrds: true}}]
  syncPolicy: {syncOptions: [Prune=false, CreateNamespace=false]}`,
	}))
	want := `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  annotations:
    wave: "2"
  name: web
spec:
  destination:
    namespace: web
    server: https://kubernetes.default.svc
  project: default
  sources:
    - helm:
        ignoreMissingValueFiles: true
        skipCrds: true
        valueFiles:
          - values.yaml
          - values-aws.yaml
        values: |
          global:
            account: "012345678901"
            prefix: qa-app-web
          image:
            limits: null
            pull: "on"
            replicas: 2
            tag: "1.10"
          peer: "input cloud {{ .Release.Name }}"
          subnets: "\"a\",\"b\""
          volumes: ""
      path: modules/k8s/x/site
      repoURL: https://example.org/lib.git
      targetRevision: "1.10"
  syncPolicy:
    retry:
      backoff:
        duration: "15s"
      limit: 6
    syncOptions:
      - CreateNamespace=false
      - RespectIgnoreDifferences=true
      - Retry=true
      - Prune=false
`
	if diff := cmp.Diff(want, string(result.Files["web.yaml"].Content)); diff != "" {
		t.Error(diff)
	}
}

func TestGlobalMustBeAMap(t *testing.T) {
	if _, mistakes := Needs(withInputs(t, config.TypeArgoCD, "global: x", nil)); !strings.Contains(mistakes.Error(), "web.yaml:1: global must be a map") {
		t.Errorf("got %v", mistakes)
	}
}

func TestOutputsComeFromOpenTofuWhenAChartSharesTheType(t *testing.T) {
	result := mustRender(t, lastStep(t, "- {name: app, type: argocd-apps, modules: [{name: web, source: network, inputs: {id: '{{ .toutput.network.id }}'}}]}", nil))
	if got := string(result.Files["web.yaml"].Content); !strings.Contains(got, "id: net-1") {
		t.Errorf("got %s", got)
	}
}
