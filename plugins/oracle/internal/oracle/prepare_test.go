package oracle

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/oracletest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

var wholeEnvironment = []string{
	"buckets " + devBucket, "customerSecretKeys entigo-infralib-dev-state", "dynamicGroups dev-terrace-jobs", "groups dev-infralib-agent",
	"internetGateways dev-igw", "keys dev-infralib", "policies dev-infralib-agent", "policies dev-infralib-kms", "policies dev-terrace-jobs",
	"secrets oracle-aws-secret-access-key", "secrets oracle-customer-secret-key", "subnets dev-subnet", "userGroupMemberships ",
	"users dev-infralib-agent", "vaults dev-infralib", "vcns dev-vcn",
}

func wantWorkingStateKey(t *testing.T, e *environment) {
	t.Helper()
	access, err := e.State(t.Context(), "dev-net")
	expect.OK(t, err)
	expect.OK(t, e.tryStateKey(t.Context(), &stateKey{access.Env["AWS_ACCESS_KEY_ID"], access.SecretEnv["AWS_SECRET_ACCESS_KEY"]}))
}

func TestHostsThatRaceMakeEverythingOnce(t *testing.T) {
	cloud := newTenancy(t)
	hosts, failures := []*environment{cloud.open("dev"), cloud.open("dev"), cloud.open("dev")}, make([]error, 3)
	var race sync.WaitGroup
	for i, e := range hosts {
		race.Go(func() {
			failures[i] = errors.Join(e.Prepare(t.Context(), sdk.Setup{}), e.PrepareJobs(t.Context(), sdk.Setup{}))
		})
	}
	race.Wait()
	expect.OK(t, errors.Join(failures...))
	expect.Equal(t, "the tenancy", cloud.Inventory(), wholeEnvironment)
	expect.Equal(t, "the bucket", cloud.Objects(devBucket), nil)
	wantWorkingStateKey(t, hosts[0])
}

func TestARepeatFinishesWhatAFailureLeft(t *testing.T) {
	testkit.Slow(t) // It sits through real pauses.
	cloud := newTenancy(t)
	routes := []string{"POST /keys", "POST /policies", "PUT /n/testspace/b/{bucket}/l", "POST /userGroupMemberships", "POST /secrets", "POST /secrets", "POST /secrets", "PUT /routeTables/{id}"}
	cloud.Fail("POST /n/testspace/b", 1, http.StatusNotFound, "NotAuthorizedOrFoundKmsKey")
	for _, route := range routes {
		cloud.Fail(route, 1, http.StatusBadRequest, "Planned")
		e := cloud.open("dev")
		err := e.Prepare(t.Context(), sdk.Setup{})
		if err == nil {
			err = e.PrepareJobs(t.Context(), sdk.Setup{})
		}
		refused(t, err, nil, "Planned")
	}
	e := cloud.prepared()
	expect.Equal(t, "the tenancy", cloud.Inventory(), wholeEnvironment)
	wantWorkingStateKey(t, e)

	// A revoked key is replaced, and the claim of a host that died is no obstacle.
	cloud.RevokeSecretKeys()
	_, err := e.Put(t.Context(), stateKeyClaim, strings.NewReader("dead"), sdk.Condition{})
	expect.OK(t, err)
	cloud.Age(time.Hour)
	wantWorkingStateKey(t, cloud.prepared())

	other := cloud.openWith("dev", settings{Compartment: "ocid1.compartment.oc1..other"})
	refused(t, other.PrepareJobs(t.Context(), sdk.Setup{}), errTaken, "dev-terrace-jobs")
}

func TestAnExistingBucketKeepsItsRules(t *testing.T) {
	cloud := newTenancy(t)
	const rule = `{"action":"ARCHIVE","isEnabled":false,"name":"mine","objectNameFilter":{"inclusionPatterns":["*.zip"]},"timeAmount":2,"timeUnit":"YEARS"}`
	cloud.AddBucket(oracletest.BucketSettings{Name: devBucket, Compartment: oracletest.Compartment, Access: "ObjectRead", Rules: `{"items":[` + rule + `]}`})
	expect.OK(t, cloud.open("dev").Prepare(t.Context(), sdk.Setup{}))
	got := cloud.Bucket(devBucket)
	expect.Equal(t, "the settings", []string{got.Access, got.Versioning, got.Key[:9]}, []string{"NoPublicAccess", "Enabled", "ocid1.key"})
	for _, part := range []string{rule, `{"inclusionPrefixes":["terrace/jobs/","terrace/oracle/logs/"]},"target":"previous-object-versions","timeAmount":1,"timeUnit":"DAYS"`} {
		if !strings.Contains(got.Rules, part) {
			t.Errorf("the rules lack %s:\n%s", part, got.Rules)
		}
	}
}

func TestAKeyOnItsWayToDeletionIsNotReplaced(t *testing.T) {
	cloud := newTenancy(t)
	e := cloud.open("dev")
	ring, err := e.ensureKeyring(t.Context(), sdk.Setup{})
	expect.OK(t, err)
	cloud.Pass(ring.key, "SCHEDULING_DELETION", pendingDeletion)
	before := cloud.mutations()
	refused(t, e.Prepare(t.Context(), sdk.Setup{}), nil, "cancel its deletion")
	expect.Equal(t, "changes", cloud.mutations(), before)
}

func TestParameters(t *testing.T) {
	cloud, ctx := newTenancy(t), t.Context()
	refused(t, cloud.open("").SetParameter(ctx, "a", "b"), nil, "--prefix")
	e := cloud.open("dev")
	expect.OK(t, e.SetParameter(ctx, "/team/db pass", "first"))
	expect.OK(t, e.SetSecret(ctx, "entigo-infralib-source-519f1076-password", "hidden"))
	names, err := e.ParameterNames(ctx)
	expect.OK(t, err)
	expect.Equal(t, "the names", names, []string{"team-db-pass"})

	before := cloud.mutations()
	expect.OK(t, e.SetParameter(ctx, "/team/db pass", "first"))
	refused(t, e.SetParameter(ctx, "a", ""), nil, "1 to 19200 bytes")
	refused(t, e.SetParameter(ctx, "/", "b"), nil, "1 to 255 characters")
	refused(t, e.DeleteParameter(ctx, stateKeySecret), nil, "terrace's own")
	expect.Equal(t, "writes", cloud.mutations(), before)

	cloud.AgeSecret("team-db-pass", 30)
	expect.OK(t, e.SetParameter(ctx, "/team/db pass", strings.Repeat("x", largestSecret)))
	cloud.Fail("GET /secretbundles/{id}", 1, http.StatusNotFound, "NotAuthorizedOrNotFound")
	_, err = e.Parameter(ctx, "team-db-pass")
	refused(t, err, sdk.ErrDenied, "no policy allows")

	expect.OK(t, cloud.open("qa").SetParameter(ctx, "a", "b"))
	_, err = cloud.open("").Parameter(ctx, "a")
	refused(t, err, nil, "give --prefix with one of dev, qa")
}
