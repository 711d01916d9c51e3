package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestNotifiersHearOfApprovalsFailuresAndDrift(t *testing.T) {
	w := newWorld(t)
	w.ok("plugin", "install", w.exampleNotifier())
	usual, heard := w.webhook()
	drifts, drifted := w.webhook()
	notifications := fmt.Sprintf("notifications:\n  - {name: usual, mattermost: {webhook_url: %q}}\n"+
		"  - {name: drift, message_types: [drift], mattermost: {webhook_url: %q}}", usual, drifts)
	outside := filepath.Join(t.TempDir(), "outside")
	w.check(os.WriteFile(outside, []byte("as applied"), 0o600))
	w.write("config/net/include/watch.tf", `resource "terraform_data" "watch" { input = file("`+outside+`") }`)
	w.configureWith(notifications, step("net", "app", "", "manual_approve_run: always"))

	w.exits(3, "run")
	digest := w.status().Steps[0].Approval.Digest
	w.ok("run", "--approve", "net="+digest)
	w.ok("drift")
	expect.Text(t, "the default types", heard.String(), "2 to add", "terrace approve net "+digest, "was approved by")
	expect.Equal(t, "posts", []int{strings.Count(heard.String(), `"text"`), len(drifted.String())}, []int{2, 0})

	w.check(os.WriteFile(outside, []byte("by hand"), 0o600))
	w.exits(2, "drift")
	expect.Text(t, "the drift type", drifted.String(), "step net was changed outside terrace")

	w.ok("add-custom", "--key", "token", "--value", "planted-secret")
	w.configureWith(notifications, step("net", "app", `script: "echo quota {{ .output-custom.token }}; exit 1"`, "manual_approve_run: never"))
	w.exits(1, "run")
	expect.Text(t, "the failure", heard.String(), "step net failed", "quota (sensitive)")
}

func (w *world) exampleNotifier() string {
	return w.buildOutside("mattermost", w.repoFile("examples/notifier/main.go"))
}
