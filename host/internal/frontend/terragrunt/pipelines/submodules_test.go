package pipelines

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestPrivateSubmodules(t *testing.T) {
	const key = "http.extraheader"
	header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("job:token"))
	withToken := func(r *gittest.Repo, args ...string) { r.Git(append([]string{"-c", key + "=" + header}, args...)...) }
	inner, shared, repo := gittest.New(t), gittest.New(t), gittest.New(t)
	inner.Write(map[string]string{"file": "inner"})
	inner.Release("v1")
	innerURL, sharedURL := inner.ServeBasicAuth("job", "token"), shared.ServeBasicAuth("job", "token")
	shared.Write(map[string]string{"file": "old"})
	withToken(shared, "submodule", "--quiet", "add", innerURL, "inner")
	shared.Release("v1")
	withToken(repo, "submodule", "--quiet", "add", "--name", "its.name", sharedURL, "vendor/shared")
	withToken(repo, "submodule", "--quiet", "update", "--init", "--recursive")
	repo.Release("old")

	c := clone{top: repo.Dir, env: append(testkit.TofuEnv(t), "GIT_TERMINAL_PROMPT=0")}
	checkOut := func(commit string) (string, error) {
		dir := filepath.Join(t.TempDir(), "checkout")
		err := c.checkOut(t.Context(), commit, dir)
		outer, _ := os.ReadFile(filepath.Join(dir, "vendor/shared/file"))
		nested, _ := os.ReadFile(filepath.Join(dir, "vendor/shared/inner/file"))
		expect.OK(t, c.removeCheckout(t.Context(), dir))
		return string(outer) + " " + string(nested), err
	}
	has := func(what, commit, want string) {
		t.Helper()
		got, err := checkOut(commit)
		expect.OK(t, err)
		expect.Equal(t, what, got, want)
	}
	has("what the clone has, with no token left", "old", "old inner")

	shared.Write(map[string]string{"file": "new"})
	shared.Release("v2")
	repo.Git("update-index", "--cacheinfo", "160000,"+shared.Git("rev-parse", "HEAD")+",vendor/shared")
	repo.Git("commit", "--quiet", "--message", "newer")
	_, err := checkOut("HEAD")
	expect.Error(t, err, "the submodule vendor/shared", "submodules: recursive")

	// Newer versions of actions/checkout keep the token in a file that the clone's config includes.
	tokens := filepath.Join(t.TempDir(), "tokens")
	for _, url := range []string{innerURL, sharedURL} {
		repo.Git("config", "--file", tokens, "http."+url+".extraheader", header)
	}
	gitDir := repo.Git("rev-parse", "--absolute-git-dir")
	repo.Git("config", "includeIf.gitdir:"+gitDir+".path", tokens)
	has("a commit that the clone lacks", "HEAD", "new inner")

	expect.OK(t, os.RemoveAll(filepath.Join(gitDir, "modules")))
	has("submodules that the clone lacks", "HEAD", "new inner")
}
