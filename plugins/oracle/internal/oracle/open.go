package oracle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/oracle/oci-go-sdk/v65/objectstorage"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

// environment is one prefix in one compartment and region.
type environment struct {
	names
	given     settings
	caller    oci.Credentials
	api       *oci.Clients
	namespace string

	// home is the tenancy's home region, once it is known.
	home atomic.Pointer[string]
	// vaultID is set once the vault was seen in use.
	vaultID atomic.Pointer[string]
	// bucketSeen is set once the bucket was found, and bucketRemoved once this process deleted it.
	bucketSeen, bucketRemoved atomic.Bool
	// launched holds a [launch] by job, until the list shows its instance.
	launched sync.Map
	homeless homeless
}

var _ interface {
	sdk.Environment
	sdk.Jobs
	sdk.Agent
	sdk.ServiceAccounts
	sdk.Remover
	sdk.Clusters
} = (*environment)(nil)

func (backend) Open(ctx context.Context, config sdk.BackendConfig) (sdk.Environment, error) {
	var given settings
	if err := config.Settings.Decode(&given); err != nil {
		return nil, err
	}
	if err := given.check(); err != nil {
		return nil, err
	}
	if !isPrefix(config.Prefix) {
		return nil, fmt.Errorf("the prefix %q cannot name Oracle Cloud resources; use letters, digits, - and _", config.Prefix)
	}
	caller, err := oci.SignIn(given.Auth, given.Profile)
	if err != nil {
		return nil, err
	}
	region := cmp.Or(given.Region, caller.Region)
	if region == "" {
		return nil, errors.New("no Oracle Cloud region is set: give --oci-region, set OCI_REGION, or put a region in the profile")
	}
	e := &environment{
		names: names{prefix: config.Prefix, compartment: given.Compartment, region: oci.Region(region)},
		given: given, caller: caller,
	}
	if e.api, err = oci.NewClients(caller, e.region, given.Endpoint); err != nil {
		return nil, err
	}
	// This call needs no policy, so it tries the credentials alone.
	namespace, err := oci.Call(ctx, e.api.Objects.GetNamespace, objectstorage.GetNamespaceRequest{RequestMetadata: oci.FirstCall()})
	if err != nil {
		return nil, err
	}
	e.namespace = optional.Value(namespace.Value)
	return e, nil
}

func (e *environment) Identity(ctx context.Context) (sdk.Identity, error) {
	identity := sdk.Identity{
		Account: e.compartment, Region: e.region, Principal: e.caller.Principal,
		Facts: map[string]string{"organizationId": e.caller.Tenancy, "providerDomain": oci.Domain(e.region)},
	}
	if e.prefix == "" {
		return identity, nil
	}
	// A bucket that no policy shows looks missing. A list of vaults is refused instead.
	vault, err := e.vaultInUse(ctx)
	if err != nil {
		return identity, err
	}
	if vault != "" {
		identity.Facts["vaultId"] = vault
	} else {
		identity.Withheld = map[string]string{"vaultId": "the vault " + e.vault() + " does not exist yet; `terrace run` or `terrace bootstrap` creates it"}
	}
	bucket, err := e.findBucket(ctx)
	identity.Bucket, identity.BucketMissing = "oci://"+e.bucket()+"@"+e.namespace, bucket == nil
	return identity, err
}
