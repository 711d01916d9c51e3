package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/sdk"
)

// applicationBase is what all Applications share. Argo CD has no option Retry,
// but live Applications have it, and dropping it would change every one.
const applicationBase = `
apiVersion: argoproj.io/v1alpha1
kind: Application
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    syncOptions: [CreateNamespace=true, RespectIgnoreDifferences=true, Retry=true]
    retry: {limit: 6, backoff: {duration: 15s}}
`

func (r *renderer) application(module *config.Module) []byte {
	application, _ := value.ParseYAML("", []byte(applicationBase))
	application = with(application, value.Of(module.Name), "metadata", "name")
	application = with(application, value.Of(module.Name), "spec", "destination", "namespace")
	application = with(application, &value.Value{Kind: value.List, Items: []*value.Value{r.chartSource(module)}}, "spec", "sources")
	if file, found := r.Modules[module.Name].Files[applicationFile]; found {
		own, mistakes := config.ParseInputs(file.Name, file.Content)
		r.report(mistakes)
		application = mergeApplication(application, own)
	}
	return r.finishYAML(module, application)
}

func with(tree, leaf *value.Value, path ...string) *value.Value {
	return value.Merge(tree, value.Nest(leaf, path...))
}

func (r *renderer) chartSource(module *config.Module) *value.Value {
	location := r.location(module)
	if r.versionless {
		location = sdk.Location{}
	}
	valueFiles := &value.Value{Kind: value.List}
	for _, name := range r.withSuffix(valuesStem, "-") {
		valueFiles.Items = append(valueFiles.Items, value.Of(name))
	}
	source := value.Nest(valueFiles, "helm", "valueFiles")
	source = with(source, value.Infer("true"), "helm", "ignoreMissingValueFiles")
	// Nulls stay, since that is how Helm is told to drop one of a chart's defaults.
	source = with(source, value.Of(string(r.finishYAML(module, r.resolvedInputs(module)))), "helm", "values")
	for key, text := range map[string]string{"repoURL": location.RepoURL, "targetRevision": location.TargetRevision, "path": location.Path, "chart": location.Chart} {
		if text != "" {
			source = with(source, value.Of(text), key)
		}
	}
	return source
}

// mergeApplication lays a module's own settings over the Application. Sync
// options merge by name, and sources by position. own may be nil.
func mergeApplication(base, own *value.Value) *value.Value {
	if own == nil {
		return base
	}
	merged := value.Merge(base, withoutNulls(own))
	mergeList := func(place func(items []*value.Value, i int, item *value.Value) int, path ...string) {
		added := own.Get(path...)
		if added == nil || added.Kind != value.List {
			return
		}
		items := slices.Clone(base.Get(path...).Items)
		for i, item := range added.Items {
			if at := place(items, i, item); at >= 0 && at < len(items) {
				items[at] = value.Merge(items[at], item)
			} else {
				items = append(items, item)
			}
		}
		merged = with(merged, &value.Value{Kind: value.List, Items: items}, path...)
	}
	mergeList(func(_ []*value.Value, i int, _ *value.Value) int { return i }, "spec", "sources")
	mergeList(func(options []*value.Value, _ int, option *value.Value) int {
		name, _, _ := strings.Cut(option.Text, "=")
		return slices.IndexFunc(options, func(other *value.Value) bool { return strings.HasPrefix(other.Text, name+"=") })
	}, "spec", "syncPolicy", "syncOptions")
	return merged
}

func (r *renderer) finishYAML(module *config.Module, v *value.Value) []byte {
	if r.err() != nil {
		return nil
	}
	text, err := v.YAML()
	if err != nil {
		r.diagnostics.Add(module.Pos, fmt.Sprintf("module %q: %v", module.Name, err), "look for unusual characters in its inputs")
	}
	return text
}
