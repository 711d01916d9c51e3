// Package compare forecasts what a sync would do to one object.
package compare

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// LastApplied is where a client-side apply keeps what it applied, Secret data included.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Comparer compares the objects of one Application.
type Comparer struct {
	Client *kube.Client
	App    *application.Application
	// Home is Argo CD's namespace.
	Home    string
	Ignorer Ignorer
}

// Difference is an object as it is and as it would be, each without what does not count.
type Difference struct {
	// Before is nil for an object that does not exist.
	Before, After *kube.Object
	// Refusal is the API server's answer to a dry run that it did not accept.
	Refusal error
}

// Differs says whether a sync would change anything.
func (d Difference) Differs() bool { return !reflect.DeepEqual(d.Before, d.After) }

// DropEqualMetadata leaves out what others note on an object, and may note anew at any time.
func (d Difference) DropEqualMetadata() {
	if d.Before == nil {
		return
	}
	for _, field := range []string{"labels", "annotations"} {
		before, _, _ := unstructured.NestedStringMap(d.Before.Object, "metadata", field)
		after, _, _ := unstructured.NestedStringMap(d.After.Object, "metadata", field)
		for name, value := range before {
			if other, has := after[name]; has && other == value {
				unstructured.RemoveNestedField(d.Before.Object, "metadata", field, name)
				unstructured.RemoveNestedField(d.After.Object, "metadata", field, name)
			}
		}
	}
	if slices.Equal(d.Before.GetFinalizers(), d.After.GetFinalizers()) {
		d.Before.SetFinalizers(nil)
		d.After.SetFinalizers(nil)
	}
	*d.Before, *d.After = *Bare(d.Before), *Bare(d.After)
}

// Compare asks the API server what applying rendered over live, which may be
// nil, would give. If it will not say, the two are compared here.
func (c Comparer) Compare(ctx context.Context, rendered, live *kube.Object) (Difference, error) {
	rendered = canonical(rendered)
	if live == nil {
		return Difference{After: Bare(rendered)}, nil
	}
	var difference Difference
	predicted, err := c.dryRun(ctx, c.App.Track(rendered, c.Home), live)
	if kube.Refused(err) {
		difference.Refusal, predicted = err, Overlay(rendered, live)
	} else if err != nil {
		return Difference{}, err
	}
	difference.Before, difference.After = Bare(c.Ignorer.strip(ctx, live, live)), Bare(c.Ignorer.strip(ctx, predicted, live))
	return difference, nil
}

// dryRun applies as the controller would, since each way finds the fields to remove in its own record.
func (c Comparer) dryRun(ctx context.Context, rendered, live *kube.Object) (*kube.Object, error) {
	applied := []byte(live.GetAnnotations()[LastApplied])
	if c.App.Option(rendered, "ServerSideApply") != "true" && json.Valid(applied) {
		if kind, patch, err := threeWay(applied, rendered, live); err == nil {
			return c.Client.Patch(ctx, rendered, kind, patch, kube.DryRun)
		}
	}
	return c.Client.Apply(ctx, rendered, application.Manager, kube.DryRun)
}

func threeWay(applied []byte, rendered, live *kube.Object) (types.PatchType, []byte, error) {
	earlier := &kube.Object{}
	if err := earlier.UnmarshalJSON(applied); err != nil {
		return "", nil, err
	}
	// What was decoded from JSON always encodes.
	original, _ := json.Marshal(canonical(earlier))
	wanted, _ := json.Marshal(rendered)
	current, _ := json.Marshal(live)
	builtIn, err := scheme.Scheme.New(rendered.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, wanted, current)
		return types.MergePatchType, patch, err
	}
	mergeKeys, err := strategicpatch.NewPatchMetaFromStruct(builtIn)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, wanted, current, mergeKeys, true)
	return types.StrategicMergePatchType, patch, err
}

// canonical spells a rendered object as the cluster stores it.
func canonical(rendered *kube.Object) *kube.Object {
	object := rendered.DeepCopy()
	delete(object.Object, "status")
	switch key := kube.KeyOf(object); {
	case key.GroupKind() == kube.Secret || key.GroupKind() == kube.ConfigMap:
		data, _ := object.Object["data"].(map[string]any)
		if data == nil {
			data = map[string]any{}
		}
		for name, value := range data {
			if value == nil {
				data[name] = ""
			}
		}
		plain, _ := object.Object["stringData"].(map[string]any)
		for name, value := range plain {
			text, _ := value.(string)
			data[name] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		delete(object.Object, "stringData")
		object.Object["data"] = data
		if len(data) == 0 {
			delete(object.Object, "data")
		}
	case key.Kind == "ClusterRole":
		// Kubernetes fills the rules of an aggregated role.
		if rules, _ := object.Object["rules"].([]any); len(rules) == 0 && object.Object["aggregationRule"] != nil {
			delete(object.Object, "rules")
		}
	}
	return object
}

// Bare returns an object without its status and the cluster's bookkeeping.
func Bare(object *kube.Object) *kube.Object {
	bare := object.DeepCopy()
	delete(bare.Object, "status")
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"} {
		unstructured.RemoveNestedField(bare.Object, "metadata", field)
	}
	kube.Annotate(bare, LastApplied, "")
	kube.Annotate(bare, application.TrackingAnnotation, "")
	metadata, _ := bare.Object["metadata"].(map[string]any)
	for _, field := range []string{"labels", "annotations"} {
		if entries, _ := metadata[field].(map[string]any); len(entries) == 0 {
			delete(metadata, field)
		}
	}
	return bare
}
