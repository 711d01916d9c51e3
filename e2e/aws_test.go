package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

var here = []string{"--pipeline-type", "local"}

func TestAWSEnvironmentFromRunToDeleteOnThisMachine(t *testing.T) {
	w := newAWSWorld(t)
	w.publishAWSModule()
	const policy = "manual_approve_update: removes"
	w.configure(step("net", "feeder", "", policy), step("app", "aws", `value: "{{ .output.net.m.value }} in {{ .agent.accountId }}"`, policy))
	w.env = append(w.env, "PIPELINE_TYPE=local")

	expect.Equal(t, "run", w.roll(0, "run"), "net:applied app:applied")
	w.ok("doctor")
	w.exits(1, "doctor", "--pipeline-type", "cloud").says("cloud jobs lack", "dev-build-", "--pipeline-type local")
	expect.Equal(t, "the resource", w.parameter("/made/dev-app-m"), "first /made/dev-net-m in "+w.account.Account)
	expect.Equal(t, "backend.conf", w.stored("steps/dev-net/backend.conf"), fmt.Sprintf(
		"bucket=%q\ndynamodb_table=\"dev-%s\"\nencrypt=\"true\"\nkey=\"dev-net/terraform.tfstate\"\n", w.bucket, w.account.Account))

	w.publishSecondEdition()
	expect.Equal(t, "update", w.roll(0, "update"), "net:applied app:applied")
	expect.Equal(t, "the updated resource", w.parameter("/made/dev-app-m"), "second /made/dev-net-m in "+w.account.Account)

	before := w.mutations()
	w.exits(1, "delete", "--yes", "--delete-bucket").says("nothing was deleted", "dev-app/terraform.tfstate", "terrace destroy")
	expect.Equal(t, "changes by the refused delete", w.mutations(), before)

	expect.Equal(t, "destroy", w.roll(0, "destroy", "--yes"), "app:destroyed net:destroyed")
	w.ok("delete", "--yes").says("Kept", "dev-"+w.account.Account)
	expect.Equal(t, "after delete", w.account.Inventory(), []string{"bucket " + w.bucket, "table dev-" + w.account.Account})
	w.ok("delete", "--yes", "--delete-bucket")
	expect.Equal(t, "after --delete-bucket", w.account.Inventory(), nil)
	expect.Equal(t, "builds", len(w.account.Builds()), 0)
	w.ok("delete", "--yes", "--delete-bucket").says("No resource needs a change")
}

func TestAWSGuardsAgainstTheWrongCredentials(t *testing.T) {
	w := newAWSWorld(t)
	w.configureWith(`account: "012345678901"`, step("net", "app", ""))
	w.exits(1, "run").says("config.yaml:5", "for account 012345678901", w.account.Account)

	w.configure(step("net", "app", ""))
	w.exits(1, "destroy", "--yes").says(w.bucket, "does not exist")
	w.exits(1, "plan").says("does not exist", "terrace bootstrap --start=false")
	p := w.start("run", "--skip-bucket-creation-delay=false")
	p.untilSaid("It is created in 10s")
	w.check(p.cmd.Process.Signal(syscall.SIGINT))
	p.wait().exited(1)
	expect.Equal(t, "changes", w.mutations(), 0)
}

func TestAccountIsCheckedOnAnyBackend(t *testing.T) {
	w := newWorld(t)
	w.configureWith("account: prod", step("net", "app", ""))
	w.exits(1, "run").says("for account prod", "are for local")
	expect.Equal(t, "the bucket", w.tree(w.buckets), nil)
	w.ok("run", "--local-account", "prod")
	w.exits(1, "status", "--prefix", "dev", "--cloud", "local").says("for account prod")
}
