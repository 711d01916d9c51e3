// Package oracletest is an Oracle Cloud tenancy on loopback. It verifies every
// signature, enforces policies, pages its lists, lets resources pass through
// their lifecycle states, and runs container instances as processes.
package oracletest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// Where the tests work. Region is not the home region.
const (
	Tenancy     = "ocid1.tenancy.oc1..test"
	Compartment = "ocid1.compartment.oc1..test"
	Region      = "eu-stockholm-1"
	HomeRegion  = "us-ashburn-1"
	Namespace   = "testspace"
	Admin       = "ocid1.user.oc1..admin"
)

// Cloud is one tenancy.
type Cloud struct {
	// ImageEnv is added to every container's variables.
	ImageEnv []string
	// Endpoint is the plugin's oci_endpoint.
	Endpoint string

	t          testing.TB
	url, proxy string
	configFile string
	mux        *http.ServeMux

	mu          sync.Mutex
	serial      int
	resources   []*resource
	buckets     map[string]*bucket
	sessions    map[string]session
	tokens      map[string]*resource
	calls       []Call
	faults      []*fault
	room        int
	withoutHost int
	unlisted    bool
	running     int
	ended       *sync.Cond
}

// Start returns an empty tenancy with an administrator.
func Start(t testing.TB) *Cloud {
	t.Helper()
	c := &Cloud{t: t, mux: http.NewServeMux(), buckets: map[string]*bucket{}, sessions: map[string]session{}, tokens: map[string]*resource{}, room: 100}
	c.ended = sync.NewCond(&c.mu)
	for _, add := range []func(){c.objectRoutes, c.bucketRoutes, c.s3Routes, c.vaultRoutes, c.iamRoutes, c.networkRoutes, c.instanceRoutes, c.otherRoutes, c.metadataRoutes} {
		add()
	}
	server := httptest.NewServer(c.mux)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a request left loopback, for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(func() {
		c.stopInstances()
		server.Close()
		proxy.Close()
	})
	c.url, c.proxy, c.Endpoint = server.URL, proxy.URL, server.URL+"/{service}/{region}"

	dir := t.TempDir()
	c.configFile = filepath.Join(dir, "config")
	c.write(filepath.Join(dir, "key.pem"), privatePEM(adminKey()))
	c.write(c.configFile, fmt.Sprintf("[DEFAULT]\ntenancy=%s\nuser=%s\nfingerprint=%s\nregion=%s\nkey_file=%s\n",
		Tenancy, Admin, fingerprint(&adminKey().PublicKey), Region, filepath.Join(dir, "key.pem")))
	return c
}

func (c *Cloud) write(path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		c.t.Error(err)
	}
}

// fence sends whatever is not for loopback to a proxy that fails the test.
func (c *Cloud) fence() []string {
	return []string{"HTTPS_PROXY=" + c.proxy, "HTTP_PROXY=" + c.proxy, "NO_PROXY=127.0.0.1", "OCI_METADATA_BASE_URL=" + c.url + metadataPath, "OCI_SDK_AUTH_CLIENT_REGION_URL=" + c.url}
}

// Env leads to the tenancy, and holds no credentials.
func (c *Cloud) Env() []string { return append(c.fence(), "OCI_ENDPOINT="+c.Endpoint) }

// AdminEnv adds the administrator's credentials and the compartment.
func (c *Cloud) AdminEnv() []string {
	return append(c.Env(), "OCI_CONFIG_FILE="+c.configFile, "OCI_COMPARTMENT_ID="+Compartment)
}

// Inventory lists as "KIND NAME" all that exists and does not await deletion.
func (c *Cloud) Inventory() (items []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.buckets {
		items = append(items, "buckets "+name)
	}
	for _, r := range c.resources {
		if r.live() && (r.Vault == "" || c.byID(r.Vault).live()) && r.kind != "workRequests" {
			items = append(items, r.kind+" "+r.Name+r.DisplayName+r.SecretName)
		}
	}
	slices.Sort(items)
	return items
}

// Call is a request whose signature was good.
type Call struct {
	Principal string
	// Route is the method and the path's pattern.
	Route  string
	Body   string
	Denied bool
	// Mutates is false for what only reads.
	Mutates bool
}

// Calls returns the calls so far. That of an object has no body.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

type fault struct {
	route string
	times int
	refusal
}

// Fail makes the next calls of a route, such as "POST /vcns", fail.
func (c *Cloud) Fail(route string, times, status int, code string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, &fault{route, times, refusal{status, code, "the test asked for this"}})
}
