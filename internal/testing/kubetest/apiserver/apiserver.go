// Package apiserver runs a real Kubernetes API server on loopback. Unlike
// kubetest it imports no Kubernetes library, so the host's tests may use it.
package apiserver

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// OwnToken is that of the requests which set a test up. It has all rights, and is not audited.
const OwnToken = "kubetest"

// Cluster is etcd, kube-apiserver, and the controller that finishes deleting namespaces.
type Cluster struct {
	// Server is an https URL, and CA the PEM that it is trusted by.
	Server string
	CA     []byte

	Processes
	tokens  *tokens
	webhook *httptest.Server
	manager string
}

type programs struct{ etcd, server, manager string }

// Start returns a new, empty server, which the caller stops.
func Start(t testing.TB) *Cluster {
	t.Helper()
	found := programs{testkit.Program(t, "etcd"), testkit.Program(t, "kube-apiserver"), testkit.Program(t, "kube-controller-manager")}
	var failures []error
	// A port that was free may be taken before the server binds it.
	for range 3 {
		c := &Cluster{tokens: &tokens{}}
		c.Accept(OwnToken)
		err := c.launch(found)
		if err == nil {
			return c
		}
		c.Stop()
		failures = append(failures, err)
	}
	t.Fatal(errors.Join(failures...))
	return nil
}

func (c *Cluster) launch(found programs) (err error) {
	if c.Dir, err = os.MkdirTemp("", "kubetest"); err != nil {
		return err
	}
	c.webhook = httptest.NewServer(c.tokens)
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	store, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	c.Server = "https://127.0.0.1:" + ports[2]
	err = errors.Join(
		c.write("sa.key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		c.write("webhook.yaml", kubeconfig(c.webhook.URL, nil, "{}")),
		c.write("audit.yaml", []byte(auditPolicy)),
		c.Run(found.etcd, "--data-dir=etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store,
			"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer),
		c.Run(found.server, "--etcd-servers="+store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+ports[2],
			"--endpoint-reconciler-type=none", "--cert-dir=certs", "--authorization-mode=RBAC", "--enable-priority-and-fairness=false",
			"--authentication-token-webhook-config-file=webhook.yaml", "--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl=0s",
			"--audit-policy-file=audit.yaml", "--audit-log-path="+auditFile, "--audit-log-mode=blocking-strict",
			"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
			"--service-cluster-ip-range=10.0.0.0/16", "--allow-privileged",
			// With these, the server calls no address that an object names.
			"--enable-aggregator-routing", "--disable-admission-plugins=ServiceAccount,MutatingAdmissionWebhook,ValidatingAdmissionWebhook"),
	)
	if err != nil {
		return err
	}
	if err := c.Until(c.connect); err != nil {
		return err
	}
	c.manager = found.manager
	return errors.Join(c.write("manager.yaml", kubeconfig(c.Server, c.CA, "{token: "+OwnToken+"}")), c.RunController("namespace-controller"))
}

// RunController starts one of Kubernetes' own controllers. Call it before the cluster is shared.
func (c *Cluster) RunController(name string) error {
	return c.Run(c.manager, "--kubeconfig=manager.yaml", "--secure-port=0", "--leader-elect=false", "--controllers="+name, "--kube-api-qps=500", "--kube-api-burst=1000")
}

// connect says whether the server is ready.
func (c *Cluster) connect() bool {
	var err error
	c.CA, err = os.ReadFile(filepath.Join(c.Dir, "certs", "apiserver.crt"))
	if err != nil || len(c.CA) == 0 {
		return false
	}
	return c.send(http.MethodGet, "/readyz", "") == nil
}

// Create posts an object, in YAML or JSON, to a collection such as "/api/v1/namespaces".
func (c *Cluster) Create(t testing.TB, collection, object string) {
	t.Helper()
	check(t, c.send(http.MethodPost, collection, object))
}

func (c *Cluster) send(method, path, body string) error {
	request, err := http.NewRequest(method, c.Server+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + OwnToken}, "Content-Type": {"application/yaml"}}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.CA)
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, path, answer)
	}
	return err
}

func (c *Cluster) write(name string, content []byte) error {
	return os.WriteFile(filepath.Join(c.Dir, name), content, 0o600)
}

// Stop ends the processes and removes their files.
func (c *Cluster) Stop() {
	c.Processes.Stop()
	if c.webhook != nil {
		c.webhook.Close()
	}
	os.RemoveAll(c.Dir)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(fmt.Errorf("kubetest: %w", err))
	}
}
