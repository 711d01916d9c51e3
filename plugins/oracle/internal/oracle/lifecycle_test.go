package oracle

import (
	"net/http"
	"slices"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/oracletest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

func TestDeleteNeverStrandsTheBucketAndCanBeUndone(t *testing.T) {
	testkit.Slow(t) // It sits through real pauses.
	cloud, ctx := newTenancy(t), t.Context()
	e, everything := cloud.prepared(), sdk.Removal{Bucket: true, ServiceAccount: true}
	end := cloud.StartBuildRun("dev-infralib", "dev-net-apply")
	before := cloud.mutations()
	refused(t, e.Remove(ctx, everything, sdk.Setup{}), sdk.ErrConflict, "dev-net-apply")
	job := e.shellJob(t, "true")
	refused(t, e.SetAgent(ctx, sdk.AgentSpec{Run: job, Update: job, TakeOver: true}, sdk.Setup{}), sdk.ErrConflict, "IN_PROGRESS")
	end()
	var foreseen, done []string
	expect.OK(t, e.Remove(ctx, everything, recording(&foreseen, true)))
	expect.Equal(t, "changes but for the job's program", cloud.mutations(), before+1)

	cloud.Fail("DELETE /n/testspace/b/{bucket}", 1, http.StatusNotFound, "BucketNotFound")
	refused(t, e.Remove(ctx, everything, recording(&done, false)), nil, "BucketNotFound")
	cloud.Fail("GET /n/testspace/b/{bucket}", 1, http.StatusNotFound, "BucketNotFound")
	cloud.Fail("GET /n/testspace/b", 1, http.StatusNotFound, "NamespaceNotFound")
	refused(t, e.Remove(ctx, everything, recording(&done, false)), nil, "NamespaceNotFound")
	wantWorkingStateKey(t, e)
	expect.OK(t, e.Remove(ctx, everything, recording(&done, false)))
	expect.Equal(t, "what was done", slices.Compact(slices.Sorted(slices.Values(done))), slices.Sorted(slices.Values(foreseen)))
	theirs := []string{"buildRuns dev-net-apply", "projects dev-infralib"}
	expect.Equal(t, "what is left", cloud.Inventory(), theirs)
	expect.OK(t, cloud.open("dev").Remove(ctx, everything, sdk.Setup{}))

	wantWorkingStateKey(t, cloud.prepared())
	expect.Equal(t, "the new environment", cloud.Inventory(), slices.Sorted(slices.Values(append(theirs, wholeEnvironment...))))
}

func TestWhatTheInfralibAgentMadeElsewhereIsLeftAlone(t *testing.T) {
	cloud, ctx := newTenancy(t), t.Context()
	expect.OK(t, cloud.open("dev").Prepare(ctx, sdk.Setup{}))
	cloud.Untag(environmentTag)
	before := cloud.mutations()
	elsewhere := cloud.open("dev")
	elsewhere.region = oracletest.HomeRegion
	refused(t, elsewhere.Prepare(ctx, sdk.Setup{}), errTaken, "dev-infralib-kms")
	iam, err := elsewhere.iam(ctx)
	expect.OK(t, err)
	var done []string
	expect.OK(t, iam.dropAccount(ctx, elsewhere.stateAccount(), recording(&done, false)))
	expect.Equal(t, "a removal there", done, []string{"keep user dev-infralib-agent", "keep policy dev-infralib-agent", "keep group dev-infralib-agent"})
	expect.Equal(t, "changes", cloud.mutations(), before)

	// In its own place it is removed, even by a repeat that finds no bucket.
	cloud.Fail("DELETE /users/{id}", 1, http.StatusBadRequest, "Planned")
	refused(t, cloud.open("dev").Remove(ctx, sdk.Removal{Bucket: true}, sdk.Setup{}), nil, "Planned")
	expect.OK(t, cloud.open("dev").Remove(ctx, sdk.Removal{Bucket: true}, sdk.Setup{}))
	expect.Equal(t, "what is left", cloud.Inventory(), nil)
}

func TestAVaultWithAKeyOfAnotherCompartmentIsKept(t *testing.T) {
	cloud, ctx := newTenancy(t), t.Context()
	e := cloud.open("dev")
	ring, err := e.ensureKeyring(ctx, sdk.Setup{})
	expect.OK(t, err)
	cloud.AddKey(ring.vault, "ocid1.compartment.oc1..other", "disks")
	expect.OK(t, e.Remove(ctx, sdk.Removal{Bucket: true}, sdk.Setup{}))
	expect.Equal(t, "what is left", cloud.Inventory(), []string{"keys dev-infralib", "keys disks", "vaults dev-infralib"})
}

func TestTheKeyOutlivesACustomParameter(t *testing.T) {
	cloud, ctx := newTenancy(t), t.Context()
	e := cloud.prepared()
	expect.OK(t, e.SetParameter(ctx, "token", "value"))
	expect.OK(t, e.Remove(ctx, sdk.Removal{Bucket: true}, sdk.Setup{}))
	expect.Equal(t, "what is left", cloud.Inventory(), []string{"keys dev-infralib", "secrets token", "vaults dev-infralib"})
}

func TestServiceAccount(t *testing.T) {
	cloud, ctx := newTenancy(t), t.Context()
	admin := cloud.open("dev")
	set := func(spec sdk.ServiceAccountSpec) sdk.Credentials {
		made, err := admin.SetServiceAccount(ctx, spec, sdk.Setup{})
		expect.OK(t, err)
		return made
	}
	signIn := func(given settings) error {
		opened, err := backend{}.Open(ctx, cloud.config("dev", given))
		if err == nil {
			_, err = opened.Identity(ctx)
		}
		return err
	}
	use := func(made sdk.Credentials) error {
		for name, value := range made.Env {
			t.Setenv(name, value)
		}
		t.Setenv(oci.KeyVariable, made.SecretEnv[oci.KeyVariable])
		return signIn(settings{Region: made.Env["OCI_REGION"]})
	}
	first := set(sdk.ServiceAccountSpec{})
	expect.Equal(t, "a second call", set(sdk.ServiceAccountSpec{}), sdk.Credentials{})
	expect.OK(t, use(first))
	refused(t, cloud.openWith("dev", settings{Region: oracletest.Region}).Prepare(ctx, sdk.Setup{}), sdk.ErrDenied, "administrator of the tenancy")
	expect.OK(t, use(set(sdk.ServiceAccountSpec{Rotate: true})))
	refused(t, use(first), sdk.ErrDenied, "does not accept the credentials")

	machine := settings{Auth: oci.InstancePrincipal}
	_, err := admin.SetServiceAccount(ctx, sdk.ServiceAccountSpec{Trust: "any-user"}, sdk.Setup{})
	refused(t, err, nil, "OCID of a group")
	set(sdk.ServiceAccountSpec{Trust: "ocid1.group.oc1..people"})
	set(sdk.ServiceAccountSpec{Trust: oracletest.MachineGroup, RemoveUser: true})
	refused(t, signIn(machine), sdk.ErrDenied, "no policy allows")
	expect.Equal(t, "users while the trust is another", cloud.all("users"), []string{"users dev-sa"})
	set(sdk.ServiceAccountSpec{Trust: oracletest.MachineGroup, RemoveUser: true, Rotate: true})
	expect.OK(t, signIn(machine))
	expect.Equal(t, "the principal", cloud.Calls()[len(cloud.Calls())-1].Principal, oracletest.Machine)
	expect.Equal(t, "what is left", cloud.Inventory(), []string{"policies dev-terrace-trust"})
}
