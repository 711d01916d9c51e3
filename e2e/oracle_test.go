package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/oracletest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const oracleBucket = "dev-" + oracletest.Region

// oracleWorld is a machine with an administrator's credentials for an empty tenancy.
type oracleWorld struct {
	*world
	tenancy *oracletest.Cloud
}

func newOracleWorld(t *testing.T) oracleWorld {
	t.Helper()
	needJobPlatform(t)
	testkit.Program(t, "curl")
	testkit.Program(t, "openssl")
	w := oracleWorld{newWorld(t), oracletest.Start(t)}
	w.cloud, w.tenancy.ImageEnv = "oracle", []string{"TF_CLI_CONFIG_FILE=" + w.variable("TF_CLI_CONFIG_FILE")}
	w.equip(w.tenancy.AdminEnv())
	return w
}

func (w oracleWorld) machineWith(env []string) oracleWorld {
	w.world = w.otherMachine()
	w.equip(env)
	return w
}

func (w oracleWorld) equip(env []string) {
	w.useCloud("oracle", env)
}

func (w oracleWorld) jobCloud() jobCloud {
	return jobCloud{
		jobs: func() int { return len(w.tenancy.Instances()) }, awaitJobs: w.tenancy.AwaitInstances,
		objects: func() map[string]string { return w.tenancy.Objects(oracleBucket) },
	}
}

func (w oracleWorld) wantNoInstances() {
	w.t.Helper()
	w.tenancy.AwaitInstances()
	expect.Equal(w.t, "instances", slices.DeleteFunc(w.tenancy.Inventory(), func(item string) bool { return !strings.HasPrefix(item, "containerInstances ") }), nil)
}

// agentLog waits for all jobs, and returns what the agent jobs of a command left in the bucket.
func (w oracleWorld) agentLog(command string) (log string) {
	w.tenancy.AwaitInstances()
	for key, content := range w.tenancy.Objects(oracleBucket) {
		if strings.HasPrefix(key, "terrace/oracle/logs/") && strings.Contains(key, command) {
			log += content
		}
	}
	return log
}

func TestOracleEnvironmentPassesThroughContainerInstances(t *testing.T) {
	w := newOracleWorld(t)
	cloudJobScenario(w.world, w.machineWith(w.tenancy.AdminEnv()).world, w.jobCloud(), "app", "app", func() {
		w.wantNoInstances()
		w.release("v1.1.0", extra("app", "more"))
	})
	expect.Equal(t, "what is left", w.tenancy.Inventory(), nil)
}

func TestOracleJobStopsGracefully(t *testing.T) {
	w := newOracleWorld(t)
	interruptScenario(w.world, w.jobCloud())
	w.wantNoInstances()
}

func TestOracleJobIsFoundAgain(t *testing.T) {
	w := newOracleWorld(t)
	reattachScenario(w.world, w.jobCloud())
	w.wantNoInstances()
}

func TestOracleJobKeepsALongLogAndNoSecret(t *testing.T) {
	const token, lines = "token-7f3a9c", 4000
	w := newOracleWorld(t)
	subnet := w.tenancy.AddPrivateSubnet("inner")
	w.ok("add-custom", "--prefix", "dev", "--key", "token", "--value", token)
	w.configure(step("net", "app",
		fmt.Sprintf(`value: "{{ .agent.vaultId }} {{ .agent.organizationId }} {{ .agent.providerDomain }}", script: "echo said {{ .output-custom.token }} $AWS_SECRET_ACCESS_KEY; seq -f 'line-%%080.0f' %d"`, lines),
		"vpc: {attach: true, subnet_ids: "+subnet+", security_group_ids: group-1}"))

	run := w.ok("run").says("said (sensitive) (sensitive)").omits(token, "state-secret-")
	expect.Equal(t, "lines of a log of over 256 KB", strings.Count(run.stderr, "(local-exec): line-"), lines)
	expect.Equal(t, "the facts", strings.Fields(w.output("net"))[1:], []string{oracletest.Tenancy, "oraclecloud.com"})
	w.wantNoInstances()
	seen := fmt.Sprint(w.tenancy.Instances(), slices.DeleteFunc(w.tenancy.Calls(), func(call oracletest.Call) bool { return call.Route != "POST /containerInstances" }))
	if strings.Contains(seen, token) || strings.Contains(seen, "state-secret-") || !strings.Contains(seen, "TERRACE_LAUNCH_PROGRAMS") {
		t.Error("a job's definition or log holds a secret")
	}
	expect.Equal(t, "the network", w.tenancy.Instances()[0].VNIC, oracletest.VNIC{Subnet: subnet, Groups: []string{"group-1"}})
}

func TestOracleStateIsReachedFromThisMachineOnTheFirstRun(t *testing.T) {
	w := newOracleWorld(t)
	w.env = append(w.env, "AWS_PROFILE=for-another-cloud", "AWS_SESSION_TOKEN=for-another-cloud")
	w.configure(step("net", "app", `value: "{{ .agent.vaultId }}"`))
	w.ok(append([]string{"run"}, here...)...).says("[net] applied")
	expect.Equal(t, "the vault that this run made is a fact", strings.HasPrefix(w.output("net"), "ocid1.vault."), true)
	objects := w.tenancy.Objects(oracleBucket)
	expect.Equal(t, "the state is in the bucket", strings.Contains(objects["dev-net/terraform.tfstate"], `"item"`), true)
	expect.Equal(t, "backend.conf", strings.Fields(objects["steps/dev-net/backend.conf"]), []string{
		`bucket="` + oracleBucket + `"`, `key="dev-net/terraform.tfstate"`, `region="` + oracletest.Region + `"`,
		`skip_credentials_validation="true"`, `skip_metadata_api_check="true"`, `skip_region_validation="true"`,
		`skip_requesting_account_id="true"`, `skip_s3_checksum="true"`, `use_path_style="true"`,
	})
}

func TestOracleBootstrapAndARolloutUnderTheServiceAccount(t *testing.T) {
	admin := newOracleWorld(t)
	admin.configureWith("schedule: {update_cron: 0 3 * * *}", step("net", "app", "", "manual_approve_update: always"))
	admin.ok("bootstrap", "--dry-run").says("WOULD", oracleBucket, "dev-infralib", "dev-subnet", "agent jobs")
	admin.ok("service-account", "--dry-run").says("WOULD", "API key")
	expect.Equal(t, "what dry runs made", admin.tenancy.Inventory(), nil)
	admin.ok("bootstrap").says("update_cron is ignored", "Started `terrace run` in the cloud")
	if log := admin.agentLog("run"); !strings.Contains(log, "[net] applied") {
		t.Fatalf("the agent's run:\n%s", log)
	}
	admin.wantNoInstances()
	admin.ok("bootstrap", "--start=false").says("No resource needs a change")

	env := admin.tenancy.Env()
	for name, value := range decode[struct{ Credentials map[string]string }](admin.ok("service-account", "--json")).Credentials {
		env = append(env, name+"="+value)
	}
	ci := admin.machineWith(append(env, "PREFIX=dev"))
	ci.ok("add-custom", "--key", "note", "--value", "kept")
	ci.release("v1.1.0", extra("app", "more"))
	digest := digestLine.FindStringSubmatch(ci.exits(3, "update", "--wait", "0").says("update_cron is ignored").stderr)[1]
	ci.ok("approve", "net", digest, "--start").says("in the cloud")
	if log := ci.agentLog("update"); !strings.Contains(log, "[net] applied") {
		t.Fatalf("the agent's update:\n%s", log)
	}
	ci.ok("doctor")
	ci.ok(append([]string{"destroy", "--yes"}, here...)...)
	for _, call := range ci.tenancy.Calls() {
		// That one is how terrace learns to leave IAM alone.
		if call.Denied && !strings.HasSuffix(call.Route, "/regionSubscriptions") {
			t.Errorf("no policy lets %s call %s", call.Principal, call.Route)
		}
	}
	ci.exits(1, "service-account", "--rotate-credentials").says("administrator of the tenancy")

	admin.ok("delete", "--yes", "--delete-bucket", "--delete-service-account").says("it holds custom parameters")
	expect.Equal(t, "what is left", admin.tenancy.Inventory(), []string{"keys dev-infralib", "secrets note", "vaults dev-infralib"})
}
