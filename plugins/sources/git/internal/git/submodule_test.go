package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/sdk"
)

// link commits a submodule, and returns the commit.
func link(repo *gittest.Repo, path, url, commit string) string {
	repo.Git("config", "--file", ".gitmodules", "submodule."+path+".path", path)
	repo.Git("config", "--file", ".gitmodules", "submodule."+path+".url", url)
	repo.Git("add", ".gitmodules")
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
	repo.Git("commit", "--message", path)
	return repo.Git("rev-parse", "HEAD")
}

func TestSubmodulesGetCredentialsOnlyOnTheSameServer(t *testing.T) {
	top, near, far := released(t, "top"), released(t, "near"), released(t, "far", "later")
	elsewhere := far.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Errorf("%s carried the credentials", request.URL)
		}
		far.Handler().ServeHTTP(w, request)
	}))
	revision := link(top, "modules/a", "../near.git", link(near, "vendor", elsewhere, far.Git("rev-parse", "far")))
	url := top.Serve(gittest.RequireBasicAuth("robot", "s3cret", near.Beside("near", top.Handler())))
	repository := open(t, sdk.SourceConfig{URL: url, Username: "robot", Password: "s3cret", Submodules: true, Ignore: ".gitmodules\n/modules/a/version"})
	if got, err := repository.ReadFile(t.Context(), revision, "modules/a/vendor/version"); err != nil || string(got) != "far" {
		t.Errorf("the nested submodule holds %q, %v", got, err)
	}

	flat := released(t, "top")
	flat.Write(map[string]string{"modules/a/vendor/version": "far"})
	flat.Release("flat")
	var got, want bytes.Buffer
	expect.OK(t, repository.Archive(t.Context(), revision, []string{"."}, &got))
	expect.OK(t, open(t, sdk.SourceConfig{URL: "file://" + flat.Dir}).Archive(t.Context(), flat.Git("rev-parse", "HEAD"), []string{"."}, &want))
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Error("the archive differs from that of the same files in one repository")
	}
}

func TestABrokenSubmoduleFailsByName(t *testing.T) {
	top, other := released(t, "top"), released(t, "other")
	unknown := strings.Repeat("1", 40)
	link(top, "local", other.Dir, other.Git("rev-parse", "HEAD"))
	top.Git("update-index", "--add", "--cacheinfo", "160000,"+unknown+",unlisted")
	revision := link(top, "unpushed", other.ServeHTTP(), unknown)
	repository := open(t, sdk.SourceConfig{URL: top.ServeHTTP(), Submodules: true})
	for path, phrase := range map[string]string{"local": "a folder on this machine", "unlisted": "does not list it", "unpushed": "push it there"} {
		err := repository.Archive(t.Context(), revision, []string{path}, io.Discard)
		wantOutcome(t, err, phrase)
		if errors.Is(err, sdk.ErrNotFound) || !strings.Contains(err.Error(), "submodule "+path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestRelativeSubmoduleURLs(t *testing.T) {
	for parent, want := range map[string]string{
		"https://git.invalid/org/a.git": "https://git.invalid/org/b", "git@git.invalid:org/a": "git@git.invalid:org/b", "ssh://git@git.invalid:2222/a": "ssh://git@git.invalid:2222/b",
	} {
		if where, err := parseAddress(parent); err != nil || where.join("../b") != want {
			t.Errorf("../b of %s is %s, %v", parent, where.join("../b"), err)
		}
	}
}

func TestATreePastTheLimitIsRefusedByName(t *testing.T) {
	repo := released(t, "v1")
	tree := plumbing.NewHash(repo.Git("write-tree"))
	for range 3 {
		var entries strings.Builder
		for i := range 64 {
			fmt.Fprintf(&entries, "40000 d%02d\x00%s", i, tree[:])
		}
		repo.Write(map[string]string{"tree": entries.String()})
		tree = plumbing.NewHash(repo.Git("hash-object", "-w", "-t", "tree", "tree"))
	}
	revision := repo.Git("commit-tree", "-m", "wide", tree.String())
	wantOutcome(t, open(t, sdk.SourceConfig{URL: "file://" + repo.Dir}).Archive(t.Context(), revision, []string{"."}, io.Discard), "past the limit of 200000 files")
}
