package kubetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/api/meta"
)

type source struct {
	RepoURL, TargetRevision, Path string
	Helm                          struct {
		ValueFiles []string
		Values     string
	}
}

// render returns the objects of the first source, without hooks, at a revision or else at its target.
func (a *ArgoCD) render(ctx context.Context, app *application, revision string) (commit string, objects []*Object, err error) {
	written := append(slices.Clone(app.Spec.Sources), app.Spec.Source)[0]
	var from source
	if err := json.Unmarshal(written, &from); err != nil {
		return "", nil, err
	}
	if commit, err = a.fetch(ctx, from.RepoURL, cmp.Or(revision, from.TargetRevision, "HEAD")); err != nil {
		return "", nil, err
	}
	key := fmt.Sprint(commit, refOf(app.object), app.Spec.Destination, string(written))
	if cached, found := a.rendered[key]; found {
		return commit, cached, nil
	}
	if _, err := a.runGit(ctx, "checkout", "--quiet", "--force", commit); err != nil {
		return "", nil, err
	}
	files, err := a.template(app, from)
	if err != nil {
		return "", nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		// Helm's command prints each document trimmed.
		decoded, err := decode(strings.Join(slices.Sorted(maps.Values(releaseutil.SplitManifests(files[name]))), "\n---\n"))
		if err != nil {
			return "", nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, object := range decoded {
			if notes := object.GetAnnotations(); notes["helm.sh/hook"] == "" && notes["argocd.argoproj.io/hook"] == "" {
				objects = append(objects, a.place(app, object))
			}
		}
	}
	a.rendered[key] = objects
	return commit, objects, nil
}

func (a *ArgoCD) place(app *application, object *Object) *Object {
	object.SetNamespace(cmp.Or(object.GetNamespace(), app.Spec.Destination.Namespace))
	if mapping, err := a.cluster.mapping(refOf(object)); err == nil && mapping.Scope == meta.RESTScopeRoot {
		object.SetNamespace("")
	}
	if object.GetKind() == "CustomResourceDefinition" {
		return object
	}
	return annotated(object, trackingAnnotation, a.trackingID(app, refOf(object)))
}

func (a *ArgoCD) template(app *application, from source) (map[string]string, error) {
	dir := filepath.Join(a.dir, from.Path)
	chart, err := loader.LoadDir(dir)
	if err != nil {
		return nil, err
	}
	values, err := chartutil.ReadValues([]byte(from.Helm.Values))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Backward(from.Helm.ValueFiles) {
		if under, err := chartutil.ReadValuesFile(filepath.Join(dir, name)); err == nil {
			values = chartutil.MergeTables(values, under)
		}
	}
	capabilities, err := a.capabilities()
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(chart, values); err != nil {
		return nil, err
	}
	release := chartutil.ReleaseOptions{Name: app.object.GetName(), Namespace: app.Spec.Destination.Namespace, Revision: 1, IsInstall: true}
	if values, err = chartutil.ToRenderValues(chart, values, release, capabilities); err != nil {
		return nil, err
	}
	files, err := engine.Render(chart, values)
	for _, definition := range chart.CRDObjects() {
		files[" "+definition.Filename] = string(definition.File.Data) // The space sorts them first.
	}
	return files, err
}

func (a *ArgoCD) capabilities() (*chartutil.Capabilities, error) {
	a.cluster.mapper.Reset()
	version, err := a.cluster.discovery.ServerVersion()
	if err != nil {
		return nil, err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.APIVersions = slices.Clone(capabilities.APIVersions)
	_, lists, _ := a.cluster.discovery.ServerGroupsAndResources() // An aggregated API has no pod to answer.
	for _, list := range lists {
		for _, served := range list.APIResources {
			capabilities.APIVersions = append(capabilities.APIVersions, list.GroupVersion, list.GroupVersion+"/"+served.Kind)
		}
	}
	parsed, err := chartutil.ParseKubeVersion(version.GitVersion)
	if err == nil {
		capabilities.KubeVersion = *parsed
	}
	return capabilities, err
}

// fetch resolves a revision, with the login of the repository Secret for the URL.
func (a *ArgoCD) fetch(ctx context.Context, address, revision string) (commit string, err error) {
	if _, err := os.Stat(filepath.Join(a.dir, ".git")); err != nil {
		if _, err := a.runGit(ctx, "init", "--quiet"); err != nil {
			return "", err
		}
	}
	if commit, err := a.runGit(ctx, "rev-parse", "--verify", revision+"^{commit}"); err == nil && commit == revision {
		return commit, nil
	}
	remote, err := url.Parse(address)
	if err != nil || remote.Hostname() != "127.0.0.1" {
		return "", fmt.Errorf("the stand-in fetches only from 127.0.0.1, not %s", address)
	}
	secrets, err := a.cluster.list(ctx, "Secret", a.namespace, "argocd.argoproj.io/secret-type=repository")
	if err != nil {
		return "", err
	}
	for _, secret := range secrets {
		var login struct{ Data map[string][]byte }
		if convert(secret.Object, &login) == nil && string(login.Data["url"]) == address {
			remote.User = url.UserPassword(string(login.Data["username"]), string(login.Data["password"]))
		}
	}
	if _, err := a.runGit(ctx, "fetch", "--quiet", "--no-tags", remote.String(), revision); err != nil {
		return "", err
	}
	return a.runGit(ctx, "rev-parse", "FETCH_HEAD^{commit}")
}

func (a *ArgoCD) runGit(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, a.git, append([]string{"-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env = a.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
