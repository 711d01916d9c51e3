package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/terrace-iac/terrace/plugins/internal/kubeconfig"
	"github.com/terrace-iac/terrace/sdk"
)

// These stand in for k8s.io/api, which is large.
type (
	secret struct {
		Data map[string][]byte `json:"data"`
	}
	configMap struct {
		Data       map[string]string `json:"data"`
		BinaryData map[string][]byte `json:"binaryData"`
	}
)

type reader struct {
	client *dynamic.DynamicClient
	way    *rest.Config
	server string
}

func (r reader) IdentifyCluster(ctx context.Context) (sdk.ClusterIdentity, error) {
	identity, err := kubeconfig.Identify(ctx, r.way, r.client)
	if err != nil {
		return identity, r.explain(err, "get", "namespaces", metav1.NamespaceSystem)
	}
	return identity, nil
}

func (r reader) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	found, err := get[secret](ctx, r, "secrets", namespace, name)
	return found.Data, err
}

func (r reader) ConfigMap(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	found, err := get[configMap](ctx, r, "configmaps", namespace, name)
	data := map[string][]byte{}
	maps.Copy(data, found.BinaryData)
	for key, value := range found.Data {
		data[key] = []byte(value)
	}
	return data, err
}

func (r reader) Secrets(ctx context.Context, namespace, label, value string) (secrets []sdk.StoredSecret, err error) {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{label: value})
	if err != nil {
		return nil, err
	}
	at, err := r.at("secrets", namespace)
	if err != nil {
		return nil, err
	}
	list, err := at.List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, r.explain(err, "list", "secrets", namespace)
	}
	for _, item := range list.Items {
		var found secret
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &found); err != nil {
			return nil, err
		}
		secrets = append(secrets, sdk.StoredSecret{Name: item.GetName(), Data: found.Data})
	}
	slices.SortFunc(secrets, func(a, b sdk.StoredSecret) int { return cmp.Compare(a.Name, b.Name) })
	return secrets, nil
}

func get[T any](ctx context.Context, r reader, resource, namespace, name string) (found T, err error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return found, fmt.Errorf("%q cannot name an object in a cluster; use small letters, digits, hyphens and dots", name)
	}
	at, err := r.at(resource, namespace)
	if err != nil {
		return found, err
	}
	object, err := at.Get(ctx, name, metav1.GetOptions{})
	// A server that is no cluster answers 404 too, but not in the cluster's words.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return found, fmt.Errorf("%s/%s in the cluster at %s: %w", namespace, name, r.server, sdk.ErrNotFound)
	} else if err != nil {
		return found, r.explain(err, "get", resource, namespace)
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &found)
	return found, err
}

// at refuses the empty namespace, which would mean all of them.
func (r reader) at(resource, namespace string) (dynamic.ResourceInterface, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, fmt.Errorf("%q cannot name a namespace; use small letters, digits and hyphens", namespace)
	}
	return r.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace(namespace), nil
}

func (r reader) explain(err error, verb, resource, namespace string) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w: the cluster at %s does not accept the credentials; log in again, or admit this identity to it", sdk.ErrDenied, r.server)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: %w; bind this identity to a role that may %s %s in %s", sdk.ErrDenied, err, verb, resource, namespace)
	case apierrors.IsTooManyRequests(err), apierrors.IsServiceUnavailable(err), apierrors.IsServerTimeout(err), utilnet.IsProbableEOF(err):
		return fmt.Errorf("the cluster at %s: %w; %w", r.server, err, sdk.ErrTryAgain)
	}
	return fmt.Errorf("reach the cluster at %s: %w; check that this is its address, and that this machine has a route to it", r.server, err)
}
