package kubetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// The images that keep a Deployment from being healthy. With any other it is at once.
const (
	BrokenImage = "broken"
	SlowImage   = "slow"
)

const roundPause = 50 * time.Millisecond

const holdAnnotation = "kubetest/hold"

// HeldHook is a Job that keeps its sync running, until that is terminated or let go by Release.
const HeldHook = `{apiVersion: batch/v1, kind: Job, metadata: {name: held, annotations: {` + argoHook + `: PreSync, ` + holdAnnotation + `: forever}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: held, image: held}]}}}}`

// ArgoManifests is the least that counts as Argo CD: its definitions and its
// controller, in the namespace that takes the place of NAMESPACE.
var ArgoManifests = definition("Application", "applications") + definition("AppProject", "appprojects") + `
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: argocd-application-controller
  namespace: NAMESPACE
  labels: {app.kubernetes.io/name: argocd-application-controller}
spec:
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec: {containers: [{name: controller, image: argocd}]}
`

func definition(kind, plural string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {project: {type: string}}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            operation: {type: object, x-kubernetes-preserve-unknown-fields: true}
---`, kind, plural)
}

// ArgoCD stands in for Argo CD's controller, and for the nodes that would run
// workloads. It serves the Applications of its namespace and of those that start
// with its name and a hyphen. It fetches charts from loopback only.
type ArgoCD struct {
	cluster   *Cluster
	namespace string
	git, dir  string
	// trusted is the folder of the certificates that Argo CD trusts.
	trusted  string
	registry atomic.Pointer[chartRegistry]
	// rendered caches manifests by commit, source and API, so random values last as they do in Argo CD.
	rendered map[string][]*Object
	// applied is what was last applied of each object. Drift is not noticed.
	applied      map[Ref]string
	startedHooks map[string]bool
	// redefined are the kinds whose objects stay out of sync, as Argo CD's watch goes on seeing them by their old definition.
	redefined map[Ref]bool
	running   atomic.Bool
	// label, if set, tracks objects in place of the annotation.
	label string

	// real is nil for the stand-in. observing guards it.
	real      *realArgoCD
	observing sync.Mutex

	mu       sync.Mutex
	events   []string
	released bool
}

// InstallArgoCD is AwaitArgoCD in a cluster that has Argo CD already.
func (c *Cluster) InstallArgoCD(t testing.TB, namespace string) *ArgoCD {
	t.Helper()
	c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}")
	c.Apply(t, strings.ReplaceAll(ArgoManifests, "NAMESPACE", namespace))
	a := c.AwaitArgoCD(t, namespace)
	c.Await(t, func() bool { return c.Get(t, NewRef("AppProject.argoproj.io", namespace, "default")) != nil })
	return a
}

// AwaitArgoCD starts the stand-in for as long as the test lasts. It leaves
// Applications alone until Argo CD's controller is installed in the namespace.
func (c *Cluster) AwaitArgoCD(t testing.TB, namespace string) *ArgoCD {
	t.Helper()
	a := &ArgoCD{
		cluster: c, namespace: namespace, git: testkit.Program(t, "git"), dir: t.TempDir(), trusted: t.TempDir(), real: c.findRealArgoCD(t),
		rendered: map[string][]*Object{}, applied: map[Ref]string{}, startedHooks: map[string]bool{}, redefined: map[Ref]bool{},
	}
	var loop sync.WaitGroup
	t.Cleanup(func() {
		loop.Wait()
		a.dropApplications()
	})
	loop.Go(func() {
		for last := ""; t.Context().Err() == nil; time.Sleep(roundPause) {
			// As any controller does, it tries again after an error.
			if err := a.round(t.Context()); err != nil && t.Context().Err() == nil && err.Error() != last {
				last = err.Error()
				t.Log("the stand-in for Argo CD:", err)
			}
		}
	})
	return a
}

// dropApplications spares the other tests of a shared cluster, whose stand-ins list all in each round.
func (a *ArgoCD) dropApplications() {
	// A failure costs only time.
	all, _ := a.applications(context.Background())
	for _, app := range all {
		_ = a.cluster.delete(context.Background(), refOf(&app))
	}
}

// App names an Application in the stand-in's namespace.
func (a *ArgoCD) App(name string) Ref { return NewRef(applicationKind, a.namespace, name) }

// Events returns what has happened since the last call, in order: "sync NAME",
// "healthy NAME", "terminate NAME" and "delete NAME".
func (a *ArgoCD) Events() []string {
	if a.real != nil && a.running.Load() {
		_ = a.observeReal(context.Background()) // The next round reports what is wrong.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	events := a.events
	a.events = nil
	return events
}

// Release lets the syncs that HeldHook holds go on, now and from now on.
func (a *ArgoCD) Release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.released = true
}

func (a *ArgoCD) holds(object *Object) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.released && object.GetAnnotations()[holdAnnotation] != ""
}

func (a *ArgoCD) note(event string, app *application) {
	a.addEvent(event + " " + app.object.GetName())
	app.noted++
}

func (a *ArgoCD) addEvent(event string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = append(a.events, event)
}

// retract takes back the events of a round that could not be stored, and will be done again.
func (a *ArgoCD) retract(app *application) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = a.events[:max(len(a.events)-app.noted, 0)]
}

func (a *ArgoCD) round(ctx context.Context) error {
	if !a.running.Load() {
		return a.boot(ctx)
	}
	if a.real != nil {
		return a.observeReal(ctx)
	}
	all, err := a.applications(ctx)
	for _, object := range all {
		err = errors.Join(err, a.reconcile(ctx, &object))
	}
	return err
}

func (a *ArgoCD) applications(ctx context.Context) ([]Object, error) {
	all, err := a.cluster.list(ctx, applicationKind, "", "")
	return slices.DeleteFunc(all, func(app Object) bool { return !strings.HasPrefix(app.GetNamespace()+"-", a.namespace+"-") }), err
}

const openProject = `{sourceRepos: ["*"], sourceNamespaces: ["*"], destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}]}`

// boot runs the workloads of an install, and starts the controller once it is among them.
func (a *ArgoCD) boot(ctx context.Context) error {
	var workloads []Object
	for _, kind := range []string{"Job.batch", "Deployment.apps", "StatefulSet.apps"} {
		found, err := a.cluster.list(ctx, kind, a.namespace, "")
		if err != nil {
			return err
		}
		workloads = append(workloads, found...)
	}
	for _, workload := range workloads {
		if _, err := a.runWorkload(ctx, &workload); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(workloads, func(w Object) bool { return w.GetLabels()["app.kubernetes.io/name"] == "argocd-application-controller" }) {
		return nil
	}
	project, _ := decode("{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default, namespace: " + a.namespace + "}, spec: " + openProject + "}")
	if err := a.cluster.apply(ctx, project[0], "argocd-server"); err != nil {
		return err
	}
	// Hooks may follow until the first Application is written.
	apps, err := a.cluster.list(ctx, applicationKind, a.namespace, "")
	a.running.Store(len(apps) > 0 || !slices.ContainsFunc(workloads, func(w Object) bool { return w.GetAnnotations()[trackingAnnotation] != "" }))
	return err
}
