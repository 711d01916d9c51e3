package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/kubetest"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
)

// publishEcho commits a folder whose output is this text, and returns the commit.
func (w *world) publishEcho(tag, text string) string {
	w.release(tag, map[string]string{"echo/main.tf": strings.Replace(echoModule, `"a"`, `"`+text+`"`, 1)})
	return w.repo.Git("rev-parse", "HEAD")
}

func TestUnitsReadCommitsThatUpdateLocksMoves(t *testing.T) {
	w := newUnitWorld(t)
	first := w.publishEcho("v2.0.0", "first")
	w.ok("add-custom", "-e", "dev", "--key", "login", "--value", `{"username": "ci", "password": "secret-of-the-repository"}`)
	w.write("repository.yaml", fmt.Sprintf("apiVersion: gitops.nyl/v1\nkind: GitRepository\nmetadata: {name: shared}\nspec: {repoURL: '%s', secretRef: {name: login}}\n",
		w.repo.ServeBasicAuth("ci", "secret-of-the-repository")))
	for _, args := range [][]string{{"init", "-q", "-b", "trunk"}, {"add", "echo"}, {"-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "echo"}} {
		git := exec.Command("git", args...)
		git.Dir, git.Env = w.dir, w.env
		w.check(git.Run())
	}
	w.write("echo/main.tf", "this is not committed")
	w.declare(
		unit("locked", echoes, "source:", "  path: /echo", "  repositoryRef: {name: shared}", "  revision: main # moves", "  commit: "+first+"   # stays"),
		unit("tagged", echoes, "source: {path: echo, repository: {repoURL: '"+w.url+"'}, revision: v2.0.0}"),
		unit("committed", echoes, "source: {path: echo, revision: trunk}"))
	second := w.publishEcho("v2.1.0", "second")
	w.ok("plugin", "lock", "-e", "dev")
	expect.Text(t, "the lock", w.read(filepath.Join(w.dir, "terrace.lock")), "git", "local")
	w.reconcile(0)
	expect.Equal(t, "outputs", []string{w.echoed("locked"), w.echoed("tagged"), w.echoed("committed")}, []string{`"first"`, `"first"`, `"a"`})

	before := w.read(filepath.Join(w.dir, "units.yaml"))
	w.exits(2, "unit", "update-locks", "--check")
	w.ok("unit", "update-locks", "locked").says(second)
	expect.Equal(t, "the file", w.read(filepath.Join(w.dir, "units.yaml")), strings.Replace(before, first, second, 1))
	expect.Equal(t, "the next run", w.reconcile(0), "committed:skipped locked:applied tagged:skipped")

	w.release("v2.2.0", map[string]string{"README.md": "no unit's file"})
	w.ok("unit", "update-locks")
	expect.Equal(t, "a new commit with the same files", w.reconcile(0), "committed:skipped locked:skipped tagged:skipped")
	w.wantNowhere("secret-of-the-repository")
}

func TestTheControllersInputsReachTheToolAndAreGoneAfterwards(t *testing.T) {
	w := newUnitWorld(t)
	seen := t.TempDir()
	w.release("v2.0.0", map[string]string{
		"stack/main.tf": "replaced by the template",
		"stack/main.tf.tpl": `{{ range list "values" "plain" "single" "region" "renamed" "zone" "fail" }}variable "{{ . }}" {}
{{ end }}resource "terraform_data" "look" {
  triggers_replace = var.fail
  provisioner "local-exec" {
    command = "cat keys/key.json $HOME/.config/login $TF_CLI_CONFIG_FILE >'` + seen + `/files'; ls .. >'` + seen + `/tree'; exit ${var.fail}"
  }
}
output "value" { value = [{{ .Values.big }}, {{ .Values.name | upper | quote }}, var.plain, length(var.single), var.region, length(var.renamed), var.zone] }
`,
		"zone.tfvars": `zone = "from-the-file"`, "notes.md": "ignored",
	})
	for name, content := range map[string]string{
		"team_settings": `{"region": "eu", "zone": "from-the-map"}`,
		"team_tokens":   `{"one": "first-secret", "two": "second-secret!", "unlisted": "third-secret"}`,
		"team_files":    `{"key": "mapped-to-the-workspace", "login": "mapped-to-the-home"}`,
		"team_cli":      `{"own.tfrc": "# lent-cli-config"}`,
	} {
		w.ok("add-custom", "-e", "dev", "--key", name, "--value", content)
	}
	declare := func(fail int) {
		w.declare(object("stack", "source: {git: {url: '"+w.url+"', ref: {semver: '>=2.0.0'}, ignore: '*.md'}}", "path: ./stack", "approvePlan: auto",
			"values: {big: 9007199254740993, name: shop}", "tfVarsFiles: [zone.tfvars]", "outputs: {value: {type: array}}",
			fmt.Sprintf("vars: [{name: fail, value: %d}, {name: plain, value: [1]}, {name: region, value: overridden}, {name: single, valueFrom: {secretKeyRef: {name: tokens, key: one}}}]", fail),
			"varsFrom: [{kind: ConfigMap, name: settings}, {kind: Secret, name: tokens, varsKeys: ['two:renamed']}, {kind: Secret, name: absent, optional: true}]",
			"fileMappings: [{secretRef: {name: files, key: key}, location: workspace, path: keys/key.json}, {secretRef: {name: files, key: login}, location: home, path: .config/login}]",
			"cliConfigSecretRef: {name: cli}"))
	}
	secrets := []string{"first-secret", "second-secret", "mapped-to-the", "lent-cli-config"}
	declare(1)
	w.exits(1, "unit", "reconcile").omits(secrets...)
	w.wantNowhere(secrets...)
	declare(0)
	w.ok("unit", "reconcile").omits(secrets...)
	w.wantNowhere(secrets...)
	expect.Equal(t, "the files", w.read(filepath.Join(seen, "files")), "mapped-to-the-workspacemapped-to-the-home# lent-cli-config")
	expect.Equal(t, "the tree", strings.Fields(w.read(filepath.Join(seen, "tree"))), []string{"modules", "providers", "stack", "zone.tfvars"})
	expect.Equal(t, "the variables", w.echoed("stack"), `[9007199254740993,"SHOP",[1],12,"eu",14,"from-the-file"]`)
	expect.Equal(t, "the revision", w.units()["stack"].Applied, "v2.0.0@sha1:"+w.repo.Git("rev-parse", "HEAD"))
}

func TestTheControllersSourcesTakeTheirCredentialsFromACluster(t *testing.T) {
	w, cluster := newUnitWorld(t), kubetest.Shared(t)
	w.publishEcho("v2.0.0", "from-git")
	private := w.repo.Serve(gittest.RequireBearerToken("token-of-argo", w.repo.Handler()))
	ssh, open := w.repo.ServeSSH(), w.url
	registry := w.useRegistry()
	registry.Push("infra", "1.2.0", map[string]string{"echo/main.tf": echoModule})
	cluster.Accept("units")
	w.addToPluginPath("./plugins/kubernetes/cmd/terrace-plugin-kubernetes")
	w.env = append(w.env, "KUBECONFIG="+cluster.Kubeconfig(t, "units"))
	for _, document := range []string{
		"kind: Namespace\nmetadata: {name: team}",
		"kind: Namespace\nmetadata: {name: units-argo}",
		fmt.Sprintf("kind: Secret\nmetadata: {name: creds, namespace: units-argo, labels: {argocd.argoproj.io/secret-type: repo-creds}}\nstringData: {url: %q, bearerToken: token-of-argo}", private[:strings.LastIndex(private, "/")]),
		fmt.Sprintf("kind: Secret\nmetadata: {name: ssh, namespace: team}\nstringData: {identity: %q, known_hosts: %q}", ssh.KeyFile, ssh.KnownHosts),
		fmt.Sprintf("kind: Secret\nmetadata: {name: pull, namespace: team}\nstringData: {.dockerconfigjson: %q}", registry.DockerConfig()),
	} {
		cluster.Apply(t, "apiVersion: v1\n"+document)
	}
	w.environment("dev", "secretStore: {kubernetes: {argocdNamespace: units-argo}}")
	sourced := func(name, source string) string {
		return object(name, "source: "+source, "path: echo", "approvePlan: auto", echoes)
	}
	w.declare(
		sourced("argo", "{git: {url: '"+private+"', useArgoCDRepoCredentials: true}}"),
		sourced("anonymous", "{git: {url: '"+open+"', useArgoCDRepoCredentials: true, ref: {branch: main}}}"),
		sourced("ssh", "{git: {url: '"+ssh.URL+"', secretRef: {name: ssh}}}"),
		sourced("oci", "{oci: {url: '"+registry.URL("infra")+"', ref: {semver: ^1.0}, secretRef: {name: pull}}}"))
	expect.Equal(t, "the run", w.reconcile(0), "anonymous:applied argo:applied oci:applied ssh:applied")
	expect.Text(t, "the artifact's revision", w.units("oci")["oci"].Applied, "1.2.0@sha256:")
	w.wantNowhere("token-of-argo", "PRIVATE KEY")

	w.declare(sourced("argo", "{git: {url: '"+private+"'}}"))
	w.exits(1, "unit", "reconcile", "argo").says("units.yaml:")
}

// Each source has its folder only if the field under test has its effect.
func TestEachWayToASourceLeadsToItsFolder(t *testing.T) {
	w := newUnitWorld(t)
	commit := w.publishEcho("v2.0.0", "first")
	w.repo.Git("update-ref", "refs/pull/1/head", commit)
	w.repo.Git("branch", "old")
	w.repo.Remove("echo")
	w.repo.Release("v2.1.0")
	parent := gittest.New(t)
	parent.Write(map[string]string{".gitmodules": fmt.Sprintf("[submodule \"sub\"]\npath = sub\nurl = %s\n", w.url)})
	parent.Git("add", ".gitmodules")
	parent.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+",sub")
	parent.Git("commit", "--message", "sub")
	private, ca := w.repo.ServeTLS()
	ssh, registry := w.repo.ServeSSH(), registrytest.NewWith(t, registrytest.Options{Public: true, HTTP: true})
	w.addToPluginPath("./plugins/sources/oci/cmd/terrace-plugin-oci")
	artifact := registry.Push("infra", "first", map[string]string{"echo/main.tf": echoModule})
	w.ok("add-custom", "-e", "dev", "--key", "keys", "--value", fmt.Sprintf(`{"ca.crt": %q, "identity": %q, "insecureIgnoreHostKey": "true"}`, ca, ssh.KeyFile))

	documents := []string{object("submodule", "source: {git: {url: '"+parent.ServeHTTP()+"', recurseSubmodules: true}}", "path: sub/echo",
		"vars: [{name: note, valueFrom: {configMapKeyRef: {name: keys, key: absent, optional: true}}}]")}
	for name, source := range map[string]string{
		"commit": "git: {url: '" + w.url + "', ref: {commit: '" + commit + "', tag: v2.1.0}}",
		"name":   "git: {url: '" + w.url + "', ref: {name: refs/pull/1/head, semver: ^2}}",
		"ca":     "git: {url: '" + private + "', ref: {branch: old}, secretRef: {name: keys}}",
		"ssh":    "git: {url: '" + ssh.URL + "', ref: {tag: v2.0.0, branch: main}, secretRef: {name: keys}}",
		"tag":    "oci: {url: '" + registry.URL("infra") + "', insecure: true, ref: {tag: first}}",
		"digest": "oci: {url: '" + registry.URL("infra") + "', insecure: true, ref: {digest: '" + artifact.Digest + "', tag: absent}}",
	} {
		documents = append(documents, object(name, "source: {"+source+"}", "path: echo"))
	}
	w.declare(documents...)
	w.ok("unit", "validate")
}

func TestAWatchFollowsItsSourcesAndStopsCleanly(t *testing.T) {
	w := newUnitWorld(t)
	w.publishEcho("v2.0.0", "first")
	watched := object("dns", "source: {git: {url: '"+w.url+"'}, interval: 1s}", "path: echo", "approvePlan: auto", echoes)
	broken := object("broken", "source: {git: {url: '"+w.url+"', ref: {tag: absent}}}", "retryInterval: 1s")
	// The reader's own interval is far too long to explain its runs.
	w.declare(watched, broken, unit("reader", from("dns"), echoes, "interval: 24h"))
	watch := w.start("unit", "reconcile", "--watch")
	reads := func(text string) func() bool {
		return func() bool { return exists(w.object("terrace/steps/reader.json")) && w.echoed("reader") == text }
	}
	watch.until("the reader had the first commit", reads(`"first"`))
	w.publishEcho("v2.1.0", "second")
	watch.until("the reader had the second commit", reads(`"second"`))
	w.check(watch.cmd.Process.Signal(os.Interrupt))
	watch.wait().exited(0).says("warning: broken:", "Stopped watching")
	expect.Equal(t, "the lease", exists(w.object("terrace/lease.json")), false)
	expect.Equal(t, "runs in the history", len(w.tree(w.object("terrace/history"))), 4)
}
