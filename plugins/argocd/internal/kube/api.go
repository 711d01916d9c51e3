package kube

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// API is what a cluster serves. It is never changed once made.
type API struct {
	// Version is that of Kubernetes.
	Version   string
	resources map[schema.GroupVersionKind]resource
	preferred map[schema.GroupKind]string
}

type resource struct {
	plural     string
	namespaced bool
}

// Discover learns which kinds the cluster has now.
func (c *Client) Discover(ctx context.Context) error {
	version, err := c.discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	// An aggregated API that is down, such as metrics, must not block its own repair.
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	api := &API{Version: version.GitVersion, resources: map[schema.GroupVersionKind]resource{}, preferred: map[schema.GroupKind]string{}}
	favoured := map[string]bool{}
	for _, group := range groups {
		favoured[group.PreferredVersion.GroupVersion] = true
	}
	for _, list := range lists {
		for _, served := range list.APIResources {
			if strings.Contains(served.Name, "/") {
				continue
			}
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, served.Kind)
			api.resources[kind] = resource{served.Name, served.Namespaced}
			if favoured[list.GroupVersion] || !api.Has(kind.GroupKind()) {
				api.preferred[kind.GroupKind()] = kind.Version
			}
		}
	}
	c.api.Store(api)
	return nil
}

// Has says whether any version of a kind is served.
func (a *API) Has(kind schema.GroupKind) bool { return a.preferred[kind] != "" }

// Namespaced is true for a kind that is not known, as Argo CD has it.
func (a *API) Namespaced(kind schema.GroupKind) bool {
	return !a.Has(kind) || a.resources[kind.WithVersion(a.preferred[kind])].namespaced
}

// Versions lists the API as Helm's Capabilities do: apps/v1, and apps/v1/Deployment.
func (a *API) Versions() []string {
	var versions []string
	for kind := range a.resources {
		versions = append(versions, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

type definition struct {
	Spec struct {
		Group, Scope string
		Names        struct{ Kind, Plural string }
		Versions     []struct {
			Name   string
			Served bool
		}
	}
}

// DefinedKind returns the kind that a CustomResourceDefinition defines.
func DefinedKind(object *Object) schema.GroupKind {
	defined, _ := View[definition](object) // A malformed one defines nothing.
	return schema.GroupKind{Group: defined.Spec.Group, Kind: defined.Spec.Names.Kind}
}

// With returns the API as it will be once the definitions among objects exist.
func (a *API) With(objects []*Object) *API {
	grown := &API{Version: a.Version, resources: map[schema.GroupVersionKind]resource{}, preferred: map[schema.GroupKind]string{}}
	maps.Copy(grown.resources, a.resources)
	maps.Copy(grown.preferred, a.preferred)
	for _, object := range objects {
		if KeyOf(object).GroupKind() != Definition {
			continue
		}
		defined, _ := View[definition](object) // A malformed one defines nothing.
		kind := schema.GroupKind{Group: defined.Spec.Group, Kind: defined.Spec.Names.Kind}
		for _, version := range defined.Spec.Versions {
			if version.Served {
				grown.resources[kind.WithVersion(version.Name)] = resource{defined.Spec.Names.Plural, defined.Spec.Scope == "Namespaced"}
				grown.preferred[kind] = version.Name
			}
		}
	}
	return grown
}
