package application

import (
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

var automatedPath = []string{"spec", "syncPolicy", "automated"}

// Automated says whether the spec has syncPolicy.automated.
func (a *Application) Automated() bool {
	automated, _, _ := unstructured.NestedFieldNoCopy(a.Object.Object, automatedPath...)
	return automated != nil
}

// StopAutomation keeps Argo CD from syncing on its own.
func StopAutomation(object *kube.Object) {
	unstructured.RemoveNestedField(object.Object, automatedPath...)
}

// Overwrite gives live all that the Application says. The spec is replaced
// whole, since a merge would keep what someone else once wrote there.
func (a *Application) Overwrite(live *kube.Object) {
	live.Object["spec"] = a.Object.DeepCopy().Object["spec"]
	kube.Annotate(live, waveAnnotation, "")
	live.SetLabels(kube.Merged(live.GetLabels(), a.Object.GetLabels()))
	live.SetAnnotations(kube.Merged(live.GetAnnotations(), a.Object.GetAnnotations()))
	for _, finalizer := range a.Object.GetFinalizers() {
		addFinalizer(live, finalizer)
	}
}

// Meaning returns what an Application says, the same for every spelling, with
// Helm's values as a tree so that a diff can name one of them.
func Meaning(object *kube.Object) *kube.Object {
	meaning := &kube.Object{Object: map[string]any{"spec": withoutZeros(object.DeepCopy().Object["spec"])}}
	meaning.SetLabels(kube.Merged(object.GetLabels()))
	meaning.SetAnnotations(kube.Merged(object.GetAnnotations()))
	meaning.SetFinalizers(object.GetFinalizers())
	for _, source := range sourcesOf(meaning) {
		helm, _ := source["helm"].(map[string]any)
		var tree any
		exact := func(decoder *json.Decoder) *json.Decoder { decoder.UseNumber(); return decoder }
		if text, given := helm["values"].(string); given && yaml.Unmarshal([]byte(text), &tree, exact) == nil {
			helm["values"] = tree
		}
	}
	return meaning
}

// SameButForRevisions says whether two Applications ask for the same, each at its own revisions.
func SameButForRevisions(first, second *kube.Object) bool {
	spec := func(object *kube.Object) any {
		meaning := Meaning(object)
		for _, source := range sourcesOf(meaning) {
			delete(source, "targetRevision")
		}
		return meaning.Object["spec"]
	}
	return reflect.DeepEqual(spec(first), spec(second))
}

// SameSources says whether two Applications render the same revisions with the same values.
func SameSources(first, second *kube.Object) bool {
	return reflect.DeepEqual(sourcesOf(Meaning(first)), sourcesOf(Meaning(second)))
}

// sourcesOf returns the sources of either spelling, to be edited in place.
func sourcesOf(object *kube.Object) (all []map[string]any) {
	spec, _ := object.Object["spec"].(map[string]any)
	sources, _ := spec["sources"].([]any)
	for _, source := range append(sources, spec["source"]) {
		if source, given := source.(map[string]any); given {
			all = append(all, source)
		}
	}
	return all
}

// ModulePrefix returns the input global.prefix, which names a module's environment and step. It may be empty.
func (a *Application) ModulePrefix() string {
	for _, source := range sourcesOf(Meaning(a.Object)) {
		if prefix, _, _ := unstructured.NestedString(source, "helm", "values", "global", "prefix"); prefix != "" {
			return prefix
		}
	}
	return ""
}

// withoutZeros drops what the controller drops when it writes a spec back. It changes its argument.
func withoutZeros(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for key, value := range tree {
			// In these two, being there at all has a meaning.
			if key == "valuesObject" || key == "automated" {
				if value == nil {
					delete(tree, key)
				}
			} else {
				tree[key] = withoutZeros(value)
				if tree[key] == nil {
					delete(tree, key)
				}
			}
		}
		if len(tree) == 0 {
			return nil
		}
	case []any:
		for i, item := range tree {
			tree[i] = withoutZeros(item)
		}
		if len(tree) == 0 {
			return nil
		}
	default:
		if tree == "" || tree == false || tree == int64(0) {
			return nil
		}
	}
	return tree
}
