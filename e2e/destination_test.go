package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/notifytest"
)

func TestDestinationsFollowPlansAndAppliesOverHTTPSAndSSH(t *testing.T) {
	w, overHTTPS, overSSH := newWorld(t), gittest.NewWritable(t), gittest.NewWritable(t)
	url, ca := overHTTPS.ServeTLSWith(gittest.RequireBasicAuth("ann", "planted-password", overHTTPS.Handler()))
	ssh := overSSH.ServeSSH()
	w.write("ca-certificates/git.pem", string(ca))
	w.write("config/net/include/notes/read.me", "included")
	configure := func(value string) {
		w.configureWith(fmt.Sprintf("destinations:\n  - {name: web, git: {url: %q, username: ann, password: planted-password, ca_file: git.pem, author_name: Robot}}\n"+
			"  - {name: shell, git: {url: %q, key: '{{ .output-custom.key }}'}}", url, ssh.URL), step("net", "app", `token: "{{ .output-custom.token }}", value: `+value))
	}
	configure("first")
	w.ok("add-custom", "--key", "token", "--value", "planted-input")
	w.ok("add-custom", "--key", "key", "--value="+w.read(filepath.Join(ssh.Home, ".ssh", "id_ed25519")))
	w.ok("validate")

	w.write("known_hosts", "")
	w.env = append(w.env, "SSH_KNOWN_HOSTS="+filepath.Join(w.dir, "known_hosts"))
	w.exits(1, "run").says("config.yaml:7", "destination shell", "not in known_hosts")
	w.exits(1, "doctor").says("can be written", "not in known_hosts")
	expect.Equal(t, "OpenTofu's plans", w.tofuRuns()["plan"], nil)

	w.write("known_hosts", w.read(filepath.Join(ssh.Home, ".ssh", "known_hosts")))
	w.ok("run", "--logging", "debug").omits("planted", "PRIVATE KEY", "did not get")
	w.ok("run")
	configure("second")
	w.ok("plan")
	w.exits(3, "run")
	for author, repo := range map[string]*gittest.Repo{"Robot": overHTTPS, "Entigo Infralib Agent": overSSH} {
		files := repo.Files("apply", ".")
		expect.Equal(t, "the files", slices.Sorted(maps.Keys(files)),
			[]string{"README.md", "steps/dev-net/backend.conf", "steps/dev-net/main.tf", "steps/dev-net/notes/read.me", "steps/dev-net/provider.tf"})
		expect.Text(t, "main.tf", string(files["steps/dev-net/main.tf"]), `"first"`, `"(sensitive)"`)
		expect.Text(t, "what is not applied", repo.Git("diff", "apply", "plan"), `"first"`, `"second"`)
		expect.Equal(t, "the authors", repo.Git("log", "--format=%an", "master..plan"), author+"\n"+author)
		expect.Equal(t, "secrets in the history", strings.Contains(repo.Git("log", "--all", "--patch"), "planted"), false)
	}

	w.ok("destroy", "--yes")
	expect.Equal(t, "what a destroy leaves", len(overSSH.Files("plan", "steps"))+len(overHTTPS.Files("apply", "steps")), 0)
}

func TestARefusedPushIsAWarningAndTheNextRunMakesUpForIt(t *testing.T) {
	w, repo := newWorld(t), gittest.NewWritable(t)
	refusing := repo.Serve(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/git-receive-pack") {
			reply.WriteHeader(http.StatusForbidden)
			return
		}
		repo.Handler().ServeHTTP(reply, request)
	}))
	w.configureWith(fmt.Sprintf("destinations: [{name: audit, git: {url: %q}}]", refusing), step("net", "app", ""))
	w.ok("run").says("destination audit did not get steps/dev-net (apply), steps/dev-net (plan)")
	w.configureWith(fmt.Sprintf("destinations: [{name: audit, git: {url: %q}}]", repo.ServeHTTP()), step("net", "app", ""))
	w.ok("run").omits("did not get")
	expect.Equal(t, "files", len(repo.Files("apply", "steps")), 3)
}

func TestInputsOfSensitiveVariablesReachNoCommitAndNoMessage(t *testing.T) {
	w, repo, api := newWorld(t).withNotifiers(), gittest.NewWritable(t), notifytest.API(t)
	var variables string
	for _, name := range []string{"literal", "logins", "code", "text", "pin"} {
		variables += fmt.Sprintf("variable %q {\n  sensitive = true\n  default = null\n}\n", name)
	}
	w.release("v1.1.0", map[string]string{
		"modules/test/app/secrets.tf":   variables + "variable \"passing\" {\n  ephemeral = true\n  default = null\n}\n",
		"modules/test/app/more.tf.json": `{"variable": {"from_json": {"sensitive": true, "default": null}}}`,
		"modules/test/app/agent.yaml":   `metadata: {pin: "is {{ .input.pin }}", literal: "is {{ .input.literal }}"}`,
		"modules/test/other/outputs.tf": strings.Replace(appOutputs, "var.token", `join("-", ["planted", "output"])`, 1),
	})
	w.write("config/net/m.yaml", `literal: planted-literal
shape: "from {{ .tinput.app.literal }}"
logins: {planted-key: [planted-item, true]}
code: |
  jsonencode({
    password = "planted-code", url = "https://ann:planted-part@${path.root}"
  })
text: |
  <<-EOT
    planted-text
  EOT
pin: Zq
passing: planted-ephemeral
from_json: planted-json
value: "after {{ .output.base.m.token }}"
token: "{{ .output.base.m.token }}"
`)
	const net = "  - {name: net, type: terraform, modules: [{name: m, source: test/app}]}\n"
	portal := "notifications:\n" + portalEntry(api, "")
	w.configureWith(fmt.Sprintf("destinations: [{name: audit, git: {url: %q}}]\n", repo.ServeHTTP())+portal, step("base", "other", ""), net)
	w.ok("run").omits("planted")
	expect.Text(t, "main.tf", string(repo.Files("plan", ".")["steps/dev-net/main.tf"]), `"from (sensitive)"`, `"after (sensitive)"`, "= \"(sensitive)\"\n  token ", `"dev-net-m"`)
	expect.Equal(t, "what is not applied", repo.Git("diff", "apply", "plan"), "")
	expect.Text(t, "the metadata", fmt.Sprint(api.Messages()), `"literal":"is (sensitive)","pin":"is (sensitive)"`)

	// OpenTofu quotes the line of main.tf that it finds fault with.
	w.write("config/net/m.yaml", "code: |\n  tonumber(\"planted-anew\")\n")
	w.configureWith(portal, step("base", "other", ""), net)
	w.exits(1, "run").says(`tonumber("(sensitive)")`)
	for line := range strings.Lines(repo.Git("log", "--all", "--patch") + fmt.Sprint(api.Messages())) {
		if strings.Contains(line, "planted") || strings.Contains(line, "Zq") {
			t.Errorf("a secret got out: %s", line)
		}
	}
}
