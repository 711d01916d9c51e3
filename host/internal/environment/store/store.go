// Package store reads Secrets and ConfigMaps, from a cluster or from the backend's parameters.
package store

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/sdk"
)

// Config says where the objects are. The zero value means the backend's parameters.
type Config struct {
	Kubernetes bool `json:"kubernetes,omitempty"`
	// Context is one of the user's kubeconfig, and empty for the current one.
	Context string `json:"context,omitempty"`
	// Cluster names one that the backend reaches. It replaces the kubeconfig.
	Cluster string `json:"cluster,omitempty"`
	// ArgoCDNamespace is empty for argocd.
	ArgoCDNamespace string `json:"argocd_namespace,omitempty"`
}

// Plugin names the plugin that the store needs, or is empty for the backend.
func (c Config) Plugin() string {
	if c.Kubernetes {
		return "kubernetes"
	}
	return ""
}

// Ref names a Secret or a ConfigMap.
type Ref struct {
	ConfigMap bool `json:"config_map,omitempty"`
	// Namespace may be empty, which in a cluster means default.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String is for messages, as in "Secret team-a/git".
func (r Ref) String() string {
	kind := "Secret "
	if r.ConfigMap {
		kind = "ConfigMap "
	}
	if r.Namespace == "" {
		return kind + r.Name
	}
	return kind + r.Namespace + "/" + r.Name
}

// Store remembers what it has read. It is safe for concurrent use.
type Store struct {
	config  Config
	backend sdk.Environment
	plugins *plugin.Host
	secrets *mask.Masker

	objects memo.Map[Ref, map[string][]byte]
	// logins holds Argo CD's Secrets by their type.
	logins memo.Map[string, []sdk.StoredSecret]
	// identity has one entry.
	identity memo.Map[struct{}, placement.ClusterIdentity]

	mu     sync.Mutex
	reader sdk.StoreReader
	// renew is zero while the reader's credentials last.
	renew time.Time
}

// New starts nothing.
func New(config Config, backend sdk.Environment, plugins *plugin.Host, secrets *mask.Masker) *Store {
	return &Store{config: config, backend: backend, plugins: plugins, secrets: secrets}
}

// Read returns an object's values by key, and masks those of a Secret. The
// error is sdk.ErrNotFound only if the object is missing.
func (s *Store) Read(ctx context.Context, ref Ref) (map[string][]byte, error) {
	data, err := s.objects.Get(ref, func() (map[string][]byte, error) {
		read := s.fromBackend
		if s.config.Kubernetes {
			read = s.fromCluster
		}
		data, err := read(ctx, ref)
		if !ref.ConfigMap {
			s.hide(data)
		}
		return data, err
	})
	return maps.Clone(data), err
}

func (s *Store) hide(data map[string][]byte) {
	for _, value := range data {
		s.secrets.Add(string(value))
	}
}
