package kubetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/terrace-iac/terrace/internal/testing/kubetest/apiserver"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// realVariable names an argocd program, whose controller and repository server then take the stand-in's place.
const realVariable = "REAL_ARGOCD"

// IsRealArgoCD says whether tests run against a real Argo CD.
func IsRealArgoCD() bool { return os.Getenv(realVariable) != "" }

// realArgoCD is a real Argo CD. The stand-in only plays its nodes, and notes its events.
type realArgoCD struct {
	program, redis, path string
	dir, kubeconfig      string
	started              bool
	processes            *apiserver.Processes
	// seen is what was last observed of each Application.
	seen map[string]observation
}

type observation struct {
	// finished tells the last operation that has ended from all others.
	finished string
	well     bool
}

// findRealArgoCD returns nil unless one is given.
func (c *Cluster) findRealArgoCD(t testing.TB) *realArgoCD {
	t.Helper()
	program := os.Getenv(realVariable)
	if program == "" {
		return nil
	}
	r := &realArgoCD{
		program: program, redis: testkit.Program(t, "redis-server"), dir: t.TempDir(), kubeconfig: c.Kubeconfig(t, apiserver.OwnToken),
		// git asks the program itself for passwords.
		path: strings.Join([]string{filepath.Dir(program), filepath.Dir(testkit.Program(t, "helm")), filepath.Dir(testkit.Program(t, "git")), "/usr/bin", "/bin"}, ":"),
		seen: map[string]observation{},
	}
	r.processes = &apiserver.Processes{Dir: r.dir}
	t.Cleanup(r.processes.Stop)
	return r
}

func (a *ArgoCD) startReal(ctx context.Context) error {
	r := a.real
	settings, _ := decode(strings.ReplaceAll(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: NAMESPACE, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, namespace: NAMESPACE, labels: {app.kubernetes.io/part-of: argocd}}, stringData: {server.secretkey: key}}
`, "NAMESPACE", a.namespace))
	for _, object := range settings {
		if err := a.cluster.apply(ctx, object, "argocd-server"); err != nil {
			return err
		}
	}
	ports, err := apiserver.FreePorts(2)
	if err != nil {
		return err
	}
	redis, repositories := "127.0.0.1:"+ports[0], "127.0.0.1:"+ports[1]
	env := []string{
		"PATH=" + r.path, "HOME=" + r.dir, "TMPDIR=" + r.dir, "KUBECONFIG=" + r.kubeconfig, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
		"ARGOCD_TLS_DATA_PATH=" + a.trusted, "ARGOCD_SSH_DATA_PATH=" + r.dir, "ARGOCD_PLUGINSOCKFILEPATH=" + r.dir,
		// The whole path of a test's folder is too long for a socket.
		"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(a.cluster.Dir, ports[1]+".sock"),
	}
	run := func(part string, args ...string) error {
		return r.processes.Run("env", slices.Concat(env, []string{"ARGOCD_BINARY_NAME=" + part, r.program, "--redis=" + redis}, args)...)
	}
	r.started = true
	return errors.Join(
		r.processes.Run(r.redis, "--bind", "127.0.0.1", "--port", ports[0], "--save", ""),
		run("argocd-repo-server", "--disable-tls", "--address=127.0.0.1", "--port="+ports[1], "--metrics-address=127.0.0.1", "--metrics-port=0"),
		run("argocd-application-controller", "--kubeconfig="+r.kubeconfig, "--namespace="+a.namespace, "--application-namespaces="+a.namespace+"-*",
			"--repo-server="+repositories, "--repo-server-plaintext", "--commit-server="+repositories, "--metrics-port=0"),
	)
}

// observeReal runs the workloads of the real Argo CD's Applications, and notes what has become of those.
func (a *ArgoCD) observeReal(ctx context.Context) error {
	a.observing.Lock()
	defer a.observing.Unlock()
	if !a.real.started {
		return a.startReal(ctx)
	}
	objects, err := a.applications(ctx)
	if err != nil {
		return err
	}
	for name := range a.real.seen {
		if !slices.ContainsFunc(objects, func(object Object) bool { return object.GetName() == name }) {
			delete(a.real.seen, name)
			a.addEvent("delete " + name)
		}
	}
	for _, object := range objects {
		app := &application{object: &object}
		if err := convert(object.Object, app); err != nil {
			return err
		}
		a.noteProgress(app)
		err = errors.Join(err, a.runWorkloads(ctx, app))
	}
	return errors.Join(err, a.real.processes.Ended())
}

func (a *ArgoCD) noteProgress(app *application) {
	name, state := app.object.GetName(), app.Status.OperationState
	before := a.real.seen[name]
	now := observation{finished: before.finished}
	hasEnded := state != nil && app.Operation == nil && state.Phase != "Running" && state.Phase != "Terminating"
	if hasEnded && !strings.Contains(string(state.Operation), `"dryRun":true`) {
		now.finished = fmt.Sprint(string(state.Operation), state.StartedAt.Unix())
		now.well = app.Status.Sync.Status == "Synced" && app.Status.Health.Status == "Healthy"
	}
	a.real.seen[name] = now
	if now.finished != before.finished {
		event := "sync"
		if strings.Contains(state.Message, "Operation terminated") {
			event = "terminate"
		}
		a.note(event, app)
	}
	if now.well && !before.well {
		a.note("healthy", app)
	}
}

func (a *ArgoCD) runWorkloads(ctx context.Context, app *application) error {
	for _, listed := range app.Status.Resources {
		if listed.Group == "" {
			continue
		}
		live, err := a.cluster.get(ctx, listed.Ref)
		if err != nil {
			return err
		}
		if _, err := a.runWorkload(ctx, live); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
