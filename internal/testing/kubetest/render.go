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

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

type source struct {
	RepoURL, TargetRevision, Path, Chart string
	Helm                                 struct {
		ValueFiles   []string
		Values       string
		ValuesObject json.RawMessage
		Parameters   []struct{ Name, Value string }
	}
}

// manifests are what a source renders. The skipped are neither applied nor pruned.
type manifests struct{ objects, hooks, skipped []*Object }

// render returns the manifests of the first source, at a revision or else at its target.
func (a *ArgoCD) render(ctx context.Context, app *application, revision string) (commit string, rendered manifests, err error) {
	written := append(slices.Clone(app.Spec.Sources), app.Spec.Source)[0]
	var from source
	if err := json.Unmarshal(written, &from); err != nil {
		return "", rendered, err
	}
	commit = cmp.Or(revision, from.TargetRevision, "HEAD")
	if from.Chart == "" {
		if commit, err = a.fetch(ctx, from.RepoURL, commit); err != nil {
			return "", rendered, err
		}
	}
	capabilities, err := a.capabilities()
	if err != nil {
		return "", rendered, err
	}
	label, err := a.trackingLabel(ctx)
	if err != nil {
		return "", rendered, err
	}
	a.label = label
	// As in Argo CD, any new kind in the cluster makes for a new rendering.
	key := fmt.Sprint(commit, refOf(app.object), app.Spec.Destination, string(written), slices.Sorted(slices.Values(capabilities.APIVersions)))
	if a.rendered[key] == nil {
		if a.rendered[key], err = a.template(ctx, app, from, commit, capabilities); err != nil {
			return "", rendered, err
		}
	}
	rendered, err = a.divide(ctx, a.rendered[key])
	return commit, rendered, err
}

// trackingLabel is empty unless Argo CD is set to track by label alone.
func (a *ArgoCD) trackingLabel(ctx context.Context) (string, error) {
	settings, err := a.cluster.get(ctx, NewRef("ConfigMap", a.namespace, "argocd-cm"))
	if err != nil {
		return "", err
	}
	data, _, _ := unstructured.NestedStringMap(cmp.Or(settings, &Object{}).Object, "data")
	if data["application.resourceTrackingMethod"] != "label" {
		return "", nil
	}
	return cmp.Or(data["application.instanceLabelKey"], "app.kubernetes.io/instance"), nil
}

// divide leaves out the kinds of resource.exclusions.
func (a *ArgoCD) divide(ctx context.Context, objects []*Object) (divided manifests, err error) {
	settings, err := a.cluster.get(ctx, NewRef("ConfigMap", a.namespace, "argocd-cm"))
	if err != nil {
		return divided, err
	}
	type exclusion struct{ APIGroups, Kinds []string }
	var exclusions []exclusion
	written, _, _ := unstructured.NestedString(cmp.Or(settings, &Object{}).Object, "data", "resource.exclusions")
	if err := yaml.Unmarshal([]byte(written), &exclusions); err != nil {
		return divided, err
	}
	for _, object := range objects {
		ref := refOf(object)
		excludes := func(e exclusion) bool {
			return slices.Contains(e.APIGroups, ref.Group) && slices.Contains(e.Kinds, ref.Kind)
		}
		switch {
		case slices.ContainsFunc(exclusions, excludes):
		case isSkipped(object):
			divided.skipped = append(divided.skipped, object)
		case isHook(object):
			divided.hooks = append(divided.hooks, object)
		default:
			divided.objects = append(divided.objects, object)
		}
	}
	return divided, nil
}

func (a *ArgoCD) place(app *application, object *Object) *Object {
	object.SetNamespace(cmp.Or(object.GetNamespace(), app.Spec.Destination.Namespace))
	if mapping, err := a.cluster.mapping(refOf(object)); err == nil && mapping.Scope == meta.RESTScopeRoot {
		object.SetNamespace("")
	}
	if isDefinition(object) {
		return object
	}
	if a.label != "" {
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{a.label: a.instance(app)}))
		return object
	}
	return annotated(object, trackingAnnotation, a.trackingID(app, refOf(object)))
}

func (a *ArgoCD) template(ctx context.Context, app *application, from source, commit string, capabilities *chartutil.Capabilities) (objects []*Object, err error) {
	loaded, err := a.load(ctx, from, commit)
	if err != nil {
		return nil, err
	}
	values, err := a.values(app, from, commit)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, values); err != nil {
		return nil, err
	}
	release := chartutil.ReleaseOptions{Name: app.object.GetName(), Namespace: app.Spec.Destination.Namespace, Revision: 1, IsInstall: true}
	if values, err = chartutil.ToRenderValues(loaded, values, release, capabilities); err != nil {
		return nil, err
	}
	files, err := engine.Render(loaded, values)
	if err != nil {
		return nil, err
	}
	for _, definition := range loaded.CRDObjects() {
		files[definition.Filename] = string(definition.File.Data)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		// Helm's command prints each document trimmed.
		decoded, err := decode(strings.Join(slices.Sorted(maps.Values(releaseutil.SplitManifests(files[name]))), "\n---\n"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, object := range decoded {
			objects = append(objects, a.place(app, object))
		}
	}
	return objects, nil
}

func (a *ArgoCD) load(ctx context.Context, from source, commit string) (*chart.Chart, error) {
	if from.Chart != "" {
		return a.pull(ctx, from)
	}
	if _, err := a.runGit(ctx, "checkout", "--quiet", "--force", commit); err != nil {
		return nil, err
	}
	return loader.LoadDir(filepath.Join(a.dir, from.Path))
}

func (a *ArgoCD) values(app *application, from source, commit string) (chartutil.Values, error) {
	values, err := chartutil.ReadValues([]byte(cmp.Or(string(from.Helm.ValuesObject), from.Helm.Values)))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Backward(from.Helm.ValueFiles) {
		if under, err := chartutil.ReadValuesFile(filepath.Join(a.dir, from.Path, name)); err == nil {
			values = chartutil.MergeTables(values, under)
		}
	}
	variables := map[string]string{"$": "$", "ARGOCD_APP_NAME": app.object.GetName(), "ARGOCD_APP_REVISION": commit}
	for _, parameter := range from.Helm.Parameters {
		values[parameter.Name] = os.Expand(parameter.Value, func(name string) string { return variables[name] })
	}
	return values, nil
}

func (a *ArgoCD) capabilities() (*chartutil.Capabilities, error) {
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
	user, password, err := a.login(ctx, address)
	if err != nil {
		return "", err
	}
	if user != "" {
		remote.User = url.UserPassword(user, password)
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
