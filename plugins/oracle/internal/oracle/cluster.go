package oracle

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/containerengine"
	"go.yaml.in/yaml/v4"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	privateEndpoint = "PRIVATE_ENDPOINT"
	tokenLife       = 4 * time.Minute
)

type kubeconfig struct {
	Clusters []struct {
		Cluster struct {
			Server      string `yaml:"server"`
			Authorities string `yaml:"certificate-authority-data"`
		} `yaml:"cluster"`
	} `yaml:"clusters"`
}

func (e *environment) Cluster(ctx context.Context, name string) (access sdk.ClusterAccess, err error) {
	id, err := e.clusterID(ctx, name)
	if err != nil {
		return access, err
	}
	if access, err = e.clusterAddress(ctx, id); err != nil {
		return access, err
	}
	now := time.Now()
	access.Expires = now.Add(tokenLife)
	access.Token, err = e.clusterToken(ctx, id, now)
	return access, err
}

// clusters takes "" for those of any name.
func (e *environment) clusters(name string) collection {
	return collection{page: func(ctx context.Context, page *string) ([]resource, *string, error) {
		listed, err := oci.Call(ctx, e.api.Clusters.ListClusters, containerengine.ListClustersRequest{CompartmentId: &e.compartment, Name: optional.Text(name), Page: page})
		return each(listed.Items, func(c containerengine.ClusterSummary) resource {
			return summary(c.Id, c.Name, c.LifecycleState, c.FreeformTags, nil)
		}), listed.OpcNextPage, err
	}}
}

// clusterID refuses to choose, since clusters can share a name.
func (e *environment) clusterID(ctx context.Context, name string) (string, error) {
	if strings.HasPrefix(name, "ocid1.cluster.") {
		return name, nil
	}
	all, err := e.clusters(name).list(ctx)
	all = slices.DeleteFunc(all, func(cluster resource) bool { return cluster.Name != name || cluster.isBeingDeleted() })
	switch {
	case err != nil:
		return "", err
	case len(all) == 0:
		return "", fmt.Errorf("the OKE cluster %s in the compartment %s: %w", name, e.compartment, sdk.ErrNotFound)
	case len(all) > 1:
		return "", fmt.Errorf("%d OKE clusters are named %s; give an OCID as kubernetes_cluster_name", len(all), name)
	}
	return all[0].ID, nil
}

func (e *environment) clusterAddress(ctx context.Context, id string) (access sdk.ClusterAccess, err error) {
	response, err := oci.Call(ctx, e.api.Clusters.CreateKubeconfig, containerengine.CreateKubeconfigRequest{
		ClusterId: new(oci.Escape(id)),
		CreateClusterKubeconfigContentDetails: containerengine.CreateClusterKubeconfigContentDetails{
			TokenVersion: new("2.0.0"), Endpoint: containerengine.CreateClusterKubeconfigContentDetailsEndpointEnum(cmp.Or(e.given.KubeEndpoint, privateEndpoint)),
		},
	})
	if err != nil {
		return access, e.clusterError(ctx, id, err)
	}
	defer response.Content.Close()
	var config kubeconfig
	if yaml.NewDecoder(response.Content).Decode(&config) != nil || len(config.Clusters) == 0 {
		return access, fmt.Errorf("the kubeconfig of %s names no cluster", id)
	}
	access.Server = config.Clusters[0].Cluster.Server
	access.CACertificates, err = base64.StdEncoding.DecodeString(config.Clusters[0].Cluster.Authorities)
	return access, err
}

// clusterError tells a missing cluster from a denial, which must not pass for one that is gone.
func (e *environment) clusterError(ctx context.Context, id string, err error) error {
	if !oci.Missing(err) {
		return err
	}
	all, listErr := e.clusters("").list(ctx)
	if listErr != nil || slices.ContainsFunc(all, func(cluster resource) bool { return cluster.ID == id }) {
		return err
	}
	return fmt.Errorf("the OKE cluster %s, as far as the policies show: %w", id, sdk.ErrNotFound)
}

// clusterToken is a signed request, which the cluster passes on to learn who signed it.
func (e *environment) clusterToken(ctx context.Context, id string, now time.Time) (string, error) {
	address := "https://containerengine." + e.region + "." + oci.Domain(e.region) + "/cluster_request/" + oci.Escape(id)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	date := now.UTC().Format(http.TimeFormat)
	request.Header.Set("Date", date)
	if err := e.api.Sign(request); err != nil {
		return "", err
	}
	query := url.Values{"authorization": {request.Header.Get("Authorization")}, "date": {date}}
	return base64.URLEncoding.EncodeToString([]byte(address + "?" + query.Encode())), nil
}
