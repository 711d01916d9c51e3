// Package oci sets the SDK's clients up: who calls, at which address, what is
// repeated, and how a refusal reads.
package oci

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/containerengine"
	"github.com/oracle/oci-go-sdk/v65/containerinstances"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/devops"
	"github.com/oracle/oci-go-sdk/v65/identity"
	"github.com/oracle/oci-go-sdk/v65/keymanagement"
	"github.com/oracle/oci-go-sdk/v65/objectstorage"
	"github.com/oracle/oci-go-sdk/v65/secrets"
	"github.com/oracle/oci-go-sdk/v65/vault"

	"github.com/terrace-iac/terrace/sdk"
)

// Clients call the services of one region as one principal.
type Clients struct {
	Objects    objectstorage.ObjectStorageClient
	Identity   identity.IdentityClient
	Network    core.VirtualNetworkClient
	Vaults     keymanagement.KmsVaultClient
	Secrets    vault.VaultsClient
	Bundles    secrets.SecretsClient
	Containers containerinstances.ContainerInstanceClient
	Clusters   containerengine.ContainerEngineClient
	DevOps     devops.DevopsClient

	// ObjectsURL and ContainersURL are what a path of that service is added to, for jobs that have only curl.
	ObjectsURL, ContainersURL string

	caller   regional
	template string
}

// regional is credentials for a region that they need not name.
type regional struct {
	common.ConfigurationProvider
	region string
}

func (r regional) Region() (string, error) { return r.region, nil }

// AuthType keeps a profile's authentication_type from replacing the credentials that were chosen.
func (regional) AuthType() (common.AuthConfig, error) {
	return common.AuthConfig{AuthType: common.UnknownAuthenticationType}, nil
}

// NewClients takes a URL with {service} and {region} that replaces Oracle's own, or "".
func NewClients(credentials Credentials, region, template string) (*Clients, error) {
	c := &Clients{caller: regional{credentials.provider, region}, template: strings.TrimSuffix(template, "/")}
	var errs [9]error
	c.Objects, errs[0] = objectstorage.NewObjectStorageClientWithConfigurationProvider(c.caller)
	c.Identity, errs[1] = identity.NewIdentityClientWithConfigurationProvider(c.caller)
	c.Network, errs[2] = core.NewVirtualNetworkClientWithConfigurationProvider(c.caller)
	c.Vaults, errs[3] = keymanagement.NewKmsVaultClientWithConfigurationProvider(c.caller)
	c.Secrets, errs[4] = vault.NewVaultsClientWithConfigurationProvider(c.caller)
	c.Bundles, errs[5] = secrets.NewSecretsClientWithConfigurationProvider(c.caller)
	c.Containers, errs[6] = containerinstances.NewContainerInstanceClientWithConfigurationProvider(c.caller)
	c.Clusters, errs[7] = containerengine.NewContainerEngineClientWithConfigurationProvider(c.caller)
	c.DevOps, errs[8] = devops.NewDevopsClientWithConfigurationProvider(c.caller)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	c.ObjectsURL = c.address(&c.Objects.BaseClient, region)
	c.ContainersURL = c.address(&c.Containers.BaseClient, region) + "/" + c.Containers.BasePath
	for _, client := range []*common.BaseClient{
		&c.Objects.BaseClient, &c.Identity.BaseClient, &c.Network.BaseClient, &c.Vaults.BaseClient, &c.Secrets.BaseClient,
		&c.Bundles.BaseClient, &c.Containers.BaseClient, &c.Clusters.BaseClient, &c.DevOps.BaseClient,
	} {
		if err := direct(client, c.address(client, region)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// IdentityIn returns the client for another region.
func (c *Clients) IdentityIn(region string) (identity.IdentityClient, error) {
	client := c.Identity
	client.SetRegion(region)
	err := direct(&client.BaseClient, c.address(&client.BaseClient, region))
	return client, err
}

// Keys returns the client for a vault's management endpoint.
func (c *Clients) Keys(endpoint string) (keymanagement.KmsManagementClient, error) {
	client, err := keymanagement.NewKmsManagementClientWithConfigurationProvider(c.caller, endpoint)
	if err == nil {
		err = direct(&client.BaseClient, endpoint)
	}
	return client, err
}

// S3URL is Object Storage's S3-compatible API for a namespace, which the SDK does not cover.
func (c *Clients) S3URL(namespace string) string {
	region := c.caller.region
	return c.address(&common.BaseClient{Host: namespace + ".compat.objectstorage." + region + "." + Domain(region)}, region)
}

// Sign adds the authorization header to a request that has a date.
func (c *Clients) Sign(request *http.Request) error { return c.Clusters.Signer.Sign(request) }

// address is the one that the SDK chose, unless the template replaces it.
func (c *Clients) address(client *common.BaseClient, region string) string {
	chosen := *client
	common.UpdateEndpointTemplateForOptions(&chosen)
	common.SetMissingTemplateParams(&chosen)
	host := strings.TrimPrefix(chosen.Host, "https://")
	if c.template == "" {
		return "https://" + host
	}
	service, _, _ := strings.Cut(host, "."+region+".")
	return strings.NewReplacer("{service}", service, "{region}", region).Replace(c.template)
}

// direct points a client at an address, which unlike the SDK's may have a path.
func direct(client *common.BaseClient, address string) error {
	at, err := url.Parse(address)
	if err != nil {
		return err
	}
	client.Host = at.Scheme + "://" + at.Host
	client.Interceptor = func(request *http.Request) error {
		sdk.Heartbeat(request.Context())
		request.URL.Path, request.URL.RawPath = at.Path+request.URL.Path, at.EscapedPath()+request.URL.EscapedPath()
		if request.ContentLength == 0 {
			request.Body = http.NoBody // Any other would go in chunks, which Object Storage refuses.
		}
		return nil
	}
	// The SDK's circuit breaker would replace the refusals that callers tell apart.
	client.Configuration.RetryPolicy, client.Configuration.CircuitBreaker = repeating(false), nil
	if plain, ok := client.HTTPClient.(*http.Client); ok {
		// A large object takes longer than the SDK's minute, and the host watches for calls that hang.
		plain.Timeout = 0
		client.HTTPClient = dispatcher{plain}
	}
	return nil
}

// Region turns a short code such as FRA into the region's name.
func Region(name string) string { return string(common.StringToRegion(name)) }

// Domain is that of the region's realm.
func Domain(region string) string { return common.Region(region).SecondLevelDomain() }
