package kubeconfig

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/terrace-iac/terrace/sdk"
)

// Identify asks a cluster which one it is. A cluster makes its namespace
// kube-system when it first starts, and lets nobody delete it.
func Identify(ctx context.Context, config *rest.Config, client dynamic.Interface) (sdk.ClusterIdentity, error) {
	loaded := rest.CopyConfig(config)
	if err := rest.LoadTLSFiles(loaded); err != nil {
		return sdk.ClusterIdentity{}, err
	}
	endpoint := sha256.Sum256(slices.Concat([]byte(config.Host+"\n"), loaded.CAData))
	identity := sdk.ClusterIdentity{Endpoint: fmt.Sprintf("%.16x", endpoint), Server: config.Host}
	namespaces := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})
	system, err := namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return identity, nil
	}
	if err != nil {
		return sdk.ClusterIdentity{}, err
	}
	identity.ID = string(system.GetUID())
	return identity, nil
}
