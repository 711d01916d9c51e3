// Package gcloudtest is a Google Cloud project on loopback. Objects rest in
// fake-gcs-server. The other APIs are modelled here, with operations that take
// a poll or two, short pages, and accounts and APIs that work only after a few
// calls. Cloud Run really runs a job's command.
package gcloudtest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/api/clouddeploy/v1"
	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/cloudscheduler/v1"
	"google.golang.org/api/container/v1"
	"google.golang.org/api/run/v2"
	"google.golang.org/api/storage/v1"
)

// What every test project has.
const (
	Project      = "test-project"
	Location     = "europe-north1"
	Zone         = "europe-north1-a"
	Organization = "4242"
	// Admin owns the project.
	Admin = "admin@" + Project + ".iam.gserviceaccount.com"
	// Parent is the path of the location.
	Parent = "projects/" + Project + "/locations/" + Location

	projectNumber = 123456789012
)

// Cloud is an empty project, in which only storage and Service Usage are enabled.
type Cloud struct {
	// URL serves every API.
	URL string
	// ImageEnv is the environment of a job's image.
	ImageEnv []string

	t        testing.TB
	routes   []route
	metadata string
	store    *store

	mu sync.Mutex
	State
	calls      []Call
	faults     []*fault
	serial     int
	tokens     map[string]string
	operations map[string]*operation
	// enabled and lateAccounts count the calls that are still to be refused.
	enabled, lateAccounts map[string]int
	accounts              map[string]*account
	secrets               map[string]*secret
	executions            []*execution
	bucketPolicies        map[string]*crm.Policy
}

// State is what a test may read and change through [Cloud.With]. Keys are whole resource names.
type State struct {
	Buckets   map[string]*storage.Bucket
	Policy    *crm.Policy
	Jobs      map[string]*run.GoogleCloudRunV2Job
	Schedules map[string]*cloudscheduler.Job
	Pipelines map[string]*clouddeploy.DeliveryPipeline
	Targets   map[string]*clouddeploy.Target
	Clusters  map[string]*container.Cluster
	// SchedulerLocations lacks Location at first.
	SchedulerLocations []string
	// OffForCallers are APIs that are off in the project that pays for requests.
	OffForCallers []string
	// Quota is the number of executions that may run at once.
	Quota int
	// Hold keeps new executions pending until they are cancelled.
	Hold bool
	// Spent is how much of its timeout is gone when an execution begins.
	Spent time.Duration
	// BeforeSetPolicy stands for another writer between a read and a write.
	BeforeSetPolicy func(*crm.Policy) (changed bool)
}

// Start returns a project that lasts as long as the test.
func Start(t testing.TB) *Cloud {
	t.Helper()
	c := &Cloud{
		t: t, tokens: map[string]string{}, operations: map[string]*operation{}, secrets: map[string]*secret{},
		enabled: map[string]int{"storage": 0, "serviceusage": 0}, lateAccounts: map[string]int{},
		bucketPolicies: map[string]*crm.Policy{},
		accounts:       map[string]*account{Admin: {policy: &crm.Policy{}}},
		State: State{
			Policy:  &crm.Policy{Etag: "first", Bindings: []*crm.Binding{{Role: "roles/owner", Members: []string{"serviceAccount:" + Admin}}}},
			Buckets: map[string]*storage.Bucket{}, Jobs: map[string]*run.GoogleCloudRunV2Job{}, Schedules: map[string]*cloudscheduler.Job{},
			Pipelines: map[string]*clouddeploy.DeliveryPipeline{}, Targets: map[string]*clouddeploy.Target{}, Clusters: map[string]*container.Cluster{},
			SchedulerLocations: []string{"asia-east1", "us-central1", "europe-west1"}, Quota: 100,
		},
	}
	c.routes = slices.Concat(c.projectRoutes(), c.iamRoutes(), c.secretRoutes(), c.runRoutes(), c.schedulerRoutes(), c.otherRoutes(), c.bucketRoutes())
	server := httptest.NewUnstartedServer(http.HandlerFunc(c.serve))
	c.URL = "http://" + server.Listener.Addr().String()
	c.store = startStore(t, server.Listener.Addr().String())
	server.Start()
	metadata := c.metadataServer(Admin)
	c.metadata = metadata.Listener.Addr().String()
	c.ImageEnv = []string{"PATH=/usr/bin:/bin", "TERRACE_GCLOUD_ENDPOINT=" + c.URL, "CHECKPOINT_DISABLE=1"}
	t.Cleanup(func() {
		c.cancelAll()
		metadata.Close()
		server.Close()
	})
	return c
}

// Env returns the variables of a machine whose default credentials are Admin's.
func (c *Cloud) Env() []string {
	return []string{"TERRACE_GCLOUD_ENDPOINT=" + c.URL, "GCE_METADATA_HOST=" + c.metadata, "PROJECT_ID=" + Project, "LOCATION=" + Location, "ZONE=" + Zone}
}

// With runs use while no call is served.
func (c *Cloud) With(use func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(&c.State)
}

// Inventory lists what the project holds beyond Admin, as "KIND NAME", sorted.
// With a kind, it lists the names of that kind alone.
func (c *Cloud) Inventory(kind string) (items []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	add := func(of string, names []string) {
		for _, name := range names {
			switch {
			case strings.HasSuffix(name, Admin):
			case kind == "":
				items = append(items, of+" "+path.Base(name))
			case kind == of:
				items = append(items, path.Base(name))
			}
		}
	}
	add("bucket", keys(c.Buckets))
	add("job", keys(c.Jobs))
	add("schedule", keys(c.Schedules))
	add("pipeline", keys(c.Pipelines))
	add("target", keys(c.Targets))
	add("account", keys(c.accounts))
	add("secret", keys(c.secrets))
	for _, binding := range c.Policy.Bindings {
		add("member", binding.Members)
	}
	slices.Sort(items)
	return slices.Compact(items)
}

func keys[T any](byName map[string]T) []string { return slices.Sorted(maps.Keys(byName)) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
