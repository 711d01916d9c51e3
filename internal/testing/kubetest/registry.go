package kubetest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// chartRegistry is an OCI registry with one chart.
type chartRegistry struct {
	server *httptest.Server
	// archivePath is where the chart's archive is served.
	archivePath string
}

// ServeChart serves the chart in a folder from an OCI registry that Argo CD trusts, below
// the repository lib/k8s and behind a password. It returns the registry's IP:PORT.
func (a *ArgoCD) ServeChart(t testing.TB, dir, user, password string) string {
	t.Helper()
	loaded, err := loader.LoadDir(dir)
	check(t, err)
	saved, err := chartutil.Save(loaded, t.TempDir())
	check(t, err)
	archive, err := os.ReadFile(saved)
	check(t, err)
	base := "/v2/lib/k8s/" + loaded.Name()
	config := fmt.Appendf(nil, `{"name":%q,"version":%q}`, loaded.Name(), loaded.Metadata.Version)
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":%q,"size":%d},
		"layers":[{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}]}`,
		manifestType, digestOf(config), len(config), digestOf(archive), len(archive))
	registry := &chartRegistry{archivePath: base + "/blobs/" + digestOf(archive)}
	served := map[string][]byte{"/v2/": []byte("{}"), registry.archivePath: archive, base + "/blobs/" + digestOf(config): config}
	served[base+"/manifests/"+loaded.Metadata.Version], served[base+"/manifests/"+digestOf(manifest)] = manifest, manifest
	registry.server = httptest.NewTLSServer(registryHandler(served, user, password))
	t.Cleanup(registry.server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.server.Certificate().Raw})
	check(t, os.WriteFile(filepath.Join(a.trusted, "127.0.0.1"), certificate, 0o600))
	a.registry.Store(registry)
	return registry.server.Listener.Addr().String()
}

func registryHandler(served map[string][]byte, user, password string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		givenUser, givenPassword, _ := r.BasicAuth()
		content := served[r.URL.Path]
		switch {
		case givenUser != user || givenPassword != password:
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		case content == nil:
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			w.Header().Set("Docker-Content-Digest", digestOf(content))
			_, _ = w.Write(content) // The client notices a short answer.
		}
	}
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// pull fetches the chart of ServeChart, with the login that Argo CD would find.
func (a *ArgoCD) pull(ctx context.Context, from source) (*chart.Chart, error) {
	registry := a.registry.Load()
	if registry == nil || !strings.HasPrefix("https://"+from.RepoURL, registry.server.URL+"/") {
		return nil, fmt.Errorf("the stand-in pulls only from its own registry, not %s", from.RepoURL)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registry.server.URL+registry.archivePath, nil)
	if err != nil {
		return nil, err
	}
	user, password, err := a.login(ctx, from.RepoURL)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(user, password)
	response, err := registry.server.Client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New("basic credential not found")
	}
	archive, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return loader.LoadArchive(bytes.NewReader(archive))
}

// login takes that of the repository's own Secret, or else that of a prefix.
// Argo CD matches prefixes only of what parses as a URL, which IP:PORT/PATH does not.
func (a *ArgoCD) login(ctx context.Context, address string) (user, password string, err error) {
	_, unparsed := url.Parse(address)
	for _, kind := range []string{"repository", "repo-creds"} {
		secrets, err := a.cluster.list(ctx, "Secret", a.namespace, "argocd.argoproj.io/secret-type="+kind)
		if err != nil {
			return "", "", err
		}
		for _, secret := range secrets {
			var login struct{ Data map[string][]byte }
			if err := convert(secret.Object, &login); err != nil {
				return "", "", err
			}
			known := string(login.Data["url"])
			matches := kind == "repository" && known == address || kind == "repo-creds" && unparsed == nil && strings.HasPrefix(address, known)
			if matches && len(login.Data["username"]) > 0 {
				return string(login.Data["username"]), string(login.Data["password"]), nil
			}
		}
	}
	return "", "", nil
}
