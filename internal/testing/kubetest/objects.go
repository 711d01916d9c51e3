package kubetest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// ownManager is the name under which a test changes fields.
const ownManager = "kubetest"

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// Ref names an object.
type Ref struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// NewRef takes a kind such as "Secret" or "Deployment.apps".
func NewRef(kind, namespace, name string) Ref {
	parsed := schema.ParseGroupKind(kind)
	return Ref{parsed.Group, parsed.Kind, namespace, name}
}

func refOf(object *Object) Ref {
	return Ref{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

func (c *Cluster) mapping(ref Ref, versions ...string) (*meta.RESTMapping, error) {
	kind := schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
	mapping, err := c.mapper.RESTMapping(kind, versions...)
	if err != nil {
		c.mapper.Reset()
		return c.mapper.RESTMapping(kind, versions...)
	}
	return mapping, nil
}

func (c *Cluster) at(ref Ref, versions ...string) (dynamic.ResourceInterface, error) {
	mapping, err := c.mapping(ref, versions...)
	if err != nil {
		return nil, err
	}
	if mapping.Scope == meta.RESTScopeRoot {
		return c.dynamic.Resource(mapping.Resource), nil
	}
	return c.dynamic.Resource(mapping.Resource).Namespace(ref.Namespace), nil
}

func (c *Cluster) get(ctx context.Context, ref Ref) (object *Object, err error) {
	at, err := c.at(ref)
	if err == nil {
		object, err = at.Get(ctx, ref.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return object, err
}

func (c *Cluster) list(ctx context.Context, kind, namespace, selector string) ([]Object, error) {
	at, err := c.at(NewRef(kind, namespace, ""))
	if err != nil {
		return nil, err
	}
	list, err := at.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c *Cluster) apply(ctx context.Context, object *Object, manager string) error {
	at, err := c.at(refOf(object), object.GroupVersionKind().Version)
	if err == nil {
		_, err = at.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: manager, Force: true})
	}
	return err
}

func (c *Cluster) patch(ctx context.Context, ref Ref, patch []byte, subresources ...string) error {
	at, err := c.at(ref)
	if err == nil {
		_, err = at.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: ownManager}, subresources...)
	}
	return err
}

func (c *Cluster) delete(ctx context.Context, ref Ref) error {
	at, err := c.at(ref)
	if err == nil {
		err = at.Delete(ctx, ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Get returns an object, or nil if there is none.
func (c *Cluster) Get(t testing.TB, ref Ref) *Object {
	t.Helper()
	object, err := c.get(t.Context(), ref)
	check(t, err)
	return object
}

// Text returns a string field of an object, and is empty if either does not exist.
func (c *Cluster) Text(t testing.TB, ref Ref, path ...string) string {
	t.Helper()
	text, _, _ := unstructured.NestedString(cmp.Or(c.Get(t, ref), &Object{}).Object, path...)
	return text
}

// Apply writes the objects of a YAML text. It waits for a kind whose definition is new.
func (c *Cluster) Apply(t testing.TB, text string) {
	t.Helper()
	objects, err := decode(text)
	check(t, err)
	for _, object := range objects {
		c.Await(t, func() bool {
			err = c.apply(t.Context(), object, ownManager)
			return !meta.IsNoMatchError(err)
		})
		check(t, err)
	}
}

// Patch sends a JSON merge patch.
func (c *Cluster) Patch(t testing.TB, ref Ref, patch string) {
	t.Helper()
	check(t, c.patch(t.Context(), ref, []byte(patch)))
}

// Await waits for a condition.
func (c *Cluster) Await(t testing.TB, condition func() bool) {
	t.Helper()
	check(t, c.Until(condition))
}

func decode(text string) ([]*Object, error) {
	var objects []*Object
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(raw.Raw) > 0 {
			object := &Object{}
			if err := object.UnmarshalJSON(raw.Raw); err != nil {
				return nil, err
			}
			if list, err := object.ToList(); err == nil && object.IsList() {
				for _, item := range list.Items {
					objects = append(objects, &item)
				}
			} else {
				objects = append(objects, object)
			}
		}
	}
}
