package argocd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// webChart has a Deployment, a ConfigMap, and whatever objects its values list.
var webChart = map[string]string{
	"Chart.yaml":  "{apiVersion: v2, name: web, version: 1.0.0}",
	"values.yaml": "{image: web, settings: {greeting: hello}, objects: []}",
	"templates/all.yaml": `
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: {{ .Values.image }}, args: [--policy=upsert-only], resources: {limits: {cpu: 1000m}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {{ toJson .Values.settings }}
{{ range .Values.objects }}
---
{{ tpl . $ }}
{{ end }}
`,
}

var fixtures atomic.Int32

// fixture is one step, with an Argo CD and a source of its own. Tests share a
// cluster, so an @ in any text stands for what makes names this test's own.
type fixture struct {
	t       *testing.T
	id      string
	cluster *kubetest.Cluster
	argo    *kubetest.ArgoCD
	repo    *gittest.Repo
	url     string
	// target is the tag or branch that Applications name.
	target string
	step   sdk.Step
	clock  *testClock
	log    testLog
	// deviations has a line for each that an apply has reported.
	deviations testLog
}

func newFixture(t *testing.T) *fixture {
	cluster := kubetest.Shared(t)
	t.Parallel()
	f := newBareFixture(t, cluster)
	f.argo = cluster.InstallArgoCD(t, f.own("@argocd"))
	return f
}

func newBareFixture(t *testing.T, cluster *kubetest.Cluster) *fixture {
	f := &fixture{t: t, id: fmt.Sprintf("t%d", fixtures.Add(1)), cluster: cluster, repo: gittest.New(t), clock: &testClock{}}
	cluster.Accept(f.user())
	f.step = sdk.Step{
		Prefix: f.id, Name: "apps", Dir: t.TempDir(), Modules: map[string]string{}, Revisions: map[string]string{},
		Settings: sdk.Settings(f.own(`{"argocd_namespace": "@argocd"}`)), Kubeconfig: cluster.Kubeconfig(t, f.user()),
	}
	f.step.Report = func(d sdk.Deviation) { fmt.Fprintf(&f.deviations, "%s: %s\n", d.Address, d.Found) }
	f.url = f.repo.ServeHTTP() + ".git"
	f.publish("v1", "web", webChart)
	return f
}

func (f *fixture) user() string { return f.id + "-admin" }

func (f *fixture) own(text string) string { return strings.ReplaceAll(text, "@", f.id) }

// publish releases files of a chart. Modules that are written after it use that release.
func (f *fixture) publish(tag, chart string, files map[string]string) {
	for name, content := range files {
		f.repo.Write(map[string]string{"modules/k8s/" + chart + "/" + name: f.own(content)})
	}
	f.repo.Release(tag)
	f.target = tag
}

// app is a module's Application. All fields are YAML in flow style.
type app struct{ name, chart, wave, values, options, policy, spec string }

func (a app) folder() string {
	if a.chart == "" {
		return "web"
	}
	return a.chart
}

func (f *fixture) yaml(a app) string {
	return f.own(fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %[1]s, namespace: @argocd, annotations: {infralib.entigo.io/sync-wave: %[2]q}}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: %[1]s}
  sources:
    - repoURL: %[3]s
      targetRevision: %[4]s
      path: modules/k8s/%[5]s
      helm: {valueFiles: [values.yaml, values-aws.yaml], ignoreMissingValueFiles: true, values: %[6]q}
  syncPolicy: {syncOptions: [CreateNamespace=true, %[7]s], retry: {limit: 1, backoff: {duration: 10ms}}, %[8]s}
  %[9]s
`, a.name, a.wave, f.url, f.target, a.folder(), a.values, a.options, a.policy, a.spec))
}

func (f *fixture) module(a app) {
	name := f.own(a.name)
	f.include(name+".yaml", f.yaml(a))
	f.step.Modules[name], f.step.Revisions[name] = filepath.Join(f.repo.Dir, "modules/k8s", a.folder()), f.repo.Git("rev-parse", "HEAD")
}

func (f *fixture) include(name, content string) {
	f.check(os.WriteFile(filepath.Join(f.step.Dir, name), []byte(content), 0o600))
}

func (f *fixture) drop(name string) {
	f.check(os.Remove(filepath.Join(f.step.Dir, f.own(name)+".yaml")))
	delete(f.step.Modules, f.own(name))
}

// byInfralib leaves an Application as the Infralib agent does: without labels, and with automated sync.
func (f *fixture) byInfralib(a app) {
	a.policy += "automated: {prune: true, selfHeal: true}"
	f.cluster.Apply(f.t, f.yaml(a))
	f.cluster.Await(f.t, func() bool {
		return f.cluster.Text(f.t, f.argo.App(f.own(a.name)), "status", "sync", "status") == "Synced"
	})
	f.argo.Events()
}

// engine is a new one each time, behind the wire.
func (f *fixture) engine() sdk.Engine {
	plugin := Plugin
	plugin.Engine = engine{clock: f.clock}
	return plugintest.Connect(f.t, plugin).Engine
}

// tryPlan also checks in the audit log that the plan stored nothing.
func (f *fixture) tryPlan() (sdk.Plan, error) {
	f.t.Helper()
	before, _ := f.cluster.Writes(f.t, f.user())
	plan, err := f.engine().Plan(f.t.Context(), f.step, &f.log)
	after, _ := f.cluster.Writes(f.t, f.user())
	expect.Equal(f.t, "writes during a plan", after, before)
	return plan, err
}

// plan wants exactly these changes, each as "ACTION ADDRESS".
func (f *fixture) plan(want ...string) sdk.Plan {
	f.t.Helper()
	plan, err := f.tryPlan()
	f.check(err)
	var got []string
	for _, change := range plan.Changes {
		got = append(got, string(change.Action)+" "+strings.ReplaceAll(change.Address, f.id, "@"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Fatalf("the plan (-want +got):\n%s\n%s", diff, shown(plan))
	}
	return plan
}

func (f *fixture) anyPlan() sdk.Plan {
	f.t.Helper()
	plan, err := f.tryPlan()
	f.check(err)
	return plan
}

func (f *fixture) tryApply(ctx context.Context, plan sdk.Plan) error {
	_, err := f.engine().Apply(ctx, f.step, plan, &f.log)
	return err
}

// deviated wants exactly these reports, each by its start.
func (f *fixture) deviated(want ...string) {
	f.t.Helper()
	got := slices.Collect(strings.Lines(f.deviations.String()))
	if !slices.EqualFunc(got, want, func(line, start string) bool { return strings.HasPrefix(line, f.own(start)) }) {
		f.t.Errorf("deviations: got %q, want %q", got, want)
	}
}

// apply also wants it to do just what was planned, and the next plan to be empty.
func (f *fixture) apply(plan sdk.Plan) {
	f.t.Helper()
	f.deviations = testLog{}
	f.check(f.tryApply(f.t.Context(), plan))
	f.deviated()
	f.plan()
}

// applyUntil runs an apply, calls act once a condition holds, and returns the apply's error.
func (f *fixture) applyUntil(ctx context.Context, plan sdk.Plan, condition func() bool, act func()) error {
	f.t.Helper()
	engine, ended := f.engine(), make(chan error, 1)
	go func() {
		_, err := engine.Apply(ctx, f.step, plan, &f.log)
		ended <- err
	}()
	f.cluster.Await(f.t, func() bool { return len(ended) > 0 || condition() })
	act()
	return <-ended
}

func (f *fixture) said(text string) func() bool {
	return func() bool { return strings.Contains(f.log.String(), f.own(text)) }
}

func (f *fixture) ref(kind, namespace, name string) kubetest.Ref {
	return kubetest.NewRef(kind, f.own(namespace), f.own(name))
}

func (f *fixture) app(name string) kubetest.Ref { return f.argo.App(f.own(name)) }

func (f *fixture) exists(want bool, refs ...kubetest.Ref) {
	f.t.Helper()
	for _, ref := range refs {
		if got := f.cluster.Get(f.t, ref) != nil; got != want {
			f.t.Errorf("%v exists: %t, want %t", ref, got, want)
		}
	}
}

func (f *fixture) has(ref kubetest.Ref, path, want string) {
	f.t.Helper()
	expect.Equal(f.t, fmt.Sprint(path, " of ", ref), f.cluster.Text(f.t, ref, strings.Split(path, " ")...), f.own(want))
}

// events wants these of the stand-in's events of one kind, or of all kinds for "".
func (f *fixture) events(kind string, want ...string) {
	f.t.Helper()
	var got []string
	for _, event := range f.argo.Events() {
		if strings.HasPrefix(event, kind) {
			got = append(got, strings.ReplaceAll(event, f.id, "@"))
		}
	}
	expect.Equal(f.t, "events", got, want)
}

func (f *fixture) fails(err error, phrases ...string) {
	f.t.Helper()
	if err == nil {
		f.t.Fatalf("no error, want one with %q", phrases)
	}
	f.contains(err.Error(), phrases...)
}

func (f *fixture) contains(text string, phrases ...string) {
	f.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, f.own(phrase)) {
			f.t.Errorf("no %q in:\n%s", f.own(phrase), text)
		}
	}
}

func (f *fixture) omits(text string, phrases ...string) {
	f.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, f.own(phrase)) {
			f.t.Errorf("%q is in:\n%s", phrase, text)
		}
	}
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v\n%s", err, f.log.String())
	}
}

func shown(plan sdk.Plan) string {
	var text strings.Builder
	for _, change := range plan.Changes {
		fmt.Fprintf(&text, "%s %s\n  %s\n  %s\n", change.Action, change.Address, change.Before, change.After)
	}
	return text.String()
}

// objects is values for the web chart that add objects.
func objects(manifests ...string) string {
	for i, manifest := range manifests {
		manifests[i] = fmt.Sprintf("%q", manifest)
	}
	return "objects: [" + strings.Join(manifests, ", ") + "]\n"
}

func configMap(name, annotations string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}}", name, annotations)
}

// testClock sleeps only for a real Argo CD, and its limits run out only when a test says so.
type testClock struct {
	mu     sync.Mutex
	limits []func()
	slept  []time.Duration
	// sleeping, if set, is called in place of each sleep.
	sleeping func()
}

func (c *testClock) limit(ctx context.Context, _ time.Duration, cause error) (context.Context, context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	c.limits = append(c.limits, func() { cancel(cause) })
	return ctx, func() { cancel(nil) }
}

func (c *testClock) sleep(_ context.Context, d time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slept = append(c.slept, d)
	if c.sleeping != nil {
		c.sleeping()
	}
	// Unlike the stand-in, it needs the time.
	if kubetest.IsRealArgoCD() {
		time.Sleep(min(d, lookPause))
	}
	return nil
}

func (c *testClock) runOut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, expire := range c.limits {
		expire()
	}
}

type testLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *testLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *testLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
