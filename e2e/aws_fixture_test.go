package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/awstest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// awsWorld is a machine with an administrator's credentials for an empty account.
type awsWorld struct {
	*world
	account *awstest.Cloud
	bucket  string
}

func newAWSWorld(t *testing.T) awsWorld {
	t.Helper()
	needJobPlatform(t)
	w := awsWorld{world: newWorld(t), account: awstest.Start(t)}
	w.cloud, w.bucket = "aws", "dev-"+w.account.Account+"-"+w.account.Region
	w.account.ImageEnv = append(w.account.ImageEnv, "TF_CLI_CONFIG_FILE="+w.variable("TF_CLI_CONFIG_FILE"))
	w.signIn()
	return w
}

func (w awsWorld) otherMachine() awsWorld {
	w.world = w.world.otherMachine()
	w.signIn()
	return w
}

func (w awsWorld) signIn() {
	w.useCloud("aws", w.account.Env())
}

func (w awsWorld) jobCloud() jobCloud {
	return jobCloud{
		jobs: func() int { return len(w.account.Builds()) }, awaitJobs: w.account.AwaitBuilds,
		objects: func() map[string]string { return w.account.Objects(w.bucket) },
	}
}

// variable returns the value that commands get.
func (w *world) variable(name string) string {
	for _, pair := range slices.Backward(w.env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

func (w *world) addToPluginPath(pkg string) {
	const path = "TERRACE_PLUGIN_PATH"
	w.env = append(w.env, path+"="+w.variable(path)+":"+filepath.Dir(testkit.Build(w.t, pkg)))
}

// keys lists the bucket's objects below a prefix.
func (w awsWorld) keys(prefix string) (keys []string) {
	for key := range w.account.Objects(w.bucket) {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (w awsWorld) stored(key string) string { return w.account.Objects(w.bucket)[key] }

// mutations counts the calls that changed the account.
func (w awsWorld) mutations() int {
	return len(slices.DeleteFunc(w.account.Calls(), func(call awstest.Call) bool { return !call.Mutates() }))
}

const awsProviderFile = `provider "aws" {}
`

// awsModule makes one real resource, which can be found in the account.
const awsModule = `variable "prefix" {}
variable "value" { default = "none" }

resource "aws_ssm_parameter" "this" {
  name           = "/made/${var.prefix}"
  type           = "String"
  insecure_value = "${local.edition} ${var.value}"
}
`

// feederModule is for the step before the one with awsModule, as each command with the real provider takes seconds.
const feederModule = `variable "prefix" {}

resource "terraform_data" "this" {
  input = local.edition
}
`

// publishAWSModule adds test/aws, which uses the real provider, and test/feeder as the release v1.1.0.
func (w *world) publishAWSModule() {
	w.release("v1.1.0", map[string]string{
		"modules/test/feeder/main.tf":    feederModule,
		"modules/test/feeder/edition.tf": `locals { edition = "first" }`,
		"modules/test/feeder/outputs.tf": `output "value" { value = "/made/${var.prefix}" }`,
		"providers/aws.tf":               awsProviderFile,
		"modules/test/aws/main.tf":       awsModule,
		"modules/test/aws/edition.tf":    `locals { edition = "first" }`,
		"modules/test/aws/outputs.tf":    `output "value" { value = aws_ssm_parameter.this.name }`,
		"modules/test/aws/versions.tf":   "terraform {\n  required_providers {\n    aws = { source = \"hashicorp/aws\", version = \"6.46.0\" }\n  }\n}\n",
	})
}

// publishSecondEdition changes the resources of both modules, as the release v1.2.0.
func (w *world) publishSecondEdition() {
	const edition = `locals { edition = "second" }`
	w.release("v1.2.0", map[string]string{"modules/test/feeder/edition.tf": edition, "modules/test/aws/edition.tf": edition})
}

func (w awsWorld) parameter(name string) string {
	return w.account.CLI("ssm", "get-parameter", "--name", name, "--query", "Parameter.Value", "--output", "text")
}
