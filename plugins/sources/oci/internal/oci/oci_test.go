package oci

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// TestMain keeps the developer's logins and credential helpers out of the tests.
func TestMain(m *testing.M) {
	if err := os.Setenv(retry.LimitEnv, "1500ms"); err != nil {
		panic(err)
	}
	for _, name := range []string{"REGISTRY_AUTH_FILE", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "HOME"} {
		if err := os.Unsetenv(name); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// wantFailure wants an error of just this kind, or of none, that holds the phrases and no secret.
func wantFailure(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one that says %q", phrases)
	}
	for _, other := range []error{sdk.ErrNotFound, sdk.ErrDenied, sdk.ErrTryAgain, sdk.ErrUnsupported} {
		if errors.Is(err, other) != errors.Is(kind, other) {
			t.Errorf("want the kind %v, got: %v", kind, err)
		}
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error does not say %q: %v", phrase, err)
		}
	}
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the error holds a secret: %v", err)
	}
}

// index reaches the releases below lib.
func index(registry *registrytest.Registry) sdk.SourceConfig {
	return sdk.SourceConfig{URL: registry.URL("lib"), Username: registrytest.Username, Password: registrytest.Password, CACertificates: registry.CA}
}

// plain reaches the artifact lib.
func plain(registry *registrytest.Registry) sdk.SourceConfig {
	config := index(registry)
	config.Plain = true
	return config
}

func open(t *testing.T, config sdk.SourceConfig) sdk.Repository {
	t.Helper()
	if config.CacheDir == "" {
		config.CacheDir = t.TempDir()
	}
	repository, err := plugintest.Connect(t, Plugin).Source.Open(t.Context(), config)
	expect.OK(t, err)
	return repository
}

// push publishes lib under each tag, with the tag in the file "version".
func push(registry *registrytest.Registry, tags ...string) (last registrytest.Artifact) {
	for _, tag := range tags {
		last = registry.Push("lib", tag, map[string]string{"version": tag})
	}
	return last
}

func versionAt(t *testing.T, repository sdk.Repository, ref sdk.Ref) (string, error) {
	revision, err := repository.Resolve(t.Context(), ref)
	if err != nil {
		return "", err
	}
	content, err := repository.ReadFile(t.Context(), revision.ID, "version")
	return string(content), err
}

func wantVersionAt(t *testing.T, repository sdk.Repository, ref sdk.Ref, want string) {
	t.Helper()
	if got, err := versionAt(t, repository, ref); err != nil || got != want {
		t.Errorf("at %+v the version is %q, %v; want %q", ref, got, err, want)
	}
}

func readLatest(t *testing.T, config sdk.SourceConfig) error {
	_, err := versionAt(t, open(t, config), sdk.Ref{})
	return err
}

func TestSuiteOnAnIndex(t *testing.T) {
	t.Parallel()
	plugintest.Source(t, Plugin, func(t *testing.T, releases []plugintest.Release) sdk.SourceConfig {
		registry := registrytest.New(t)
		for _, release := range releases {
			registry.PushIndex("lib", strings.TrimPrefix(release.Version, "v"), release.Files)
		}
		return index(registry)
	})
}

func TestSuiteOnAPlainArtifact(t *testing.T) {
	t.Parallel()
	plugintest.Source(t, Plugin, func(t *testing.T, releases []plugintest.Release) sdk.SourceConfig {
		registry := registrytest.New(t)
		for _, release := range releases {
			registry.PushTree("lib", release.Version, release.Files)
		}
		return plain(registry)
	})
}

func TestOpenRefusesWhatItCannotHonour(t *testing.T) {
	const url = "oci://registry.invalid/lib"
	for _, c := range []struct {
		config sdk.SourceConfig
		says   string
	}{
		{sdk.SourceConfig{URL: "oci:registry.invalid/lib"}, "url: this is no OCI URL"},
		{sdk.SourceConfig{URL: "oci://me:s3cret@registry.invalid/lib"}, "takes no login"},
		{sdk.SourceConfig{URL: "oci://me:s3cret/x@registry.invalid/lib"}, "takes no login"},
		{sdk.SourceConfig{URL: url + ":1.0.0"}, "tag"},
		{sdk.SourceConfig{URL: url + "?tag=1"}, "query"},
		{sdk.SourceConfig{URL: "oci:///lib"}, "no host"},
		{sdk.SourceConfig{URL: "oci://registry.invalid/Lib"}, `"Lib"`},
		{sdk.SourceConfig{URL: url + "/../other"}, `"lib/../other"`},
		{sdk.SourceConfig{URL: "oci://registry.invalid", Plain: true}, `called ""`},
		{sdk.SourceConfig{URL: url, SSH: sdk.SSHLogin{Key: "s3cret"}}, "SSH"},
		{sdk.SourceConfig{URL: url, Submodules: true}, "submodules: an artifact has no"},
		{sdk.SourceConfig{URL: url, Ignore: "[a"}, "ignore: "},
		{sdk.SourceConfig{URL: url, Settings: sdk.Settings(`{"token_host": "https://auth.invalid"}`)}, "token_host: this is no host"},
		{sdk.SourceConfig{URL: url, DockerConfig: []byte("s3cret")}, "docker_config: "},
		{sdk.SourceConfig{URL: url, CACertificates: []byte("none")}, "PEM"},
		{sdk.SourceConfig{URL: url, Signer: &sdk.Signer{PublicKey: []byte("s3cret")}}, "signature.public_key: this is no public key"},
		{sdk.SourceConfig{URL: url, Signer: &sdk.Signer{PublicKey: []byte("x"), Issuer: "i"}}, "either"},
		{sdk.SourceConfig{URL: url, Signer: &sdk.Signer{Issuer: "i"}}, "without identity"},
		{sdk.SourceConfig{URL: url, Signer: &sdk.Signer{Identity: "i"}}, "without issuer"},
		{sdk.SourceConfig{URL: url, Signer: &sdk.Signer{Issuer: "i", Identity: "a)|(b"}}, "signature.identity: "},
		{sdk.SourceConfig{URL: url, Signer: &sdk.Signer{TrustRoot: []byte("{}")}}, "trust bundle"},
	} {
		c.config.CacheDir = t.TempDir()
		_, err := source{}.Open(t.Context(), c.config)
		wantFailure(t, err, nil, c.says)
	}
}

func TestVersionsComeFromEveryPageOfTags(t *testing.T) {
	registry := registrytest.New(t)
	for _, tag := range []string{"1.0.0", "v1.0.0", "1.2.0", "1.10.0", "2.0.0-rc.1", "main", "sha256-" + strings.Repeat("a", 64) + ".sig"} {
		registry.PushIndex("lib", tag, registrytest.Text(map[string]string{"version": tag}))
	}
	repository := open(t, index(registry))
	versions, err := repository.Versions(t.Context())
	if want := []string{"main", "v1.0.0", "v1.10.0", "v1.2.0", "v2.0.0-rc.1"}; err != nil || !slices.Equal(versions, want) {
		t.Errorf("Versions = %q, %v; want %q", versions, err, want)
	}
	for ref, want := range map[string]string{"v1.0.0": "1.0.0", "1.2.0": "1.2.0", "v2.0.0-rc.1": "2.0.0-rc.1", "main": "main", "": "1.10.0"} {
		wantVersionAt(t, repository, sdk.Ref{Any: ref}, want)
	}

	_, err = open(t, sdk.SourceConfig{URL: registry.URL("none"), CACertificates: registry.CA, DockerConfig: []byte(registry.DockerConfig())}).Versions(t.Context())
	wantFailure(t, err, nil, "none/index", "404", "check the source's url")
}

func TestEveryKindOfRef(t *testing.T) {
	registry := registrytest.New(t)
	pinned := push(registry, "latest", "1.0.0", "v1.4.0", "1.9", "1.10.0-rc.1", "2.0.0", "nightly")
	repository := open(t, plain(registry))
	for ref, want := range map[sdk.Ref]string{
		{}:                                     "latest",
		{Tag: "1.9"}:                           "1.9",
		{Semver: "^1.0"}:                       "v1.4.0",
		{Semver: ">=1.0.0-0 <2.0.0-0"}:         "1.10.0-rc.1",
		{Semver: "*", Tag: "latest"}:           "2.0.0",
		{Digest: pinned.Digest, Semver: "1.x"}: "nightly",
		{Any: pinned.Digest}:                   "nightly",
		{Any: "1.4.0"}:                         "v1.4.0",
		{Any: "v1.0.0"}:                        "1.0.0",
	} {
		wantVersionAt(t, repository, ref, want)
	}
	for ref, want := range map[sdk.Ref]string{{Tag: "nightly"}: "nightly@" + pinned.Digest, {Digest: pinned.Digest}: pinned.Digest[7:19] + "@" + pinned.Digest} {
		if revision, err := repository.Resolve(t.Context(), ref); err != nil || revision.Label != want || revision.Signer != "" {
			t.Errorf("Resolve(%+v) = %+v, %v; want the label %s", ref, revision, err, want)
		}
	}
	for ref, kind := range map[sdk.Ref]error{
		{Tag: "1.4.0"}:       sdk.ErrNotFound,
		{Tag: pinned.Digest}: sdk.ErrNotFound,
		{Any: "feature/x"}:   sdk.ErrNotFound,
		{Semver: "^3"}:       sdk.ErrNotFound,
		{Digest: "sha256:" + strings.Repeat("0", 64)}: sdk.ErrNotFound,
		{Digest: "latest"}:                            nil,
		{Semver: "newest"}:                            nil,
		{Commit: "abc"}:                               sdk.ErrUnsupported,
		{Name: "refs/heads/main"}:                     sdk.ErrUnsupported,
		{Branch: "main"}:                              sdk.ErrUnsupported,
	} {
		_, err := repository.Resolve(t.Context(), ref)
		wantFailure(t, err, kind)
	}
}

func TestATagIsResolvedOnceAndItsMoveIsReported(t *testing.T) {
	registry := registrytest.New(t)
	first, config, ref := push(registry, "1.0.0"), plain(registry), sdk.Ref{Tag: "1.0.0"}
	config.CacheDir = t.TempDir()
	running := open(t, config)
	_, err := running.Resolve(t.Context(), ref)
	expect.OK(t, err)
	moved := registry.Push("lib", "1.0.0", map[string]string{"version": "moved"})
	wantVersionAt(t, running, ref, "1.0.0")

	for _, want := range [][]string{{fmt.Sprintf("the tag 1.0.0 of %s has moved from %s to %s since it was last fetched", config.URL, first.Digest, moved.Digest)}, nil} {
		if revision, err := open(t, config).Resolve(t.Context(), ref); err != nil || revision.ID != moved.Digest || !slices.Equal(revision.Warnings, want) {
			t.Errorf("Resolve = %+v, %v; want the warnings %q", revision, err, want)
		}
	}
}

func TestTheCacheIsUsedOnlyWhileItMatchesItsDigest(t *testing.T) {
	registry := registrytest.New(t)
	pushed, config := push(registry, "latest"), plain(registry)
	config.RepoPath = t.TempDir()
	downloads := func() bool {
		registry.Requests()
		wantVersionAt(t, open(t, config), sdk.Ref{}, "latest")
		return slices.Contains(registry.Requests(), "GET /v2/lib/blobs/"+pushed.Layer)
	}
	if !downloads() || downloads() {
		t.Error("the layer is not downloaded exactly once")
	}
	kept := filepath.Join(config.RepoPath, cacheFormat, "blobs", strings.Replace(pushed.Layer, ":", "/", 1))
	expect.OK(t, os.WriteFile(kept, registrytest.TarGzip(t, registrytest.Text(map[string]string{"version": "forged"})), 0o600))
	if !downloads() || downloads() {
		t.Error("a changed cache is not replaced exactly once")
	}
}

func TestChangedContentIsRefusedAndNotKept(t *testing.T) {
	registry := registrytest.New(t)
	pushed, config := push(registry, "latest"), plain(registry)
	config.CacheDir = t.TempDir()
	for _, digest := range []string{pushed.Digest, pushed.Layer} {
		registry.Corrupt(digest)
		wantFailure(t, readLatest(t, config), nil, "does not match its digest")
	}
	if left, err := os.ReadDir(filepath.Join(config.CacheDir, cacheFormat, "blobs", "sha256")); err != nil || len(left) > 0 {
		t.Errorf("the cache holds %v, %v", left, err)
	}
}

func TestFailuresOfTheRegistry(t *testing.T) {
	registry := registrytest.New(t)
	push(registry, "latest")
	for _, c := range []struct {
		part   string
		status int
		kind   error
	}{
		{"/manifests/", http.StatusTooManyRequests, sdk.ErrTryAgain},
		{"/blobs/", http.StatusBadGateway, sdk.ErrTryAgain},
		{"/blobs/", http.StatusForbidden, sdk.ErrDenied},
		// A lost layer must not pass for a missing file.
		{"/blobs/", http.StatusNotFound, nil},
	} {
		registry.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			if strings.Contains(request.URL.Path, c.part) {
				w.WriteHeader(c.status)
			} else {
				next.ServeHTTP(w, request)
			}
		})
		wantFailure(t, readLatest(t, plain(registry)), c.kind, registry.Host+"/lib")
	}
	_, err := open(t, plain(registry)).Stat(t.Context(), "sha256:"+strings.Repeat("0", 64), "version")
	wantFailure(t, err, nil, "no longer has")
}

func TestAnIndexNeedsAZip(t *testing.T) {
	registry := registrytest.New(t)
	registry.Push("lib/index", "1.0.0", map[string]string{"version": "1"})
	wantFailure(t, readLatest(t, index(registry)), nil, "no index of releases")
}

func TestAFolderPushedByOras(t *testing.T) {
	registry, dir := registrytest.New(t), t.TempDir()
	expect.OK(t, os.Mkdir(filepath.Join(dir, "docs"), 0o755))
	for name, content := range map[string]string{"version": "from oras", "docs/a.txt": "a"} {
		expect.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	digest := registry.OrasPush(dir, "lib", "latest", ".")
	config := plain(registry)
	config.Ignore = "docs/\n"
	repository := open(t, config)
	wantVersionAt(t, repository, sdk.Ref{}, "from oras")
	if entries, err := repository.List(t.Context(), digest, "."); err != nil || len(entries) != 1 {
		t.Errorf("List = %+v, %v", entries, err)
	}
}
