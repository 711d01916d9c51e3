// Package registrytest serves go-containerregistry's registry as a private one
// is served: behind TLS and token auth, with tags in pages.
package registrytest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// The only login that a registry takes. RefreshToken is its form for OAuth2.
const (
	Username     = "robot"
	Password     = "registry-s3cret"
	RefreshToken = "registry-refresh-s3cret"
)

const tagsPerPage = 2

// Options makes a registry differ from the usual.
type Options struct {
	// Public gives anybody a token to pull with.
	Public bool
	// Basic asks for the password on each request, not for a token.
	Basic bool
	// HTTP serves without TLS.
	HTTP bool
	// NoReferrers leaves clients to list referrers under a tag.
	NoReferrers bool
	// TokenHost has another server hand out the tokens.
	TokenHost bool
	// Passwords are taken too, as basic auth.
	Passwords []string
}

// Registry is a running registry.
type Registry struct {
	// Host is its address and port, and TokenHost that of its token service.
	Host, TokenHost string
	// CA is the certificate to trust, as PEM.
	CA []byte

	t       testing.TB
	options Options
	store   http.Handler
	server  *httptest.Server
	realm   string

	mu sync.Mutex
	// grants holds the scopes of each token.
	grants    map[string][]string
	requests  []string
	intercept Interceptor
}

// Interceptor answers a request that has passed the login, with the help of the registry if it likes.
type Interceptor func(w http.ResponseWriter, request *http.Request, registry http.Handler)

// New starts a private registry with token auth and TLS.
func New(t testing.TB) *Registry { return NewWith(t, Options{}) }

// NewWith starts a registry that ends with the test.
func NewWith(t testing.TB, options Options) *Registry {
	r := &Registry{t: t, options: options, grants: map[string][]string{}}
	r.store = registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithReferrersSupport(!options.NoReferrers))
	r.server = r.Serve(http.HandlerFunc(r.serve))
	tokens := r.server
	if options.TokenHost {
		tokens = r.Serve(http.HandlerFunc(r.serve))
	}
	r.Host, r.TokenHost, r.realm = r.server.Listener.Addr().String(), tokens.Listener.Addr().String(), tokens.URL+"/token"
	if !options.HTTP {
		r.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw})
	}
	return r
}

// Serve starts another server under the same CA.
func (r *Registry) Serve(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.t.Cleanup(server.Close)
	if r.options.HTTP {
		server.Start()
	} else {
		server.StartTLS()
	}
	return server
}

// URL returns the oci:// address of a repository, or of the base of an index.
func (r *Registry) URL(repository string) string { return "oci://" + r.Host + "/" + repository }

// CAFile returns the path of a file that holds CA.
func (r *Registry) CAFile() string {
	path := filepath.Join(r.t.TempDir(), "registry.pem")
	r.check(os.WriteFile(path, r.CA, 0o600))
	return path
}

// DockerConfig returns the content of a Docker config file with the login.
func (r *Registry) DockerConfig() string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte(Username+":"+Password)))
}

// Token returns a bearer token to pull a repository with.
func (r *Registry) Token(repository string) string {
	return r.grant([]string{"repository:" + repository + ":pull"})
}

// Requests returns the method and path of each request that passed the login since the last call.
func (r *Registry) Requests() (requests []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests = r.requests, nil
	return requests
}

// Intercept replaces the interceptor; nil removes it.
func (r *Registry) Intercept(intercept Interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

// Corrupt changes one bit of a blob or a manifest whenever it is served.
func (r *Registry) Corrupt(digest string) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		answer := httptest.NewRecorder()
		registry.ServeHTTP(answer, request)
		if body := answer.Body.Bytes(); len(body) > 0 && answer.Header().Get("Docker-Content-Digest") == digest {
			body[len(body)/2] ^= 1
		}
		replay(w, answer)
	})
}

func replay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/token" {
		r.serveToken(w, request)
		return
	}
	if !r.admit(w, request) {
		return
	}
	r.mu.Lock()
	r.requests = append(r.requests, request.Method+" "+request.URL.Path)
	intercept := r.intercept
	r.mu.Unlock()
	if intercept != nil {
		intercept(w, request, http.HandlerFunc(r.servePaged))
	} else {
		r.servePaged(w, request)
	}
}

// servePaged adds the links between pages of tags, which the library lacks.
func (r *Registry) servePaged(w http.ResponseWriter, request *http.Request) {
	if !strings.HasSuffix(request.URL.Path, "/tags/list") {
		r.store.ServeHTTP(w, request)
		return
	}
	answer := httptest.NewRecorder()
	r.store.ServeHTTP(answer, request)
	var page struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	if answer.Code != http.StatusOK || json.Unmarshal(answer.Body.Bytes(), &page) != nil || len(page.Tags) <= tagsPerPage {
		replay(w, answer)
		return
	}
	page.Tags = page.Tags[:tagsPerPage]
	w.Header().Set("Link", fmt.Sprintf(`<%s?last=%s>; rel="next"`, request.URL.Path, url.QueryEscape(page.Tags[tagsPerPage-1])))
	_ = json.NewEncoder(w).Encode(page)
}

func (r *Registry) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
