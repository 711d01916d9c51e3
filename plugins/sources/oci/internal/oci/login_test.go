package oci

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

func served(t *testing.T, options registrytest.Options) *registrytest.Registry {
	registry := registrytest.NewWith(t, options)
	push(registry, "latest")
	return registry
}

func withDockerConfig(registry *registrytest.Registry, content string) sdk.SourceConfig {
	return sdk.SourceConfig{URL: registry.URL("lib"), Plain: true, CACertificates: registry.CA, DockerConfig: []byte(content)}
}

func anonymous(registry *registrytest.Registry) sdk.SourceConfig {
	return withDockerConfig(registry, "")
}

func TestLogins(t *testing.T) {
	for _, options := range []registrytest.Options{{}, {Basic: true}} {
		registry := served(t, options)
		expect.OK(t, readLatest(t, plain(registry)))
		expect.OK(t, readLatest(t, withDockerConfig(registry, registry.DockerConfig())))
		wrong := plain(registry)
		wrong.Password = "wrong-s3cret"
		wantFailure(t, readLatest(t, wrong), sdk.ErrDenied, "401", "check the login in the source's config")
		wantFailure(t, readLatest(t, anonymous(registry)), sdk.ErrDenied, "has no login for "+registry.Host)
	}
	registry := served(t, registrytest.Options{})
	bearer := plain(registry)
	bearer.Password, bearer.BearerToken = "unused", registry.Token("lib")
	expect.OK(t, readLatest(t, bearer))
	expect.OK(t, readLatest(t, anonymous(served(t, registrytest.Options{Public: true}))))
}

func TestDockerConfigs(t *testing.T) {
	registry := served(t, registrytest.Options{})
	spell := strings.NewReplacer("HOST", registry.Host, "REFRESH", registrytest.RefreshToken, "BEARER", registry.Token("lib"),
		"RIGHT", fmt.Sprintf(`{"username": %q, "password": %q}`, registrytest.Username, registrytest.Password), "WRONG", `{"username": "a", "password": "s3cret"}`)
	for content, says := range map[string]string{
		`{"auths": {"https://HOST/v1/": RIGHT}}`:                            "",
		"\ufeff" + `{"auths": {"HOST": RIGHT}}` + "\r\n":                    "",
		`{"auths": {"HOST": WRONG, "HOST/lib": RIGHT, "HOST/li": WRONG}}`:   "",
		`{"auths": {"HOST": RIGHT, "other.invalid": {"auth": "!"}}}`:        "",
		`{"auths": {"HOST": {"identitytoken": "REFRESH"}}}`:                 "",
		`{"auths": {"HOST": {"registrytoken": "BEARER"}}}`:                  "",
		`{"auths": {"127.0.0.1": RIGHT, "HOST0": RIGHT, "HOST/li": RIGHT}}`: "has no login for",
		`{"auths": {"HOST": {"auth": "czNjcmV0"}}}`:                         "not user:password",
		`{"credsStore": "../s"}`:                                            "must be a name",
		`{"credHelpers": {"HOST": "not-installed"}}`:                        "docker-credential-not-installed",
	} {
		if err := readLatest(t, withDockerConfig(registry, spell.Replace(content))); says != "" {
			wantFailure(t, err, sdk.ErrDenied, says)
		} else if err != nil {
			t.Errorf("%s: %v", content, err)
		}
	}
	expect.OK(t, readLatest(t, withDockerConfig(served(t, registrytest.Options{Public: true}), `{"credsStore": "not-installed"}`)))
}

func TestTheUsersFilesAndHelpers(t *testing.T) {
	registry, tools := served(t, registrytest.Options{}), t.TempDir()
	helper := fmt.Sprintf("read -r host\n[ \"$1 $host\" = 'get %s' ] && echo '{\"Username\": %q, \"Secret\": %q}'\n", registry.Host, registrytest.Username, registrytest.Password)
	testkit.WriteScript(t, filepath.Join(tools, "docker-credential-test"), helper)
	t.Setenv("PATH", tools)
	for _, c := range []struct{ variable, value, file, content string }{
		{"HOME", ".", ".docker/config.json", registry.DockerConfig()},
		{"HOME", ".", ".config/containers/auth.json", registry.DockerConfig()},
		{"XDG_RUNTIME_DIR", ".", "containers/auth.json", registry.DockerConfig()},
		{"REGISTRY_AUTH_FILE", "logins", "logins", `{"credsStore": "test"}`},
		{"DOCKER_CONFIG", ".", "config.json", fmt.Sprintf(`{"credsStore": "other", "credHelpers": {%q: "test"}}`, registry.Host)},
	} {
		t.Run(c.variable, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv(c.variable, filepath.Join(dir, c.value))
			expect.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, c.file)), 0o755))
			expect.OK(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), 0o600))
			expect.OK(t, readLatest(t, anonymous(registry)))
			wantFailure(t, readLatest(t, withDockerConfig(registry, "{}")), sdk.ErrDenied, "the source's Docker config has no login")
		})
	}
}

// The token service gives a token to whoever shows the login, so a refusal proves that it saw none.
func TestAnotherTokenHostSeesTheLoginOnlyIfNamed(t *testing.T) {
	registry := served(t, registrytest.Options{TokenHost: true})
	refresh := withDockerConfig(registry, fmt.Sprintf(`{"auths": {%q: {"identitytoken": %q}}}`, registry.Host, registrytest.RefreshToken))
	for _, config := range []sdk.SourceConfig{plain(registry), refresh} {
		wantFailure(t, readLatest(t, config), sdk.ErrDenied, fmt.Sprintf("settings: {token_host: %q}", registry.TokenHost))
		config.Settings = fmt.Appendf(nil, `{"token_host": %q}`, registry.TokenHost)
		expect.OK(t, readLatest(t, config))
	}
	expect.OK(t, readLatest(t, plain(served(t, registrytest.Options{TokenHost: true, Public: true}))))
}

func TestARedirectCarriesNoLogin(t *testing.T) {
	for _, options := range []registrytest.Options{{}, {Basic: true}} {
		registry := served(t, options)
		layer := registrytest.TarGzip(t, registrytest.Text(map[string]string{"version": "latest"}))
		var visits atomic.Int32
		storage := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			visits.Add(1)
			if request.Header.Get("Authorization") != "" {
				t.Error("the login followed a redirect")
			}
			switch request.URL.Path {
			case "/challenge":
				w.Header().Set("WWW-Authenticate", `Basic realm="storage"`)
				w.WriteHeader(http.StatusUnauthorized)
			case "/short":
				_, _ = w.Write(layer[1:])
			default:
				_, _ = w.Write(layer)
			}
		})
		read := func(target string) error {
			registry.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
				if strings.Contains(request.URL.Path, "/blobs/") {
					http.Redirect(w, request, target+"?signature=s3cret", http.StatusTemporaryRedirect)
				} else {
					next.ServeHTTP(w, request)
				}
			})
			return readLatest(t, plain(registry))
		}
		secure, unencrypted := registry.Serve(storage), httptest.NewServer(storage)
		t.Cleanup(unencrypted.Close)
		expect.OK(t, read(secure.URL))
		wantFailure(t, read(secure.URL+"/challenge"), sdk.ErrDenied)
		wantFailure(t, read(secure.URL+"/short"), nil, "Content-Length")
		wantFailure(t, read(unencrypted.URL), nil, "without TLS")
		if visits.Load() != 3 {
			t.Errorf("the storage had %d visits", visits.Load())
		}
	}
}

func TestInsecure(t *testing.T) {
	for _, options := range []registrytest.Options{{}, {HTTP: true}} {
		registry := served(t, options)
		registry.PushIndex("lib", "1.0.0", registrytest.Text(map[string]string{"version": "1"}))
		for _, config := range []sdk.SourceConfig{plain(registry), index(registry)} {
			config.CACertificates = nil
			wantFailure(t, readLatest(t, config), nil, map[bool]string{false: "ca_file", true: "plain HTTP"}[options.HTTP])
			config.Insecure = true
			if err := readLatest(t, config); options.HTTP && !config.Plain {
				wantFailure(t, err, nil, "plain HTTP")
			} else {
				expect.OK(t, err)
			}
		}
	}
}
