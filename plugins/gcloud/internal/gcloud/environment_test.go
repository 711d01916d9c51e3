package gcloud

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/container/v1"
	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gcloudtest"
	"github.com/terrace-iac/terrace/sdk"
)

const keySetting = "google_application_credentials_json"

func TestBadSettingsAndNamesAreRefusedBeforeAnyChange(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ prefix, key, value, want string }{
		{"dev", "project_id", "My Project", "not a project id"},
		{"dev", "location", "", "--location"},
		{"dev", "location", "europe-north1-a", "not a region"},
		{"dev", "zone", "", "--zone"},
		{"dev", keySetting, "hunter22", "not a JSON object"},
		{"dev", keySetting, `{"type": "external_account", "x": "hunter22"}`, "not service_account"},
		{"dev", keySetting, `{"type": "service_account", "token_uri": "http://127.0.0.1:1/hunter22"}`, "token_uri"},
		{"dev", keySetting, strings.Replace(f.given[keySetting], `"key1"`, `"hunter22"`, 1), "invalid_grant"},
		{"googol", "zone", "a", "cannot name a bucket"},
		{strings.Repeat("p", 38), "zone", "a", "shorten the prefix by 2"},
	} {
		_, err := f.open(c.prefix, map[string]string{c.key: c.value})
		wantError(t, err, nil, c.want)
		if strings.Contains(fmt.Sprint(err), "hunter22") {
			t.Errorf("the error shows the key: %v", err)
		}
	}
	wantError(t, got(f.open("1st", nil))(t).Prepare(t.Context(), sdk.Setup{}), nil, "start with a letter")
	long := got(f.open("production", map[string]string{"location": "australia-southeast1"}))(t)
	wantError(t, errorOf(long.SetServiceAccount(t.Context(), sdk.ServiceAccountSpec{}, sdk.Setup{})), nil, "30 characters")
	expect.Equal(t, "changes", f.mutations(), 0)
	expect.Equal(t, "an id that is cut at a hyphen", names{"production", "p", "northamerica-northeast1"}.identityID(), "production-agent-northamerica")
}

func TestIdentityHasTheFactsAndKnowsAStrangersBucket(t *testing.T) {
	f := newFixture(t)
	if fresh := got(f.Identity(t.Context()))(t); !fresh.BucketMissing || !strings.Contains(fresh.Withheld["organizationId"], "disabled") {
		t.Errorf("the identity in an empty project is %+v", fresh)
	}
	expect.OK(t, f.Prepare(t.Context(), sdk.Setup{}))
	expect.Equal(t, "the identity", got(f.Identity(t.Context()))(t), sdk.Identity{
		Account: gcloudtest.Project, Region: gcloudtest.Location, Principal: gcloudtest.Admin, Bucket: "gs://dev-test-project-europe-north1",
		Facts: map[string]string{"organizationId": gcloudtest.Organization, "providerDomain": "googleapis.com"},
	})
	f.cloud.With(func(s *gcloudtest.State) { s.Buckets[f.bucket()].ProjectNumber++ })
	wantError(t, errorOf(f.Identity(t.Context())), sdk.ErrDenied, "another project")
}

func TestPrepareKeepsLifecycleRules(t *testing.T) {
	f := newFixture(t)
	own := deleteWhen(storage.BucketLifecycleRuleCondition{MatchesSuffix: []string{".tfstate"}, ForceSendFields: []string{"DaysSinceNoncurrentTime"}})
	f.cloud.AddBucket(&storage.Bucket{Name: f.bucket(), Lifecycle: &storage.BucketLifecycle{Rule: []*storage.BucketLifecycleRule{own}}})
	prepare := func(setup sdk.Setup) error { return f.Prepare(t.Context(), setup) }
	f.cloud.Fail("storage.buckets.update", http.StatusForbidden)
	expect.Equal(t, "without the right", f.report(prepare), []string{"update project test-project", "keep bucket " + f.bucket()})
	f.cloud.Fail("storage.buckets.update", http.StatusPreconditionFailed)
	expect.Equal(t, "with it", f.report(prepare), []string{"update bucket " + f.bucket()})
	expect.Equal(t, "a repeat", f.report(prepare), nil)
	f.cloud.With(func(s *gcloudtest.State) {
		expect.Equal(t, "the rules", s.Buckets[f.bucket()].Lifecycle.Rule, append([]*storage.BucketLifecycleRule{own}, missingRules(&storage.Bucket{})...))
	})
}

func TestANewProjectDoesNotMoveIntoAStrangersBucket(t *testing.T) {
	f := newFixture(t)
	f.cloud.AddBucket(&storage.Bucket{Name: f.bucket()})
	f.cloud.With(func(s *gcloudtest.State) { s.Buckets[f.bucket()].ProjectNumber++ })
	wantError(t, f.Prepare(t.Context(), sdk.Setup{}), sdk.ErrDenied, "another project")
}

func TestADestroyedVersionIsAMissingSecretButABrokenParameter(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.cloud.Enable("secretmanager")
	f.cloud.AddSecret("login", "old", "")
	wantError(t, errorOf(f.Secret(ctx, "login")), sdk.ErrNotFound, "login")
	wantError(t, errorOf(f.Parameter(ctx, "login")), nil, "DESTROYED")
	expect.OK(t, f.SetSecret(ctx, "login", "new"))
	expect.Equal(t, "the secret", got(f.Secret(ctx, "login"))(t), "new")
}

func TestWritesOfOneObjectKeepToTheLimit(t *testing.T) {
	f := prepared(t)
	before := f.mutations()
	var writers errgroup.Group
	for range 3 {
		writers.Go(func() error {
			return errorOf(f.Put(t.Context(), "state.yaml", strings.NewReader("x"), sdk.Condition{}))
		})
	}
	expect.OK(t, writers.Wait())
	expect.Equal(t, "requests, with none refused", f.mutations()-before, 3)
	// Another process knows nothing of those, and has to back off.
	got(got(f.open("dev", nil))(t).Put(t.Context(), "state.yaml", strings.NewReader("y"), sdk.Condition{}))(t)
	expect.Equal(t, "the object", f.cloud.Objects(f.bucket())["state.yaml"], "y")
}

func TestAConditionalWriteWhoseReplyIsLostHasWon(t *testing.T) {
	f := prepared(t)
	f.cloud.LoseReply("storage.objects.create")
	written := got(f.Put(t.Context(), "lease", strings.NewReader("mine"), sdk.Condition{Absent: true}))(t)
	f.cloud.Fail("storage.objects.create", http.StatusServiceUnavailable)
	wantError(t, errorOf(f.Put(t.Context(), "lease", strings.NewReader("late"), sdk.Condition{Absent: true})), sdk.ErrConflict, "lease")
	f.cloud.LoseReply("storage.objects.delete")
	expect.OK(t, f.Delete(t.Context(), "lease", sdk.Condition{Version: written.Version}))
}

func TestParametersHaveTheInfralibAgentsNames(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.cloud.AddSecret("entigo-infralib-dev-net-m-ids", "old", "a,b")
	f.cloud.AddSecret("crashed")
	for _, name := range []string{"a", "/team/b", "c", "crashed"} {
		expect.OK(t, f.SetParameter(ctx, name, "value"))
	}
	expect.OK(t, f.SetSecret(ctx, "entigo-infralib-source-d19ff9-password", "value"))
	expect.Equal(t, "the names", got(f.ParameterNames(ctx))(t), []string{"a", "c", "team-b"})
	expect.Equal(t, "an output", got(f.Parameter(ctx, "/entigo-infralib/dev-net-m/ids"))(t), sdk.Parameter{Value: "a,b", Indexable: true})
	wantError(t, errorOf(f.Parameter(ctx, "a.b")), sdk.ErrNotFound, "")
	before := f.mutations()
	expect.OK(t, f.SetParameter(ctx, "crashed", "value"))
	for name, value := range map[string]string{"a.b": "x", "empty": "", "large": strings.Repeat("x", largestSecret+1)} {
		if err := f.SetParameter(ctx, name, value); !errors.As(err, new(sdk.Problems)) {
			t.Errorf("%s: got %v, want a problem", name, err)
		}
	}
	expect.Equal(t, "changes", f.mutations(), before)
}

func TestClusterGivesANewTokenEachTime(t *testing.T) {
	f := prepared(t)
	f.cloud.With(func(s *gcloudtest.State) {
		s.Clusters[gcloudtest.Parent+"/clusters/main"] = &container.Cluster{
			Endpoint: "127.0.0.1", MasterAuth: &container.MasterAuth{ClusterCaCertificate: base64.StdEncoding.EncodeToString([]byte("PEM"))},
		}
	})
	first, second := got(f.Cluster(t.Context(), "main"))(t), got(f.Cluster(t.Context(), "main"))(t)
	if first.Server != "https://127.0.0.1" || string(first.CACertificates) != "PEM" || first.Token == second.Token || first.Expires.IsZero() {
		t.Errorf("the access is %+v, and then %+v", first, second)
	}
	wantError(t, errorOf(f.Cluster(t.Context(), "other")), sdk.ErrNotFound, "other")

	f.cloud.With(func(s *gcloudtest.State) {
		s.Clusters[gcloudtest.Parent+"/clusters/main"].ControlPlaneEndpointsConfig = &container.ControlPlaneEndpointsConfig{
			IpEndpointsConfig: &container.IPEndpointsConfig{}, DnsEndpointConfig: &container.DNSEndpointConfig{Endpoint: "localhost", AllowExternalTraffic: true},
		}
	})
	byName := got(f.Cluster(t.Context(), "main"))(t)
	expect.Equal(t, "with IP access off", []string{byName.Server, string(byName.CACertificates)}, []string{"https://localhost", ""})
}

func TestCheckCron(t *testing.T) {
	for _, good := range []string{"0 6 * * *", "*/15 0-5,22 1 jan-jun MON-FRI", "0 0 * * 7"} {
		expect.OK(t, checkCron(good))
	}
	for bad, want := range map[string]string{"0 6 * * ? *": "five fields", "60 * * * *": "minutes", "0 9-3 * * *": "hours", "0 0 L * *": "day-of-month", "0 0 * * 8": "day-of-week"} {
		wantError(t, checkCron(bad), nil, want)
	}
}
