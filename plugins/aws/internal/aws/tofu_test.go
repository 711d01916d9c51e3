package aws

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

func pairs(access sdk.StateAccess) (env []string) {
	for _, variables := range []map[string]string{access.Env, access.SecretEnv} {
		for name, value := range variables {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func apply(t *testing.T, tool string, access sdk.StateAccess, root string) {
	t.Helper()
	own := slices.DeleteFunc(os.Environ(), func(pair string) bool { return !strings.HasPrefix(pair, "AWS_") })
	dir, env := t.TempDir(), slices.Concat(testkit.TofuEnv(t), own, pairs(access))
	var conf strings.Builder
	for key, value := range access.Config {
		fmt.Fprintf(&conf, "%s=%q\n", key, value)
	}
	expect.OK(t, os.WriteFile(filepath.Join(dir, "backend.conf"), []byte(conf.String()), 0o600))
	expect.OK(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte("terraform {\n  backend \"s3\" {}\n}\n"+root), 0o600))
	for _, args := range [][]string{{"init", "-backend-config=backend.conf"}, {"apply", "-auto-approve"}} {
		cmd := exec.CommandContext(t.Context(), testkit.Program(t, tool), append(args, "-no-color", "-input=false")...)
		cmd.Dir, cmd.Env = dir, env
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s %s: %v\n%s", tool, args[0], err, output)
		}
	}
}

func TestTools(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	admin := prepared(t, "dev")
	outputs := createKeys(t, admin)
	expect.OK(t, admin.Encrypt(ctx, outputs, sdk.Setup{}))
	for _, role := range []string{"deploy", "middle"} {
		expect.OK(t, admin.createRole(ctx, role, append(trusting("AWS", "arn:aws:iam::"+a.Account+":root"),
			statement{Effect: allow, Principal: map[string]string{"Federated": admin.iamARN("oidc-provider", "ci.example")}, Action: values{"sts:AssumeRoleWithWebIdentity"}})))
		expect.OK(t, admin.attachToRole(ctx, role, "arn:aws:iam::aws:policy/AdministratorAccess"))
	}
	asRole := fmt.Sprintf(`{"role_arn": %q}`, admin.roleARN("deploy"))

	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool+" keeps state under the key, as the service account", func(t *testing.T) {
			got(admin.SetServiceAccount(ctx, sdk.ServiceAccountSpec{Trust: a.Account}, sdk.Setup{}))(t)
			e := openWith(t, "dev", fmt.Sprintf(`{"role_arn": %q}`, admin.roleARN(admin.serviceAccount())))
			access := got(e.State(ctx, "dev-"+tool))(t)
			for _, call := range a.during(func() { apply(t, tool, access, `resource "terraform_data" "x" {}`) }) {
				if call.Denied || call.Service != "sts" && call.Principal != admin.roleARN(admin.serviceAccount()) {
					t.Errorf("unwanted call: %+v", call)
				}
			}
			if keyOfObject(t, e, access.Key) == "" {
				t.Error("the state is not under the key")
			}
		})
	}
	t.Run("the provider acts as the role, and renews its session", func(t *testing.T) {
		// A session shorter than the margin is due for renewal as soon as it is granted.
		a.SetSessionLength(renewalMargin - time.Minute)
		defer a.SetSessionLength(time.Hour)
		e := openWith(t, "dev", asRole)
		access, keys := got(e.State(ctx, "dev-net"))(t), map[string]bool{}
		for _, call := range a.during(func() {
			apply(t, "tofu", access, `data "aws_caller_identity" "me" {}`+"\n"+`output "me" { value = data.aws_caller_identity.me.arn }`)
		}) {
			if call.Service == "dynamodb" {
				keys[call.AccessKey] = true
			}
		}
		wantText(t, read(t, e, access.Key), ":assumed-role/deploy/terrace")
		if len(keys) <= 2 {
			t.Errorf("init and apply used %d sessions for the lock table, want more than one each", len(keys))
		}
	})
	t.Run("any kind of credentials leads to the role", func(t *testing.T) { checkBaseCredentials(t, a, admin, asRole) })
}

func checkBaseCredentials(t *testing.T, a account, admin *environment, settings string) {
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	t.Chdir(t.TempDir())
	expect.OK(t, os.WriteFile("credentials", fmt.Appendf(nil, "[keys]\naws_access_key_id = %s\naws_secret_access_key = %s\n", id, secret), 0o600))
	expect.OK(t, os.WriteFile("config", fmt.Appendf(nil, "[profile chain]\nsource_profile = keys\nrole_arn = %s\n", admin.roleARN("middle")), 0o600))
	expect.OK(t, os.WriteFile("token", []byte("header.claims.signature"), 0o600))
	container := serve(t, fmt.Sprintf(`{"AccessKeyId": %q, "SecretAccessKey": %q}`, id, secret))
	for kind, variables := range map[string][]string{
		"keys":         {"AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + secret},
		"profile":      {"AWS_PROFILE=chain", "AWS_CONFIG_FILE=config", "AWS_SHARED_CREDENTIALS_FILE=credentials"},
		"web identity": {"AWS_WEB_IDENTITY_TOKEN_FILE=token", "AWS_ROLE_ARN=" + admin.roleARN("middle")},
		"container":    {"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + container},
	} {
		t.Run(kind, func(t *testing.T) {
			// The SDK's credential chain heeds only the variable for STS itself.
			useOnly(t, append(variables, "AWS_ENDPOINT_URL="+a.URL, "AWS_ENDPOINT_URL_STS="+a.URL, "AWS_REGION="+a.Region)...)
			access := got(openWith(t, "dev", settings).State(t.Context(), "dev-net"))(t)
			profile := string(got(os.ReadFile(access.Env["AWS_CONFIG_FILE"]))(t))
			if strings.Contains(fmt.Sprint(access.Env, access.Config, profile), secret) {
				t.Error("the secret is outside SecretEnv")
			}
			_, command, _ := strings.Cut(profile, "credential_process = ")
			process := exec.CommandContext(t.Context(), "sh", "-c", command)
			process.Dir, process.Env, process.Stderr = t.TempDir(), append(os.Environ(), pairs(access)...), t.Output()
			var granted struct{ AccessKeyID, SecretAccessKey, SessionToken string }
			expect.OK(t, json.Unmarshal(got(process.Output())(t), &granted))
			useOnly(t, "AWS_ENDPOINT_URL="+a.URL, "AWS_REGION="+a.Region,
				"AWS_ACCESS_KEY_ID="+granted.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+granted.SecretAccessKey, "AWS_SESSION_TOKEN="+granted.SessionToken)
			wantText(t, open(t, "dev").caller, ":assumed-role/deploy/terrace")
		})
	}
}

// serve answers every request with the body, and returns its URL.
func serve(t *testing.T, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
	t.Cleanup(server.Close)
	return server.URL
}
