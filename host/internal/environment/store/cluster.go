package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/sdk"
)

func (s *Store) fromCluster(ctx context.Context, ref Ref) (map[string][]byte, error) {
	ref.Namespace = cmp.Or(ref.Namespace, "default")
	reader, err := s.cluster(ctx)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	read, kind := reader.Secret, "secret generic"
	if ref.ConfigMap {
		read, kind = reader.ConfigMap, "configmap"
	}
	data, err := read(ctx, ref.Namespace, ref.Name)
	if errors.Is(err, sdk.ErrNotFound) {
		return nil, fmt.Errorf("%s is %w in %s; create it: kubectl create %s %s --namespace %s --from-file KEY=FILE",
			ref, sdk.ErrNotFound, s.config.place(), kind, ref.Name, ref.Namespace)
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return data, nil
}

// Cluster says which cluster the store reads. It is zero for the backend's parameters, and for a plugin that cannot tell.
func (s *Store) Cluster(ctx context.Context) (placement.ClusterIdentity, error) {
	if !s.config.Kubernetes {
		return placement.ClusterIdentity{}, nil
	}
	return s.identity.Get(struct{}{}, func() (none placement.ClusterIdentity, err error) {
		reader, err := s.cluster(ctx)
		if err != nil {
			return none, err
		}
		identifier, able := reader.(sdk.ClusterIdentifier)
		if !able {
			return none, nil
		}
		identity, err := identifier.IdentifyCluster(ctx)
		if errors.Is(err, sdk.ErrUnsupported) {
			return none, nil
		}
		if err != nil {
			return none, fmt.Errorf("identify %s: %w", s.config.place(), err)
		}
		return placement.ClusterIdentity(identity), nil
	})
}

func (c Config) place() string {
	switch {
	case c.Cluster != "":
		return "the cluster " + c.Cluster
	case c.Context != "":
		return "the cluster of the context " + c.Context
	}
	return "the current cluster"
}

// cluster opens the store on first use, and again halfway through a token's life.
func (s *Store) cluster(ctx context.Context) (sdk.StoreReader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != nil && (s.renew.IsZero() || time.Now().Before(s.renew)) {
		return s.reader, nil
	}
	reader, expires, err := s.open(ctx)
	if errors.Is(err, sdk.ErrNotFound) {
		// A missing cluster or plugin must not pass for a missing object, which may be optional.
		return nil, errors.New(err.Error())
	} else if err != nil {
		return nil, err
	}
	s.reader, s.renew = reader, expires
	if !expires.IsZero() {
		s.renew = expires.Add(-time.Until(expires) / 2)
	}
	return reader, nil
}

func (s *Store) open(ctx context.Context) (reader sdk.StoreReader, expires time.Time, err error) {
	config := sdk.StoreConfig{Context: s.config.Context}
	if s.config.Cluster != "" {
		if config.Access, err = s.access(ctx); err != nil {
			return nil, expires, err
		}
	}
	store, err := s.plugins.Store(ctx, s.config.Plugin())
	if err != nil {
		return nil, expires, err
	}
	reader, err = store.Open(ctx, config)
	return reader, config.Access.Expires, err
}

func (s *Store) access(ctx context.Context) (access sdk.ClusterAccess, err error) {
	err = sdk.ErrUnsupported
	if clusters, able := s.backend.(sdk.Clusters); able {
		access, err = clusters.Cluster(ctx, s.config.Cluster)
	}
	switch {
	case errors.Is(err, sdk.ErrUnsupported):
		return access, fmt.Errorf("%w: this backend reaches no clusters; name a context of your kubeconfig in place of the cluster %s", sdk.ErrUnsupported, s.config.Cluster)
	case err != nil:
		return access, fmt.Errorf("reach cluster %s: %w", s.config.Cluster, err)
	case access.Server == "": // The plugin would turn to the kubeconfig.
		return access, fmt.Errorf("the cluster %s has no address yet", s.config.Cluster)
	}
	s.secrets.Add(access.Token)
	return access, nil
}
