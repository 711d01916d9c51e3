package aws

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func checkParameters(t *testing.T, a account) {
	e, ctx := open(t, ""), t.Context()
	wantList(t, "the writes of refused parameters", a.writes(func() {
		for _, test := range []struct{ name, value, message string }{
			{"a/b", "v", "start with /"},
			{"a b", "v", "cannot name"},
			{"/a//b", "v", "cannot name"},
			{"AWS-key", "v", "reserves"},
			{"/ssm/key", "v", "reserves"},
			{strings.Repeat("/a", 16), "v", "15 levels"},
			{strings.Repeat("a", 1000), "v", "too long"},
			{"key", "", "empty"},
			{"key", strings.Repeat("v", 8193), "at most 8192"},
			{"key", "a {{ b }}", "{{ }}"},
			{"key", "\xff", "UTF-8"},
		} {
			if problems, _ := errors.AsType[sdk.Problems](e.SetParameter(ctx, test.name, test.value)); len(problems) != 1 || !strings.Contains(problems[0].Message, test.message) {
				t.Errorf("%.30q = %.30q gave %v, want a problem with %q", test.name, test.value, problems, test.message)
			}
		}
	}))

	got(e.ssm.PutParameter(ctx, &ssm.PutParameterInput{Name: new("list"), Value: new("a,b"), Type: ssmtypes.ParameterTypeStringList}))(t)
	expect.OK(t, e.SetParameter(ctx, "/team/large", strings.Repeat("v", 8192)))
	expect.OK(t, e.SetParameter(ctx, "pair", "old"))
	expect.OK(t, e.SetParameter(ctx, "pair", "a,b"))
	for name, want := range map[string]sdk.Parameter{"list": {Value: "a,b", Indexable: true}, "pair": {Value: "a,b"}} {
		if parameter := got(e.Parameter(ctx, name))(t); parameter != want {
			t.Errorf("%s = %+v, want %+v", name, parameter, want)
		}
	}
	if stored := got(e.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: new("pair")}))(t); stored.Parameter.Type != ssmtypes.ParameterTypeSecureString {
		t.Errorf("the type is %s", stored.Parameter.Type)
	}
	wantList(t, "the names", got(e.ParameterNames(ctx))(t), "/team/large", "pair")
}

func checkSecrets(t *testing.T, a account) {
	e, ctx := open(t, "dev"), t.Context()
	set := func(value string) []string {
		return a.writes(func() { expect.OK(t, e.SetSecret(ctx, "login", value)) })
	}
	wantList(t, "a new secret", set("one"), "CreateSecret")
	wantList(t, "the same value", set("one"))
	wantList(t, "another value", set("two"), "PutSecretValue")
	expect.OK(t, e.DeleteSecret(ctx, "login"))
	wantList(t, "a deleted secret", set("two"), "RestoreSecret")

	a.Fail("secretsmanager:GetSecretValue", 2, http.StatusBadRequest, "DecryptionFailure")
	wantError(t, errorOf(e.Secret(ctx, "login")), sdk.ErrNotFound, "KMS key")
	wantList(t, "a secret whose key is gone", set("three"), "UpdateSecret")
	if value := got(e.Secret(ctx, "login"))(t); value != "three" {
		t.Errorf("the secret is %q", value)
	}
	wantError(t, e.SetSecret(ctx, "login", ""), nil, "1 to 65536 bytes")
}
