package oracletest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

var (
	clusters = service{"containerengine", "/20180222"}
	devOps   = service{"devops", "/20210630"}
)

// ClusterCA is what every cluster gives as its certificate.
const ClusterCA = "the cluster's certificate"

// otherRoutes are the services that terrace only reads.
func (c *Cloud) otherRoutes() {
	for _, k := range []kind{
		{service: clusters, name: "clusters", policyType: "clusters"},
		{service: devOps, name: "projects", policyType: "devops-project"},
		{service: devOps, name: "buildRuns", policyType: "devops-build-run"},
	} {
		c.route(k.service, "GET /"+k.name, "inspect "+k.policyType, func(x *exchange) error { return c.list(x, k) })
	}
	c.route(clusters, "POST /clusters/{id}/kubeconfig/content", "use clusters", func(x *exchange) error {
		asked, err := parse[struct{ TokenVersion, Endpoint string }](x)
		if err != nil || asked.TokenVersion != "2.0.0" {
			return invalid("the token's version must be 2.0.0")
		}
		cluster := c.byID(x.PathValue("id"))
		if !cluster.live() {
			return errHidden
		}
		x.answer = fmt.Appendf(nil, "---\napiVersion: v1\nclusters:\n- name: c\n  cluster:\n    server: https://%s.%s:6443\n    certificate-authority-data: %s\n",
			cluster.Name, strings.ToLower(asked.Endpoint), base64.StdEncoding.EncodeToString([]byte(ClusterCA)))
		return nil
	})
}

// AddCluster returns its OCID.
func (c *Cloud) AddCluster(name, state string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.add("clusters", "cluster", &resource{Compartment: Compartment, Name: name, State: state}).ID
}

// ReviewToken does what a cluster does with a bearer token. It returns who signed it, and for which URL.
func (c *Cloud) ReviewToken(token string) (signer, address string, err error) {
	decoded, err := base64.URLEncoding.DecodeString(token)
	if err != nil {
		return "", "", err
	}
	parsed, err := url.Parse(string(decoded))
	if err != nil {
		return "", "", err
	}
	header := http.Header{"Authorization": parsed.Query()["authorization"], "Date": parsed.Query()["date"]}
	c.mu.Lock()
	defer c.mu.Unlock()
	caller, err := c.verify(&exchange{Request: &http.Request{Method: http.MethodGet, Host: parsed.Host, RequestURI: parsed.Path, Header: header}}, false)
	return caller.id, parsed.Host + parsed.Path, err
}

// StartBuildRun adds a DevOps project with a run in progress, which the result ends.
func (c *Cloud) StartBuildRun(project, name string) (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	owner := c.add("projects", "devopsproject", &resource{Compartment: Compartment, Name: project, State: "ACTIVE"})
	run := c.add("buildRuns", "devopsbuildrun", &resource{Compartment: Compartment, DisplayName: name, Project: owner.ID, State: "IN_PROGRESS"})
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		run.State = "SUCCEEDED"
	}
}
