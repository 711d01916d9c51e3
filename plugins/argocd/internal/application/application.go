// Package application knows Argo CD's Application: its fields, and how its
// controller is driven through the Kubernetes API.
package application

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// Argo CD's kinds.
var (
	Kind        = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}
	ProjectKind = schema.GroupKind{Group: "argoproj.io", Kind: "AppProject"}
)

// OwnCluster is the address under which Argo CD knows the cluster that it runs in.
const OwnCluster = "https://kubernetes.default.svc"

const (
	waveAnnotation = "infralib.entigo.io/sync-wave"
	defaultWave    = 100
)

// Application is a typed view of an object. Writes start from the object, so
// that fields which the view lacks are kept.
type Application struct {
	Object    *kube.Object `json:"-"`
	Spec      Spec         `json:"spec"`
	Operation *Operation   `json:"operation"`
	Status    Status       `json:"status"`
}

// Spec is what an Application asks for.
type Spec struct {
	Source      *Source
	Sources     []Source
	Destination struct{ Server, Name, Namespace string }
	SyncPolicy  struct {
		SyncOptions              []string
		Retry                    map[string]json.RawMessage
		ManagedNamespaceMetadata *struct{ Labels, Annotations map[string]string }
	}
	IgnoreDifferences []IgnoreRule
}

// Source is where manifests come from.
type Source struct {
	RepoURL, TargetRevision, Path, Chart string
	Helm                                 Helm
}

// Helm says how a chart is rendered.
type Helm struct {
	ReleaseName, Namespace, KubeVersion, Values string
	ValueFiles, APIVersions                     []string
	ValuesObject                                json.RawMessage
	Parameters                                  []struct {
		Name, Value string
		ForceString bool
	}
	FileParameters                                          []struct{ Name, Path string }
	IgnoreMissingValueFiles, SkipCrds, SkipSchemaValidation bool
}

// IgnoreRule is an entry of ignoreDifferences.
type IgnoreRule struct {
	Group, Kind, Namespace, Name                           string
	JSONPointers, JQPathExpressions, ManagedFieldsManagers []string
}

// From reads an object, which may be nil.
func From(object *kube.Object) (*Application, error) {
	if object == nil {
		return nil, nil
	}
	app, err := kube.View[Application](object)
	if err != nil {
		return nil, fmt.Errorf("read the Application %s: %w", object.GetName(), err)
	}
	app.Object = object
	return &app, nil
}

func (a *Application) Key() kube.Key { return kube.KeyOf(a.Object) }

// Sources returns the sources in either of their two spellings.
func (a *Application) Sources() []Source {
	if len(a.Spec.Sources) == 0 && a.Spec.Source != nil {
		return []Source{*a.Spec.Source}
	}
	return a.Spec.Sources
}

// Type is the name of the first source's chart or folder, such as external-dns.
func (a *Application) Type() string {
	if sources := a.Sources(); len(sources) > 0 {
		return path.Base(cmp.Or(sources[0].Chart, sources[0].Path))
	}
	return ""
}

// InCluster says whether the objects go to the cluster that Argo CD runs in.
func (a *Application) InCluster() bool {
	return a.Spec.Destination.Server == OwnCluster || a.Spec.Destination.Name == "in-cluster"
}

// Namespace returns the destination namespace, with the metadata that Argo CD gives it.
func (a *Application) Namespace() *kube.Object {
	namespace := kube.NewCore(kube.NewKey(kube.Namespace, "", a.Spec.Destination.Namespace))
	managed := a.Spec.SyncPolicy.ManagedNamespaceMetadata
	if managed == nil {
		return namespace
	}
	namespace.SetLabels(kube.Merged(managed.Labels))
	namespace.SetAnnotations(kube.Merged(managed.Annotations, map[string]string{OptionsAnnotation: "ServerSideApply=true"}))
	return namespace
}

// Wave says when the Application has its turn.
func (a *Application) Wave() int {
	if wave, err := strconv.Atoi(a.Object.GetAnnotations()[waveAnnotation]); err == nil && wave >= 0 {
		return wave
	}
	return defaultWave
}

// Waves groups items by their wave, lowest first.
func Waves[T interface{ Wave() int }](items []T) [][]T {
	grouped := map[int][]T{}
	for _, item := range items {
		grouped[item.Wave()] = append(grouped[item.Wave()], item)
	}
	var waves [][]T
	for _, wave := range slices.Sorted(maps.Keys(grouped)) {
		waves = append(waves, grouped[wave])
	}
	return waves
}
