package sdk

import "context"

// Store reads the Secrets and ConfigMaps of a cluster. It never writes.
type Store interface {
	// Open finds the way into the cluster. It reaches no network.
	Open(ctx context.Context, config StoreConfig) (StoreReader, error)
}

// StoreConfig says which cluster to read.
type StoreConfig struct {
	// Context is one of the user's kubeconfig. Empty means the current one, or
	// without a kubeconfig the cluster that the plugin runs in.
	Context string
	// Access replaces the kubeconfig if it has a Server. Its Expires and
	// Registries are not passed on: the host opens the store anew with each token.
	Access ClusterAccess
}

// StoreReader is one cluster. Its calls return [ErrDenied] for credentials that
// are wrong or too weak, and no error quotes a value.
type StoreReader interface {
	// Secret returns the values by key. [ErrNotFound] means that the cluster
	// lacks the object, and never that the cluster was not found.
	Secret(ctx context.Context, namespace, name string) (map[string][]byte, error)
	// ConfigMap is like Secret, and returns text and binary values alike.
	ConfigMap(ctx context.Context, namespace, name string) (map[string][]byte, error)
	// Secrets returns those of a namespace that have the label with that value, sorted by name.
	Secrets(ctx context.Context, namespace, label, value string) ([]StoredSecret, error)
}

// ClusterIdentifier is a [StoreReader] that can say which cluster it reads.
// The host then keeps each unit to the cluster that it was applied with.
type ClusterIdentifier interface {
	IdentifyCluster(ctx context.Context) (ClusterIdentity, error)
}

// StoredSecret is a Secret in a listing.
type StoredSecret struct {
	Name string
	Data map[string][]byte
}
