package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

type listedSources struct {
	Format  int
	Sources []struct {
		Version, Revision, Signer string
		Releases, Modules         []string
		Forced, Verified          bool
	}
}

func TestAnSSHSourceFollowsItsRefAndLendsItsKey(t *testing.T) {
	w := newWorld(t)
	testkit.Program(t, "ssh")
	server := w.repo.ServeSSH()
	w.url = server.URL
	w.release("v1.1.0", map[string]string{
		"inner/main.tf":              `resource "terraform_data" "inner" {}`,
		"modules/test/app/nested.tf": fmt.Sprintf(`module "inner" { source = "git::%s//inner?ref=v1.1.0" }`, w.url),
		"modules/test/app/draft.tf":  "no HCL {",
	})
	w.release("v2.0.0", extra("app", "more"))
	w.ok("add-custom", "--cloud", "local", "--key", "key", "--value", server.KeyFile)
	const login = "    ssh_key: '{{ .output-custom.key }}'\n    ref: {semver: ^1, branch: main}\n    ignore: draft.*\n"
	steps := step("net", "app", "") + fmt.Sprintf("  - {name: ext, type: terraform, modules: [{name: m, source: 'git::%s//modules/test/other'}]}\n", w.url)
	w.configureWith(login+"    known_hosts: "+strconv.Quote(w.repo.ServeSSH().KnownHosts)+"\n  - url: ./", steps)
	listed := decode[listedSources](w.exits(1, "source", "list", "--json").says("not in known_hosts"))
	expect.Equal(t, "the source beside a failed one", listed.Sources[1].Version, "local")

	w.configureWith(login+"    known_hosts: "+strconv.Quote(server.KnownHosts), steps)
	w.ok("run", "--logging", "debug").omits(server.KeyFile[100:140])
	expect.Equal(t, "resources", w.resources("net"), []string{"inner", "item"})
	expect.Equal(t, "versions", w.versions(), "v1.1.0 ")
	source := decode[listedSources](w.ok("source", "list", "--json", "--prefix", "dev", "--cloud", "local")).Sources[0]
	expect.Equal(t, "the list", fmt.Sprint(source.Releases, source.Modules, source.Forced, source.Verified), "[v1.0.0 v1.1.0 v2.0.0] [test/app test/other] true false")
	w.ok("source", "list").says("v1.1.0@sha1:"+w.repo.Git("rev-parse", "v1.1.0^{commit}"), "not checked")
}

func TestAMovedTagIsReportedUntilItIsApplied(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""))
	w.ok("run")
	applied := w.repo.Git("rev-parse", "v1.0.0")
	w.release("moved", extra("app", "more"))
	w.repo.Git("tag", "--force", "v1.0.0")
	w.ok("validate").says("config.yaml:4", "has moved from "+applied)
	w.check(os.RemoveAll(filepath.Join(w.home, "cache")))
	w.ok("run").says("was applied as " + applied)
	w.ok("plan").omits("has moved")
}

func TestWhatASourceCannotDoIsRefusedWithItsLine(t *testing.T) {
	w := newWorld(t)
	w.repo.Symlink("modules/test/other/leak", "../../../../outside")
	w.repo.Release("v1.1.0")
	for keys, phrase := range map[string]string{
		"verify_signature: true": "config.yaml:5: verify_signature: is for an OCI registry",
		"ref: {branch: v1.0.0}":  "there is no branch v1.0.0",
		"ref: {semver: ^2}":      "no tag is in the range ^2",
	} {
		w.configureWith("    "+keys, step("net", "app", ""))
		w.exits(1, "run").says("config.yaml:5", phrase)
	}
	w.configure(step("net", "other", ""))
	w.exits(1, "run").says("modules/test/other/leak", "leaves the source")
	w.exits(1, "run", "--offline-trust-bundle", "config.yaml").says("is not JSON")
	expect.Equal(t, "OpenTofu's runs", w.tofuRuns(), nil)
}

func TestABearerTokenReachesAJob(t *testing.T) {
	const token = "bearer-5d1c9e"
	w := newAWSWorld(t)
	w.url = w.repo.Serve(gittest.RequireBearerToken(token, w.repo.Handler()))
	w.release("v1.1.0", map[string]string{
		"inner/main.tf":              `resource "terraform_data" "inner" {}`,
		"modules/test/app/nested.tf": fmt.Sprintf(`module "inner" { source = "git::%s//inner?ref=v1.1.0" }`, w.url),
	})
	w.configureWith("    bearer_token: "+token, step("net", "app", "", "manual_approve_run: reject"))
	w.exits(1, "run").says("terraform_data.inner", "rejected").omits(token)
}

func TestASourceIsReachedThroughAProxy(t *testing.T) {
	w := newWorld(t)
	// A proxy gets the whole URL, so the repository's own server can be one.
	proxy := strings.TrimSuffix(w.url, "/modules")
	w.url, w.env = "http://git.invalid/modules", append(w.env, "HTTP_PROXY="+proxy, "NO_PROXY=", "no_proxy=")
	w.configure(step("net", "app", ""))
	w.ok("source", "list").says("v1.0.0@sha1:")
}
