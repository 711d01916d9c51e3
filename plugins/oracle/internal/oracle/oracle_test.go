package oracle

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/oracletest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

const devBucket = "dev-" + oracletest.Region

// tenancy is a test cloud, with its administrator's credentials in the process's variables.
type tenancy struct {
	*oracletest.Cloud
	t *testing.T
}

func newTenancy(t *testing.T) tenancy {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OCI_") || strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	cloud := tenancy{oracletest.Start(t), t}
	for _, pair := range cloud.AdminEnv() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return cloud
}

func (c tenancy) config(prefix string, given settings) sdk.BackendConfig {
	given.Compartment, given.Endpoint = cmp.Or(given.Compartment, oracletest.Compartment), cmp.Or(given.Endpoint, c.Endpoint)
	encoded, err := json.Marshal(given)
	expect.OK(c.t, err)
	return sdk.BackendConfig{Prefix: prefix, Settings: encoded}
}

func (c tenancy) openWith(prefix string, given settings) *environment {
	c.t.Helper()
	opened, err := backend{}.Open(c.t.Context(), c.config(prefix, given))
	expect.OK(c.t, err)
	return opened.(*environment)
}

func (c tenancy) open(prefix string) *environment { return c.openWith(prefix, settings{}) }

// prepared returns dev, with all that jobs need.
func (c tenancy) prepared() *environment {
	c.t.Helper()
	e := c.open("dev")
	expect.OK(c.t, e.Prepare(c.t.Context(), sdk.Setup{}))
	expect.OK(c.t, e.PrepareJobs(c.t.Context(), sdk.Setup{}))
	return e
}

func (c tenancy) all(kind string) []string {
	return slices.DeleteFunc(c.Inventory(), func(item string) bool { return !strings.HasPrefix(item, kind+" ") })
}

func (c tenancy) mutations() int {
	return len(slices.DeleteFunc(c.Calls(), func(call oracletest.Call) bool { return !call.Mutates }))
}

// recording collects operations as "VERB KIND NAME".
func recording(into *[]string, dryRun bool) sdk.Setup {
	return sdk.Setup{DryRun: dryRun, Report: func(done sdk.Operation) { *into = append(*into, string(done.Verb)+" "+done.Kind+" "+done.Name) }}
}

// refused wants an error that says a phrase, and is of a kind unless that is nil.
func refused(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want %v saying %q", err, kind, phrase)
	}
}

func TestConformance(t *testing.T) {
	testkit.Slow(t)
	plugintest.Backend(t, Plugin, newTenancy(t).config("dev", settings{}))
}

func TestBadSettingsAreRefused(t *testing.T) {
	cloud := newTenancy(t)
	for phrase, given := range map[string]settings{
		"oci_compartment_id": {Compartment: "ocid1.compartment.oc1..a where x"}, "oci_region": {Region: "evil.example.com"},
		"oci_auth": {Auth: "password"}, "oci_endpoint": {Endpoint: "https://user:word@host"}, "oracle_kube_endpoint": {KubeEndpoint: "near"},
		"did not contain profile: other": {Profile: "other"},
	} {
		_, err := backend{}.Open(t.Context(), cloud.config("dev", given))
		refused(t, err, nil, phrase)
	}
	expect.Equal(t, "calls", cloud.Calls(), nil)
}

func TestIdentity(t *testing.T) {
	cloud := newTenancy(t)
	e := cloud.openWith("dev", settings{Region: "ARN"})
	identity, err := e.Identity(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "what is withheld", len(identity.Withheld), 1)
	identity.Withheld = nil
	expect.Equal(t, "the identity", identity, sdk.Identity{
		Account: oracletest.Compartment, Region: oracletest.Region, Principal: oracletest.Admin, Bucket: "oci://" + devBucket + "@testspace", BucketMissing: true,
		Facts: map[string]string{"organizationId": oracletest.Tenancy, "providerDomain": "oraclecloud.com"},
	})
	expect.OK(t, e.SetParameter(t.Context(), "first", "makes the vault"))
	identity, err = e.Identity(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "the vault is a fact", strings.HasPrefix(identity.Facts["vaultId"], "ocid1.vault."), true)

	cloud.AddBucket(oracletest.BucketSettings{Name: devBucket, Compartment: "ocid1.compartment.oc1..other"})
	_, err = e.Identity(t.Context())
	refused(t, err, nil, "belongs to the compartment ocid1.compartment.oc1..other")
}

func TestThrottlingAndOutagesAreRepeatedWhereThatIsSafe(t *testing.T) {
	cloud := newTenancy(t)
	cloud.AddBucket(oracletest.BucketSettings{Name: devBucket, Compartment: oracletest.Compartment})
	e, route := cloud.open("dev"), "PUT /n/testspace/b/{bucket}/o/{key...}"
	put := func(when sdk.Condition) error {
		_, err := e.Put(t.Context(), "key", strings.NewReader("whole"), when)
		return err
	}
	cloud.Fail(route, 1, 503, "ServiceUnavailable")
	refused(t, put(sdk.Condition{Absent: true}), nil, "ServiceUnavailable")
	cloud.Fail(route, 1, 429, "TooManyRequests")
	expect.OK(t, put(sdk.Condition{Absent: true}))
	cloud.Fail(route, 1, 503, "ServiceUnavailable")
	expect.OK(t, put(sdk.Condition{}))
	expect.Equal(t, "the bucket", cloud.Objects(devBucket), map[string]string{"key": "whole"})
	cloud.Fail(route, 1, 503, "ServiceUnavailable")
	_, err := e.Put(t.Context(), "key", strings.NewReader(""), sdk.Condition{})
	expect.OK(t, err)
	expect.Equal(t, "the bucket", cloud.Objects(devBucket), map[string]string{"key": ""})
}

func TestABucketThatIsDeniedDoesNotReadAsEmpty(t *testing.T) {
	cloud, ctx := newTenancy(t), t.Context()
	cloud.AddBucket(oracletest.BucketSettings{Name: devBucket, Compartment: oracletest.Compartment})
	e := cloud.open("dev")
	_, err := e.Identity(ctx)
	expect.OK(t, err)
	cloud.Fail("GET /n/testspace/b/{bucket}/o/{key...}", 1, 404, "BucketNotFound")
	_, err = e.read(ctx, "dev-net/terraform.tfstate")
	refused(t, err, sdk.ErrDenied, "BucketNotFound")
	cloud.Fail("GET /n/testspace/b/{bucket}/o", 1, 404, "BucketNotFound")
	_, err = e.List(ctx, "", "")
	refused(t, err, sdk.ErrDenied, "BucketNotFound")
}

func TestClusterAccess(t *testing.T) {
	cloud := newTenancy(t)
	deleted, id := cloud.AddCluster("main", "DELETED"), cloud.AddCluster("main", "ACTIVE")
	for name, given := range map[string]settings{"main": {}, id: {KubeEndpoint: "PUBLIC_ENDPOINT"}} {
		access, err := cloud.openWith("dev", given).Cluster(t.Context(), name)
		expect.OK(t, err)
		signer, address, err := cloud.ReviewToken(access.Token)
		expect.OK(t, err)
		expect.Equal(t, "the access", []string{access.Server, string(access.CACertificates), signer, address}, []string{
			"https://main." + strings.ToLower(cmp.Or(given.KubeEndpoint, "PRIVATE_ENDPOINT")) + ":6443", oracletest.ClusterCA,
			oracletest.Admin, "containerengine.eu-stockholm-1.oraclecloud.com/cluster_request/" + id,
		})
	}
	for _, name := range []string{"other", deleted} {
		_, err := cloud.open("dev").Cluster(t.Context(), name)
		refused(t, err, sdk.ErrNotFound, name)
	}
	cloud.AddCluster("main", "UPDATING")
	_, err := cloud.open("dev").Cluster(t.Context(), "main")
	refused(t, err, nil, "2 OKE clusters are named main")
}
