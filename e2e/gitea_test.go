package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/giteatest"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// One test has all parts, because Gitea takes seconds to start.
func TestSourcesAndDestinationsOnARealGitHost(t *testing.T) {
	w := newWorld(t)
	registry := w.useRegistry()
	host := giteatest.Start(t, registrytest.Username, registrytest.Password)
	w.write("known_hosts", host.KnownHosts)
	w.env = append(w.env, "SSH_KNOWN_HOSTS="+filepath.Join(w.dir, "known_hosts"))
	overHTTPS, overSSH := host.NewRepository("modules")
	connect(w.repo, host, overHTTPS)
	w.repo.Git("push", "origin", "main", "v1.0.0")
	net, readToken := step("net", "app", ""), host.NewToken("read:repository")
	withToken := "    username: anybody\n    password: " + readToken

	t.Log("a source, with each kind of login")
	w.url = overHTTPS
	w.configure(net)
	w.exits(1, "validate").says("asks for credentials")
	w.configureWith("    bearer_token: "+readToken, net)
	w.ok("validate")
	w.url = overSSH
	w.configureWith(fmt.Sprintf("    ssh_key: %q", host.NewDeployKey("modules", true)), net)
	w.ok("validate")

	t.Log("a destination, with a token that may not write and a key that may")
	rendered, renderedOverSSH := host.NewRepository("rendered")
	w.url = overHTTPS
	w.configureWith(fmt.Sprintf("%s\ndestinations: [{name: d, git: {url: %q, username: anybody, password: %s}}]", withToken, rendered, readToken), net)
	w.exits(1, "run").says("destination d", "refused access").omits(readToken)
	w.configureWith(fmt.Sprintf("%s\ndestinations: [{name: d, git: {url: %q, key: %q}}]", withToken, renderedOverSSH, host.NewDeployKey("rendered", false)), net)
	w.ok("run").omits(readToken, "did not get")
	clone := gittest.New(t)
	connect(clone, host, rendered)
	clone.Git("fetch", "origin")
	expect.Text(t, "what was published", string(clone.Files("origin/apply", "steps")["steps/dev-net/main.tf"]), overHTTPS+".git//modules/test/app?ref=v1.0.0")

	t.Log("a file in Git LFS")
	lfs := testkit.Program(t, "git-lfs")
	w.repo.Git("config", "filter.lfs.clean", "'"+lfs+"' clean -- %f")
	w.release("v1.1.0", map[string]string{".gitattributes": "*.zip filter=lfs\n", "modules/test/app/function.zip": "the real content"})
	w.repo.Git("-c", "alias.large=!'"+lfs+"'", "large", "push", "origin", "main")
	w.repo.Git("push", "--no-verify", "origin", "main", "v1.1.0")
	w.configureWith(withToken, net)
	w.exits(1, "update").says("function.zip", "Git LFS pointer")

	t.Log("its registry")
	const packages = giteatest.Organization + "/lib"
	registry.PublishTo(host.Address)
	files := w.releasedFiles("v1.0.0")
	registry.Release(packages, "v1.0.0", files)
	other := w.otherMachine()
	other.useRegistry()
	other.url = registry.URL(packages)
	other.configure(net)
	other.exits(1, "validate").says("has no login for " + host.Address)
	other.configureWith("    username: "+registrytest.Username+"\n    password: "+host.NewToken("read:package"), net)
	other.ok("render", "--out", "out")
	expect.Text(t, "what is rendered", other.read(filepath.Join(other.dir, "out", "dev-net", "main.tf")), registry.URL(packages+"/test/app"))
}

func connect(repo *gittest.Repo, host *giteatest.Host, url string) {
	repo.Git("config", "http.sslCAInfo", host.CAFile)
	repo.Git("remote", "add", "origin", strings.Replace(url, "//", "//"+registrytest.Username+":"+registrytest.Password+"@", 1))
}
