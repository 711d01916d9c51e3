package git

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func glob(t *testing.T, parts ...string) []string {
	t.Helper()
	matches, err := filepath.Glob(filepath.Join(parts...))
	if err != nil || len(matches) == 0 {
		t.Fatalf("nothing matches %q: %v", parts, err)
	}
	return matches
}

func TestFetchesOncePerOpenAndFollowsTheRemote(t *testing.T) {
	repo := released(t, "v1", "v2")
	config := sdk.SourceConfig{URL: repo.ServeHTTP(), CacheDir: t.TempDir()}
	first := open(t, config)
	if repo.Requests() != 0 {
		t.Error("Open reached the server")
	}
	wantVersionAt(t, first, "main", "v2")
	requests := repo.Requests()

	repo.Git("tag", "--delete", "v2")
	repo.Git("reset", "--hard", "v1")
	release(repo, "v3")
	repo.Git("tag", "--force", "v1")
	wantVersionAt(t, first, "v2", "v2")
	if repo.Requests() != requests {
		t.Error("one Open fetched twice")
	}

	second := open(t, config)
	if versions, err := second.Versions(t.Context()); err != nil || !slices.Equal(versions, []string{"v1", "v3"}) {
		t.Errorf("Versions = %q, %v", versions, err)
	}
	wantVersionAt(t, second, "main", "v3")
	wantVersionAt(t, second, "v1", "v3")
	wantVersionAt(t, first, "v1", "v1")
	if packs := glob(t, config.CacheDir, "*.git", "objects", "pack", "*.pack"); len(packs) != 2 {
		t.Errorf("want the first pack and an increment, got %q", packs)
	}
	repo.Git("--git-dir", glob(t, config.CacheDir, "*.git")[0], "fsck", "--full")

	requests = repo.Requests()
	wantVersionAt(t, open(t, config), "v3", "v3")
	if got := repo.Requests() - requests; got != 1 {
		t.Errorf("with nothing new it made %d requests, want the one for the refs", got)
	}
}

func TestADamagedCacheHeals(t *testing.T) {
	repo := released(t, "v1", "v2")
	url := repo.ServeHTTP()
	flipAll := func(content []byte) []byte {
		for i := 12; i < len(content); i += 9 {
			content[i] ^= 0x55
		}
		return content
	}
	halve := func(content []byte) []byte { return content[:len(content)/2] }
	for name, harm := range map[string]struct {
		pattern string
		change  func([]byte) []byte
	}{
		"pack gone":       {"objects/pack/*.pack", nil},
		"index gone":      {"objects/pack/*.idx", nil},
		"objects gone":    {"objects", nil},
		"refs gone":       {"packed-refs", nil},
		"pack cut":        {"objects/pack/*.pack", halve},
		"index cut":       {"objects/pack/*.idx", halve},
		"pack scrambled":  {"objects/pack/*.pack", flipAll},
		"index scrambled": {"objects/pack/*.idx", flipAll},
		"refs scrambled":  {"packed-refs", flipAll},
	} {
		t.Run(name, func(t *testing.T) {
			config := sdk.SourceConfig{URL: url, CacheDir: t.TempDir()}
			bystander := open(t, config)
			_, err := bystander.Versions(t.Context())
			expect.OK(t, err)
			path := glob(t, config.CacheDir, "*.git", harm.pattern)[0]
			content, _ := os.ReadFile(path)
			expect.OK(t, os.RemoveAll(path))
			if harm.change != nil {
				expect.OK(t, os.WriteFile(path, harm.change(content), 0o600))
			}
			for _, repository := range []sdk.Repository{open(t, config), bystander} {
				wantVersionAt(t, repository, "v1", "v1")
				wantVersionAt(t, repository, "v2", "v2")
			}
		})
	}
}

func TestRepoPath(t *testing.T) {
	url := released(t, "v1").ServeHTTP()
	own := sdk.SourceConfig{URL: url, CacheDir: t.TempDir(), RepoPath: filepath.Join(t.TempDir(), "new")}
	wantVersionAt(t, open(t, own), "v1", "v1")
	glob(t, own.RepoPath, "*.git", "packed-refs")
	if left, _ := os.ReadDir(own.CacheDir); len(left) > 0 {
		t.Errorf("the cache is also in %v", left)
	}

	clone := released(t, "mine")
	before := snapshot(t, clone.Dir)
	for _, path := range []string{clone.Dir, filepath.Join(clone.Dir, ".git")} {
		wantVersionAt(t, open(t, sdk.SourceConfig{URL: url, RepoPath: path}), "v1", "v1")
	}
	if !maps.Equal(before, snapshot(t, clone.Dir)) {
		t.Error("somebody's clone was altered")
	}
}

func snapshot(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	expect.OK(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

// The server stands in for Azure DevOps, which refuses a client without multi_ack.
func TestAzureDevOps(t *testing.T) {
	repo := released(t, "v1")
	url := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if request.Method == http.MethodPost && (!bytes.Contains(body, []byte("multi_ack")) || bytes.Contains(body, []byte("have "))) {
			http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
			return
		}
		request.Body, request.URL.Path = io.NopCloser(bytes.NewReader(body)), strings.TrimPrefix(request.URL.Path, "/org/_git")
		repo.Handler().ServeHTTP(w, request)
	}))
	config := sdk.SourceConfig{URL: strings.Replace(url, "/modules", "/org/_git/modules", 1), CacheDir: t.TempDir()}
	wantVersionAt(t, open(t, config), "v1", "v1")
	release(repo, "v2")
	wantVersionAt(t, open(t, config), "v2", "v2")
}
