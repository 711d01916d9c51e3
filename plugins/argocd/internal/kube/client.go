package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/terrace-iac/terrace/plugins/internal/kubeconfig"
	"github.com/terrace-iac/terrace/sdk"
)

// manager is terrace's name in managedFields.
const manager = "terrace"

// Client is a connection to one cluster.
type Client struct {
	Server    string
	dynamic   *dynamic.DynamicClient
	discovery *discovery.DiscoveryClient
	api       atomic.Pointer[API]
}

// Mode says whether a write is stored.
type Mode []string

// The modes.
var (
	Store  Mode
	DryRun = Mode{metav1.DryRunAll}
)

// Identify says which cluster this is. access is what the client was connected with.
func (c *Client) Identify(ctx context.Context, access Access) (sdk.ClusterIdentity, error) {
	config, err := kubeconfig.Load(access.Kubeconfig, access.Context, "name")
	if err != nil {
		return sdk.ClusterIdentity{}, err
	}
	identity, err := kubeconfig.Identify(ctx, config, c.dynamic)
	if err != nil {
		return identity, fmt.Errorf("identify the cluster at %s: %w", c.Server, err)
	}
	return identity, nil
}

// API returns what the last Discover found.
func (c *Client) API() *API { return c.api.Load() }

// at uses the preferred version in place of one that is not served.
func (c *Client) at(key Key, version string) (dynamic.ResourceInterface, error) {
	api, kind := c.API(), key.GroupKind()
	if _, served := api.resources[kind.WithVersion(version)]; !served {
		version = api.preferred[kind]
	}
	found, served := api.resources[kind.WithVersion(version)]
	if !served {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "kind"}, kind.String())
	}
	all := c.dynamic.Resource(schema.GroupVersionResource{Group: kind.Group, Version: version, Resource: found.plural})
	if !found.namespaced {
		return all, nil
	}
	return all.Namespace(key.Namespace), nil
}

// Get returns nil if the object, or its kind, does not exist.
func (c *Client) Get(ctx context.Context, key Key) (*Object, error) { return c.GetAs(ctx, key, "") }

// GetAs is Get in a version, if that is served.
func (c *Client) GetAs(ctx context.Context, key Key, version string) (object *Object, err error) {
	at, err := c.at(key, version)
	if err == nil {
		object, err = at.Get(ctx, key.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, failure("read", key, err)
}

// Live is Get for the counterpart of an object, in the same version if that is served.
func (c *Client) Live(ctx context.Context, object *Object) (*Object, error) {
	return c.GetAs(ctx, KeyOf(object), object.GroupVersionKind().Version)
}

// List returns the objects that match a label selector, in all namespaces if none is given.
func (c *Client) List(ctx context.Context, kind schema.GroupKind, namespace, selector string) ([]Object, error) {
	if !c.API().Has(kind) {
		return nil, nil
	}
	at, err := c.at(NewKey(kind, namespace, ""), "")
	if err != nil {
		return nil, err
	}
	list, err := at.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind, err)
	}
	return list.Items, nil
}

// Put creates an object, or replaces it on condition of its resourceVersion.
// It refuses fields that the cluster would drop.
func (c *Client) Put(ctx context.Context, object *Object, mode Mode) error {
	at, err := c.at(KeyOf(object), object.GroupVersionKind().Version)
	switch {
	case err != nil:
	case object.GetResourceVersion() == "":
		_, err = at.Create(ctx, object, metav1.CreateOptions{DryRun: mode, FieldManager: manager, FieldValidation: metav1.FieldValidationStrict})
	default:
		_, err = at.Update(ctx, object, metav1.UpdateOptions{DryRun: mode, FieldManager: manager, FieldValidation: metav1.FieldValidationStrict})
	}
	return failure("write", KeyOf(object), err)
}

// TryReplace returns what would be stored if an object were written whole.
func (c *Client) TryReplace(ctx context.Context, object *Object) (replaced *Object, err error) {
	at, err := c.at(KeyOf(object), object.GroupVersionKind().Version)
	if err == nil {
		// A controller's write since the object was read must not pass for a refusal.
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
			current, err := at.Get(ctx, object.GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			whole := object.DeepCopy()
			whole.SetResourceVersion(current.GetResourceVersion())
			whole.SetUID(current.GetUID())
			replaced, err = at.Update(ctx, whole, metav1.UpdateOptions{DryRun: DryRun, FieldManager: manager})
			return err
		})
	}
	return replaced, failure("write", KeyOf(object), err)
}

// Apply is a forced server-side apply under a manager's name.
func (c *Client) Apply(ctx context.Context, object *Object, as string, mode Mode) (*Object, error) {
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return c.patch(ctx, object, types.ApplyPatchType, encoded, metav1.PatchOptions{DryRun: mode, FieldManager: as, Force: new(true)})
}

// Patch sends a patch for an object, and returns the result.
func (c *Client) Patch(ctx context.Context, object *Object, kind types.PatchType, patch []byte, mode Mode) (*Object, error) {
	return c.patch(ctx, object, kind, patch, metav1.PatchOptions{DryRun: mode, FieldManager: manager})
}

func (c *Client) patch(ctx context.Context, object *Object, kind types.PatchType, patch []byte, options metav1.PatchOptions) (patched *Object, err error) {
	at, err := c.at(KeyOf(object), object.GroupVersionKind().Version)
	if err == nil {
		patched, err = at.Patch(ctx, object.GetName(), kind, patch, options)
	}
	return patched, failure("write", KeyOf(object), err)
}

// Delete starts an object's deletion. One that is gone is no error.
func (c *Client) Delete(ctx context.Context, key Key) error {
	at, err := c.at(key, "")
	if err == nil {
		err = at.Delete(ctx, key.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return failure("delete", key, err)
}

func failure(verb string, key Key, err error) error {
	if err == nil {
		return nil
	}
	// A refusal may quote the value that it refuses.
	if code := statusCode(err); key.GroupKind() == Secret && verb == "write" && code != 0 && !apierrors.IsForbidden(err) {
		err = &apierrors.StatusError{ErrStatus: metav1.Status{
			Code: code, Reason: apierrors.ReasonForError(err), Message: fmt.Sprintf("status %d %s", code, apierrors.ReasonForError(err)),
		}}
	}
	return fmt.Errorf("%s %s: %w", verb, key, err)
}
