package aws

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func TestServiceAccount(t *testing.T) {
	a := newAccount(t)
	t.Run("user, then role", func(t *testing.T) { checkUserAndRole(t, a) })
	t.Run("its policy covers terrace", func(t *testing.T) { checkPolicyCovers(t, a) })
	t.Run("the Infralib agent's policy", func(t *testing.T) { checkOldPolicy(t, a) })
}

func checkUserAndRole(t *testing.T, a account) {
	const name = "ci-service-account-eu-north-1"
	e, ctx := open(t, "ci"), t.Context()
	var credentials sdk.Credentials
	setting := func(spec sdk.ServiceAccountSpec) change {
		return func(setup sdk.Setup) (err error) {
			credentials, err = e.SetServiceAccount(ctx, spec, setup)
			return err
		}
	}
	report(t, setting(sdk.ServiceAccountSpec{}), false)
	first := credentials.Env["AWS_ACCESS_KEY_ID"]
	if caller := openAs(t, "ci", credentials).caller; caller != e.iamARN("user", name) {
		t.Errorf("the key is that of %s", caller)
	}
	wantList(t, "a repeat", report(t, setting(sdk.ServiceAccountSpec{}), false), "keep access key "+first)
	if credentials.Env != nil || credentials.SecretEnv != nil {
		t.Error("a repeat returned credentials")
	}
	rotating := setting(sdk.ServiceAccountSpec{Rotate: true})
	a.Fail("iam:CreateAccessKey", 1, http.StatusForbidden, "AccessDenied")
	wantError(t, rotating(sdk.Setup{}), sdk.ErrDenied, "iam:CreateAccessKey")
	wantList(t, "the keys after a rotation that failed", got(e.findUser(ctx, name))(t).keys, first)

	a.Fail("iam:DeleteAccessKey", 1, http.StatusForbidden, "AccessDenied")
	wantError(t, rotating(sdk.Setup{}), sdk.ErrDenied, "iam:DeleteAccessKey")
	spare := credentials.Env["AWS_ACCESS_KEY_ID"]
	wantError(t, rotating(sdk.Setup{}), sdk.ErrConflict, first+" and "+spare, "deactivate")
	got(e.iam.UpdateAccessKey(ctx, &iam.UpdateAccessKeyInput{UserName: new(name), AccessKeyId: &spare, Status: "Inactive"}))(t)
	wantList(t, "a rotation", report(t, rotating, false), "delete access key "+spare, "create access key "+name, "delete access key "+first)
	second := credentials.Env["AWS_ACCESS_KEY_ID"]

	wantError(t, setting(sdk.ServiceAccountSpec{RemoveUser: true})(sdk.Setup{}), nil, "no service account")
	wantError(t, setting(sdk.ServiceAccountSpec{Trust: "*"})(sdk.Setup{}), nil, "not the ARN")
	a.checkChange(t, setting(sdk.ServiceAccountSpec{Trust: e.roleARN("github")}), "create role "+name)
	a.checkChange(t, setting(sdk.ServiceAccountSpec{Trust: e.roleARN("gitlab")}), "keep role "+name)
	wantError(t, setting(sdk.ServiceAccountSpec{Trust: e.roleARN("gitlab"), RemoveUser: true})(sdk.Setup{}), sdk.ErrConflict, "--rotate-credentials")
	wantList(t, "a new trust", report(t, setting(sdk.ServiceAccountSpec{Trust: e.roleARN("gitlab"), Rotate: true}), false), "update role "+name)
	if !maps.Equal(credentials.Env, map[string]string{"AWS_REGION": a.Region, "ROLE_ARN": e.roleARN(name)}) || len(credentials.SecretEnv) > 0 {
		t.Errorf("a role's credentials are %v", credentials)
	}
	a.checkChange(t, setting(sdk.ServiceAccountSpec{Trust: e.roleARN("gitlab"), RemoveUser: true}), "delete access key "+second, "delete user "+name)
}

func checkPolicyCovers(t *testing.T, a account) {
	admin, ctx, setup := installInfralib(t, "dev"), t.Context(), sdk.Setup{}
	spec, _ := agentOf(t, admin, daily)
	spec.TakeOver = true
	expect.OK(t, admin.SetAgent(ctx, spec, setup))
	createCluster(t, admin, "main")
	outputs := createKeys(t, admin)
	e := openAs(t, "dev", got(admin.SetServiceAccount(ctx, sdk.ServiceAccountSpec{}, setup))(t))

	calls := a.during(func() {
		got(e.Identity(ctx))(t)
		expect.OK(t, e.Prepare(ctx, setup))
		expect.OK(t, e.PrepareJobs(ctx, setup))
		expect.OK(t, e.SetSecret(ctx, "entigo-infralib-source-1-password", "one"))
		expect.OK(t, e.Encrypt(ctx, outputs, setup))
		got(e.State(ctx, "dev-net"))(t)
		expect.OK(t, e.Delete(ctx, "state.yaml", sdk.Condition{Version: put(t, e, "state.yaml", "").Version}))
		for _, value := range []string{"two", "three"} {
			expect.OK(t, e.SetParameter(ctx, "/team/key", value))
			expect.OK(t, e.SetSecret(ctx, "entigo-infralib-source-1-password", value))
			expect.OK(t, e.DeleteSecret(ctx, "entigo-infralib-source-1-password"))
		}
		got(e.Parameter(ctx, "/team/key"))(t)
		got(e.ParameterNames(ctx))(t)
		expect.OK(t, e.DeleteParameter(ctx, "/team/key"))
		got(e.Cluster(ctx, "main"))(t)
		a.SetExecution("dev-net", "InProgress")
		wantText(t, got(e.Rival(ctx))(t), "dev-net")

		spec.TakeOver, spec.Update.Args = false, []string{"update", "--json"}
		for _, spec.Cron = range []string{"0 7 * * ? *", "", daily} {
			expect.OK(t, e.SetAgent(ctx, spec, setup))
		}
		got(e.StartAgent(ctx, "run", nil))(t)
		failing, queued := sdk.JobID{Step: "net", ID: "failing"}, sdk.JobID{Step: "net", ID: "queued"}
		job := jobOf(script(t, e, "worker", "echo last words; false"))
		expect.OK(t, e.StartJob(ctx, failing, job))
		wantText(t, a.await(t, e, failing).Failure, "last words")
		a.AwaitBuilds()
		defer a.HoldBuilds()()
		expect.OK(t, e.StartJob(ctx, queued, job))
		expect.OK(t, e.EndJob(ctx, queued))
		expect.OK(t, e.StopEncrypting(ctx, outputs, setup))
	})
	own := 0
	for _, call := range calls {
		if call.Principal == e.caller {
			own++
		}
		if call.Denied {
			t.Errorf("%s may not %s on %s", call.Principal, call.Action, call.Resource)
		}
	}
	if own < 100 {
		t.Errorf("only %d calls were the service account's", own)
	}

	const catalog = sdk.ToolFolder + "catalog.json"
	put(t, admin, catalog, "{}")
	got(e.Stat(ctx, catalog))(t)
	_, err := e.Put(ctx, catalog, strings.NewReader(""), sdk.Condition{})
	wantError(t, err, sdk.ErrDenied, "s3:PutObject")
	wantError(t, e.Delete(ctx, catalog, sdk.Condition{}), sdk.ErrDenied, "s3:DeleteObject")

	expect.OK(t, admin.Encrypt(ctx, outputs, setup))
	put(t, admin, catalog, "{}")
	wantError(t, e.StopEncrypting(ctx, outputs, setup), sdk.ErrDenied, "Nothing was changed", "administrator")
	if !got(e.keysInUse(ctx))(t).Config.isSet() || got(e.bucketDefault(ctx))(t).KMSMasterKeyID == nil {
		t.Error("the refusal changed the key record or the bucket's default")
	}
	expect.OK(t, admin.StopEncrypting(ctx, outputs, setup))
	expect.Equal(t, "the tool's key", keyOfObject(t, admin, catalog), "")

	wantError(t, e.createRole(ctx, e.scheduleRole(), trusting("AWS", e.caller)), sdk.ErrDenied, "iam:CreateRole", "terrace bootstrap --prefix dev")
	wantError(t, errorOf(e.projectsNamed(ctx, "dev-eu-terrace_step_net")), sdk.ErrDenied)
	for _, s := range e.serviceAccountPolicy() {
		for _, action := range s.Action {
			if strings.Contains(action, "*") || strings.HasPrefix(action, "iam:") && !strings.HasPrefix(action, "iam:Get") && action != "iam:PassRole" {
				t.Errorf("the policy has %s", action)
			}
		}
	}
}

func TestPolicyFitsIAM(t *testing.T) {
	const longestPolicy = 6144
	if length := len(names{"abcdefghij", "aws-us-gov", "123456789012", "ap-southeast-2"}.serviceAccountPolicy().String()); length > longestPolicy {
		t.Errorf("the policy has %d characters, and IAM takes %d", length, longestPolicy)
	}
}

func checkOldPolicy(t *testing.T, a account) {
	admin, ctx, setup := installInfralib(t, "old"), t.Context(), sdk.Setup{}
	credentials := got(admin.SetServiceAccount(ctx, sdk.ServiceAccountSpec{}, setup))(t)
	// These use up the five versions.
	for version := range mostPolicyVersions - 1 {
		old := infralibPolicy(admin.names)
		old[0].Sid = fmt.Sprint("Version", version)
		got(admin.iam.CreatePolicyVersion(ctx, &iam.CreatePolicyVersionInput{PolicyArn: new(admin.policyARN(admin.serviceAccount())), PolicyDocument: new(old.String()), SetAsDefault: true}))(t)
	}
	expect.OK(t, admin.removeSchedule(ctx, admin.infralibSchedule(), setup))
	e := openAs(t, "old", credentials)
	got(e.Identity(ctx))(t)
	expect.OK(t, e.Prepare(ctx, setup))
	expect.OK(t, e.PrepareJobs(ctx, setup))
	a.SetExecution("old-net", "InProgress")
	wantText(t, got(e.Rival(ctx))(t), "pipeline old-net")

	defer a.HoldBuilds()()
	id, job := sdk.JobID{Step: "net", ID: "plan"}, jobOf(script(t, e, "worker", "true"))
	wantError(t, e.StartJob(ctx, id, job), sdk.ErrDenied, "do not allow codebuild:", "project/old-terrace_step_net", "terrace service-account --prefix old")
	wantError(t, e.SetParameter(ctx, "key", "value"), sdk.ErrDenied, "ssm:PutParameter", "terrace service-account --prefix old")

	a.checkChange(t, func(setup sdk.Setup) error {
		return errorOf(admin.SetServiceAccount(ctx, sdk.ServiceAccountSpec{}, setup))
	},
		"update policy old-service-account-eu-north-1", "keep access key "+credentials.Env["AWS_ACCESS_KEY_ID"])
	expect.OK(t, e.StartJob(ctx, id, job))
	expect.OK(t, e.EndJob(ctx, id))
	expect.OK(t, admin.removeServiceAccount(ctx, setup))
}
