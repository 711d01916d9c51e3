package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const (
	nullProvider = "registry.opentofu.org/hashicorp/null"
	nullModule   = `terraform {
  required_providers {
    null = { source = "hashicorp/null", version = "3.2.4" }
  }
}
`
)

// closedNetwork has a provider mirror behind a private CA, and a proxy for all else, which refuses.
type closedNetwork struct {
	// env leads a machine to both.
	env           []string
	cliConfig, ca string
	// mirrored and refused have a line for each request.
	mirrored, refused *lockedBuffer
}

func (w *world) newClosedNetwork() closedNetwork {
	if runtime.GOOS != "linux" {
		w.t.Skip("OpenTofu takes a CA from a file only on Linux")
	}
	n := closedNetwork{mirrored: &lockedBuffer{}, refused: &lockedBuffer{}}
	n.cliConfig = testkit.ZippedMirror(w.t, nullProvider, "3.2.4")
	dir := filepath.Dir(n.cliConfig)
	for name, content := range map[string]string{
		"index.json": `{"versions": {"3.2.4": {}}}`,
		"3.2.4.json": fmt.Sprintf(`{"archives": {"%s": {"url": "terraform-provider-null_3.2.4_%[1]s.zip"}}}`, platformInNames),
	} {
		w.check(os.WriteFile(filepath.Join(dir, nullProvider, name), []byte(content), 0o600))
	}
	mirror := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		fmt.Fprintln(n.mirrored, request.URL.Path)
		http.FileServer(http.Dir(dir)).ServeHTTP(reply, request)
	}))
	mirror.Config.ErrorLog = log.New(io.Discard, "", 0) // A handshake fails on purpose.
	mirror.StartTLS()
	w.t.Cleanup(mirror.Close)
	n.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw}))
	w.check(n.useMirror(mirror.URL))

	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		fmt.Fprintln(n.refused, request.Method, request.Host)
		reply.WriteHeader(http.StatusForbidden)
	}))
	w.t.Cleanup(proxy.Close)
	n.env = []string{"TF_CLI_CONFIG_FILE=" + n.cliConfig, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		n.env = append(n.env, name+"="+proxy.URL, strings.ToLower(name)+"="+proxy.URL)
	}
	// The harness turns these calls off, and here terrace has to.
	n.env = append(n.env, "CHECKPOINT_DISABLE=")

	w.release("v1.1.0", map[string]string{
		"providers/null.tf": `provider "null" {}`, "modules/test/app/versions.tf": nullModule, "modules/test/app/null.tf": `resource "null_resource" "mirrored" {}`,
	})
	return n
}

func (n closedNetwork) useMirror(url string) error {
	return os.WriteFile(n.cliConfig, fmt.Appendf(nil, "provider_installation {\n  network_mirror {\n    url = %q\n  }\n}\n", url+"/"), 0o600)
}

func TestAnEnvironmentRunsInAClosedNetwork(t *testing.T) {
	w := newWorld(t)
	network := w.newClosedNetwork()
	w.env = append(w.env, network.env...)
	w.configure(step("net", "app", ""))
	w.exits(1, "run").says("certificate signed by unknown authority")

	w.url, _ = w.repo.ServeTLS()
	w.configure(step("net", "app", ""))
	w.write("ca-certificates/company.pem", network.ca)
	for _, command := range []string{"validate", "doctor", "plan", "run"} {
		w.ok(command)
	}
	expect.Equal(t, "resources", w.resources("net"), []string{"item", "mirrored"})

	// A machine with no config and no cache has the CA from the bucket.
	w.release("v1.2.0", extra("app", "more"))
	other := w.otherMachine()
	other.env = append(append(other.env, network.env...), "TERRACE_PREFIX=dev", "TERRACE_CLOUD=local")
	other.ok("update").says("[net] applied")
	other.ok("drift")
	other.ok("destroy", "--yes")
	expect.Equal(t, "downloads of the provider, one for each machine", strings.Count(network.mirrored.String(), ".zip"), 2)
	expect.Equal(t, "requests for anything else", network.refused.String(), "")

	// The proxy would have seen one.
	w.check(network.useMirror("https://mirror.invalid"))
	w.configure(step("new", "app", ""))
	w.exits(1, "plan")
	expect.Text(t, "the proxy's log", network.refused.String(), "CONNECT mirror.invalid:443")
}

func TestJobsRunInAClosedNetwork(t *testing.T) {
	w := newAWSWorld(t)
	// The real aws command must do without the network too.
	w.account.UseRealDownloads()
	network := w.newClosedNetwork()
	// The CLI config is the image's, and the CA comes with the step.
	w.account.ImageEnv = append(w.account.ImageEnv, network.env...)
	w.env = append(append(w.env, network.env...), "TF_CLI_CONFIG_FILE="+os.DevNull)
	w.write("ca-certificates/company.pem", network.ca)
	w.configure(step("net", "app", ""))
	w.ok("run").says("null_resource.mirrored", "[net] applied")
	w.noWorkHere()
	expect.Text(t, "the mirror's log", network.mirrored.String(), ".zip")
	expect.Equal(t, "requests for anything else", network.refused.String(), "")
}
