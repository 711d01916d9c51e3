package kubetest

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/csaupgrade"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// objectWriter does what the kubectl inside Argo CD does with one object.
type objectWriter struct {
	cluster *Cluster
	at      dynamic.ResourceInterface
	// live may be nil.
	wanted, live *Object
}

// write applies an object in the way that the operation's options and its own ask for.
func (a *ArgoCD) write(ctx context.Context, object *Object, options []string) (err error) {
	w := objectWriter{cluster: a.cluster, wanted: object}
	if w.at, err = a.cluster.at(refOf(object), object.GroupVersionKind().Version); err != nil {
		return err
	}
	if w.live, err = a.cluster.get(ctx, refOf(object)); err != nil {
		return err
	}
	annotated := func(option string) bool {
		return hasOption(object, option) || w.live != nil && hasOption(w.live, option)
	}
	serverSide := slices.Contains(options, "ServerSideApply=true") || hasOption(object, "ServerSideApply=true")
	switch {
	case slices.Contains(options, "Replace=true") || annotated("Replace=true"):
		err = w.replace(ctx, annotated("Force=true"))
	case serverSide && !hasOption(object, "ServerSideApply=false"):
		err = w.applyOnServer(ctx)
	default:
		err = w.applyOnClient(ctx, annotated("Force=true"))
	}
	if err != nil || !isDefinition(object) {
		return err
	}
	return a.cluster.awaitDefinition(ctx, object)
}

// recreate also serves an object that does not exist.
func (w objectWriter) recreate(ctx context.Context, object *Object) error {
	if w.live != nil {
		if err := w.cluster.delete(ctx, refOf(object)); err != nil {
			return err
		}
	}
	_, err := w.at.Create(ctx, object, metav1.CreateOptions{FieldManager: controllerName})
	return err
}

func (w objectWriter) replace(ctx context.Context, force bool) error {
	if w.live == nil || force && !isDefinition(w.wanted) && w.wanted.GetKind() != "Namespace" {
		return w.recreate(ctx, w.wanted)
	}
	object := w.wanted.DeepCopy()
	object.SetResourceVersion(w.live.GetResourceVersion())
	_, err := w.at.Update(ctx, object, metav1.UpdateOptions{FieldManager: controllerName})
	return err
}

// applyOnServer first takes over the fields of client-side applies, so that those which are no longer rendered go.
func (w objectWriter) applyOnServer(ctx context.Context) error {
	if w.live != nil && w.live.GetAnnotations()[lastApplied] != "" {
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(w.live, sets.New(controllerName), controllerName)
		if err == nil && patch != nil {
			_, err = w.at.Patch(ctx, w.live.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
		}
		if err != nil {
			return err
		}
	}
	return w.cluster.apply(ctx, w.wanted, controllerName)
}

func (w objectWriter) applyOnClient(ctx context.Context, force bool) error {
	record, _ := json.Marshal(w.wanted) // What was decoded from JSON always encodes.
	object := annotated(w.wanted, lastApplied, string(record))
	// A binding cannot be given another role, so Argo CD makes it anew.
	if w.live == nil || !reflect.DeepEqual(object.Object["roleRef"], w.live.Object["roleRef"]) {
		return w.recreate(ctx, object)
	}
	kind, patch, err := clientPatch(object, w.live)
	if err != nil {
		return err
	}
	_, err = w.at.Patch(ctx, object.GetName(), kind, patch, metav1.PatchOptions{FieldManager: controllerName})
	if force && apierrors.IsInvalid(err) {
		return w.recreate(ctx, object)
	}
	return err
}

func clientPatch(object, live *Object) (types.PatchType, []byte, error) {
	original := []byte(live.GetAnnotations()[lastApplied])
	// What was decoded from JSON always encodes.
	wanted, _ := json.Marshal(object)
	current, _ := json.Marshal(live)
	builtIn, err := scheme.Scheme.New(object.GroupVersionKind())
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

func isDefinition(object *Object) bool { return object.GetKind() == "CustomResourceDefinition" }

func definedKind(definition *Object) (kind Ref) {
	kind.Group, _, _ = unstructured.NestedString(definition.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(definition.Object, "spec", "names", "kind")
	return kind
}

// awaitDefinition waits until a kind is served.
func (c *Cluster) awaitDefinition(ctx context.Context, definition *Object) error {
	return c.Until(func() bool {
		_, err := c.mapping(definedKind(definition))
		return err == nil || ctx.Err() != nil
	})
}

func annotated(object *Object, name, value string) *Object {
	object = object.DeepCopy()
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[name] = value
	object.SetAnnotations(annotations)
	return object
}
