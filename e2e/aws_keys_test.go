package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// kmsModule stands for the real one. Its key is made beforehand, and it only names the alias.
const kmsModule = `variable "prefix" {}
variable "alias" {}
variable "keys" { default = 1 }
resource "terraform_data" "key" { count = var.keys }
`

const kmsOutputs = `output "config_alias_arn" { value = var.keys > 0 ? var.alias : null }
output "telemetry_alias_arn" { value = null }
`

func newKMSWorld(t *testing.T) awsWorld {
	w := newAWSWorld(t)
	w.release("v1.1.0", map[string]string{"modules/test/kms/main.tf": kmsModule, "modules/test/kms/outputs.tf": kmsOutputs})
	w.env = append(w.env, "PIPELINE_TYPE=local")
	return w
}

// newAlias makes a key, and returns the input that names it.
func (w awsWorld) newAlias(name string) string {
	key := w.account.CLI("kms", "create-key", "--query", "KeyMetadata.Arn", "--output", "text")
	w.account.CLI("kms", "create-alias", "--alias-name", "alias/"+name, "--target-key-id", key)
	return fmt.Sprintf("alias: %q", key[:strings.LastIndex(key, ":")]+":alias/"+name)
}

// keyOfState returns the alias that a step's state is under, or "None".
func (w awsWorld) keyOfState(step string) string {
	id := w.account.CLI("s3api", "head-object", "--bucket", w.bucket, "--key", "dev-"+step+"/terraform.tfstate", "--query", "SSEKMSKeyId", "--output", "text")
	return id[strings.LastIndex(id, "/")+1:]
}

func TestAWSKeysCoverStatesAndParametersUntilTheyAreDestroyed(t *testing.T) {
	w := newKMSWorld(t)
	first, second, app := step("k1", "kms", w.newAlias("one")), step("k2", "kms", w.newAlias("two")), step("app", "app", "")
	w.configure(first, second)
	w.ok("run")
	w.configure(first, second, app)
	w.ok("run")
	expect.Equal(t, "the state's key", w.keyOfState("app"), "one")
	w.ok("add-custom", "--key", "token", "--value", "hunter22")
	if used := w.account.CLI("ssm", "describe-parameters", "--query", "Parameters[0].KeyId", "--output", "text"); !strings.HasSuffix(used, "alias/one") {
		t.Errorf("the parameter is under %s", used)
	}

	// The first module can be destroyed at any time once it has left the config.
	w.configure(second, app, step("late", "app", ""))
	w.ok("run").says("Updated parameter token: encrypt with alias/aws/ssm")
	expect.Equal(t, "the keys of an old and a new state", w.keyOfState("app")+" "+w.keyOfState("late"), "None two")

	w.ok("destroy", "--yes", "--steps", "k2")
	expect.Equal(t, "the keys after destroy", w.keyOfState("late")+" "+w.keyOfState("k2"), "None None")
	w.configure(app, step("late", "app", ""))
	expect.Equal(t, "the run afterwards", w.roll(0, "run"), "app:unchanged late:unchanged")
}

func TestAWSKeysAreNotRemovedWhileTheBucketIsUnderThem(t *testing.T) {
	w := newKMSWorld(t)
	alias := w.newAlias("one")
	w.configure(step("keys", "kms", alias))
	w.ok("run")
	w.configure(step("keys", "kms", alias+", keys: 0"))
	approval := "keys=" + w.plan().Steps[0].Digest

	w.exits(1, "run", "--approve", approval).says("nothing was applied", "module.m.terraform_data.key[0]", "stop encrypting").omits("Destroying")
	w.ok("run", "--approve", approval).says("Destroying").omits("Updated bucket")
	expect.Equal(t, "the state's key", w.keyOfState("keys"), "None")

	w.configure(step("keys", "kms", alias))
	w.ok("run").says("Updated bucket")
}

func TestAWSInheritedKeysAreLeftWhenTheFirstRunDropsTheirModule(t *testing.T) {
	w := newKMSWorld(t)
	w.configure(step("keys", "kms", w.newAlias("one")))
	w.ok("run")
	// What remains is what the Infralib agent leaves: a bucket under the key, and no record of that.
	w.account.CLI("s3", "rm", "--recursive", "s3://"+w.bucket+"/terrace/")

	// Another module's name, or it would look like the step that left.
	w.configure(strings.Replace(step("app", "app", ""), "name: m", "name: own", 1))
	w.ok("run").says("stop encrypting")
	expect.Equal(t, "the keys of both states", w.keyOfState("keys")+" "+w.keyOfState("app"), "None None")
}
