// Package compare forecasts what a sync would do to one object.
package compare

import (
	"context"
	"encoding/base64"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// LastApplied is where a client-side apply keeps what it applied, Secret data included.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Comparer compares the objects of one Application.
type Comparer struct {
	Client   *kube.Client
	App      *application.Application
	Tracking application.Tracking
	Ignorer  Ignorer
	// Redefined are the kinds whose definition changes before their objects are synced.
	Redefined map[schema.GroupKind]bool
}

// Difference is an object as it is and as it would be, each without what does not count.
type Difference struct {
	// Before is nil for an object that does not exist.
	Before, After *kube.Object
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

// Forecast is what a sync would do to one object.
type Forecast struct {
	// Difference is all of it, and Reason the part that calls for a sync. The rest comes along with any sync.
	Difference
	Reason Difference
	// Replacement, if set, says why the object is replaced, and not changed in place.
	Replacement string
	// Refusal is the API server's answer to a dry run that it did not accept.
	Refusal error
}

// Compare asks the API server what a sync of rendered over live, which may be nil, would give.
func (c Comparer) Compare(ctx context.Context, rendered, live *kube.Object) (f Forecast, err error) {
	if live == nil {
		added := Difference{After: Bare(canonical(rendered))}
		return Forecast{Difference: added, Reason: added}, nil
	}
	rendered = c.App.Track(sendable(rendered), c.Tracking)
	meant := withoutNullData(rendered, live)
	var predicted *kube.Object
	if predicted, f.Refusal, err = c.apply(ctx, meant, live); err != nil {
		return f, err
	}
	f.Reason = c.withoutIgnored(ctx, live, predicted)
	// A comparison takes a null for an empty value, and a sync takes it as the order to delete.
	if !reflect.DeepEqual(meant, rendered) {
		if predicted, _, err = c.apply(ctx, rendered, live); err != nil {
			return f, err
		}
	}
	if c.App.Replaces(rendered, live) {
		whole, err := c.Client.TryReplace(ctx, rendered)
		if err != nil && !kube.Refused(err) {
			return f, err
		}
		if err == nil {
			predicted = whole
		}
		// What others or the cluster itself have added goes too, but is no reason to sync: they would add it again.
		if whole := c.withoutIgnored(ctx, live, predicted); whole.WithoutOthers(live).touchesOwn(live) {
			f.Reason = whole
		}
	}
	f.Difference = c.written(ctx, rendered, live, predicted)
	f.Replacement = Replacement(c.App, rendered, live, f.Differs())
	return f, nil
}

func (c Comparer) withoutIgnored(ctx context.Context, live, predicted *kube.Object) Difference {
	return Difference{Before: Bare(c.Ignorer.strip(ctx, live, live)), After: Bare(c.Ignorer.strip(ctx, predicted, live))}
}

// written returns what a sync writes. Only an option keeps it from writing the fields that a comparison ignores.
func (c Comparer) written(ctx context.Context, rendered, live, predicted *kube.Object) Difference {
	if c.App.Option(nil, "RespectIgnoreDifferences") != "true" {
		return Difference{Before: Bare(live), After: Bare(predicted)}
	}
	d := c.withoutIgnored(ctx, live, predicted)
	// A rule for a Secret's data does not reach what the chart gives as stringData.
	for name := range stringData(c.Ignorer.strip(ctx, rendered, live)) {
		for shown, whole := range map[*kube.Object]*kube.Object{d.Before: live, d.After: predicted} {
			if value, found, _ := unstructured.NestedString(whole.Object, "data", name); found {
				_ = unstructured.SetNestedField(shown.Object, value, "data", name) // A Secret's data is a map.
			}
		}
	}
	return d
}

// Replacement says why a sync replaces an object, and is empty if it does not.
func Replacement(app *application.Application, rendered, live *kube.Object, differs bool) string {
	isBinding := kube.KeyOf(live).Group == "rbac.authorization.k8s.io" && live.Object["roleRef"] != nil
	switch {
	case app.AlwaysRecreates(rendered, live):
		return "Force=true with Replace=true deletes it in each sync"
	case !differs:
		return ""
	case app.Replaces(rendered, live):
		return "Replace=true overwrites all of it"
	case application.Forces(rendered, live):
		return "Force=true deletes it if the change is refused"
	case isBinding && !app.AppliesOnServer(rendered) && !reflect.DeepEqual(Overlay(rendered, live).Object["roleRef"], live.Object["roleRef"]):
		return "a binding cannot be given another role"
	}
	return ""
}

// Hook returns how a hook differs from its last run, which may be nil. No dry run applies, as it is made anew.
func Hook(rendered, live *kube.Object) Difference {
	if live == nil {
		return Difference{After: Bare(canonical(rendered))}
	}
	return Difference{Before: Bare(live), After: Bare(Overlay(canonical(rendered), live))}
}

// LeftKeys returns the keys that have left a Secret's stringData, and that stay in the Secret all the same.
func (f Forecast) LeftKeys(rendered, live *kube.Object) (keys []string) {
	if live == nil || lastApplied(live) == nil {
		return nil
	}
	wanted, _ := canonical(rendered).Object["data"].(map[string]any)
	after, _ := f.After.Object["data"].(map[string]any)
	for name := range stringData(lastApplied(live)) {
		if wanted[name] == nil && after[name] != nil {
			keys = append(keys, name)
		}
	}
	slices.Sort(keys)
	return keys
}

func stringData(object *kube.Object) map[string]any {
	plain, _ := object.Object["stringData"].(map[string]any)
	return plain
}

// sendable returns a rendered object without what the cluster fills in at once.
func sendable(rendered *kube.Object) *kube.Object {
	object := rendered.DeepCopy()
	delete(object.Object, "status")
	// Kubernetes fills the rules of an aggregated role.
	if rules, _ := object.Object["rules"].([]any); object.GetKind() == "ClusterRole" && len(rules) == 0 && object.Object["aggregationRule"] != nil {
		delete(object.Object, "rules")
	}
	return object
}

// withoutNullData takes a Secret's or ConfigMap's null for an empty value, or for none if live, which may be nil, lacks the key.
func withoutNullData(rendered, live *kube.Object) *kube.Object {
	object := rendered.DeepCopy()
	if kind := kube.KeyOf(object).GroupKind(); kind != kube.Secret && kind != kube.ConfigMap {
		return object
	}
	for _, field := range []string{"data", "stringData"} {
		values, isMap := object.Object[field].(map[string]any)
		if !isMap {
			delete(object.Object, field)
		}
		for name, value := range values {
			if value != nil {
				continue
			}
			values[name] = ""
			if live != nil && !hasData(live, name) {
				delete(values, name)
			}
		}
	}
	return object
}

func hasData(object *kube.Object, name string) bool {
	data, _ := object.Object["data"].(map[string]any)
	return data[name] != nil
}

// canonical spells a rendered object as the cluster stores it.
func canonical(rendered *kube.Object) *kube.Object {
	object := withoutNullData(sendable(rendered), nil)
	if kube.KeyOf(object).GroupKind() != kube.Secret {
		return object
	}
	for name, value := range stringData(object) {
		text, _ := value.(string)
		_ = unstructured.SetNestedField(object.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", name) // By now that is a map or nothing.
	}
	delete(object.Object, "stringData")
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
