package awstest

import (
	"slices"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAUserHasOnlyWhatItsPoliciesAllow(t *testing.T) {
	t.Parallel()
	c := Start(t)
	admin := client{t, c, adminKey}
	admin.bucket("store")
	c.Put("store", "private/key", "x")
	admin.must("iam:CreateUser", "UserName", "ci")
	admin.must("iam:CreatePolicy", "PolicyName", "ci", "PolicyDocument", policy(`
		{"Effect": "Allow", "Action": ["s3:*Object"], "Resource": "arn:aws:s3:::store/*"},
		{"Effect": "Deny", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::store/private/*"},
		{"Effect": "Allow", "Action": "codebuild:CreateProject", "Resource": "*"},
		{"Effect": "Allow", "Action": "secretsmanager:CreateSecret", "Resource": ["arn:aws:secretsmanager:*:*:secret:bare", "arn:aws:secretsmanager:*:*:secret:own-??????"]}`))
	admin.must("iam:AttachUserPolicy", "UserName", "ci", "PolicyArn", c.arn("iam", "policy/ci"))
	ci := admin.with(admin.must("iam:CreateAccessKey", "UserName", "ci"))

	ci.must("sts:GetCallerIdentity")
	ci.s3(200, "PUT", "/store/key", "x")
	ci.must("secretsmanager:CreateSecret", `{"Name": "own", "SecretString": "x"}`)
	ci.s3(403, "GET", "/store/missing", "")
	ci.s3(403, "PUT", "/store/copy", "", "X-Amz-Copy-Source", "store/private/key")
	ci.s3(403, "POST", "/store?delete", "<Delete><Object><Key>key</Key><VersionId>1</VersionId></Object></Delete>")
	ci.refused("AccessDeniedException", "secretsmanager:CreateSecret", `{"Name": "bare", "SecretString": "x"}`)
	ci.refused("iam:PassRole", "codebuild:CreateProject", projectJSON("job", c.roleARN("build"), idleSpec, ""))
	wantRefusal(t, c, []string{"AWS_ACCESS_KEY_ID=" + ci.key}, "user/ci is not authorized to perform: iam:GetRole", "iam", "get-role", "--role-name", "build")

	var denied []string
	for _, call := range c.Calls() {
		if call.Denied && call.Principal == c.arn("iam", "user/ci") {
			denied = append(denied, call.Action)
		}
	}
	want := []string{"s3:ListBucket", "s3:GetObject", "s3:DeleteObjectVersion", "secretsmanager:CreateSecret", "iam:PassRole", "iam:GetRole"}
	if !slices.Equal(denied, want) {
		t.Errorf("denied %q, want %q", denied, want)
	}

	admin.must("iam:PutUserPolicy", "UserName", "ci", "PolicyName", "list", "PolicyDocument", policy(`{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "*"}`))
	ci.s3(404, "GET", "/store/missing", "")
	admin.must("iam:DeleteAccessKey", "UserName", "ci", "AccessKeyId", ci.key)
	ci.refused("InvalidClientTokenId", "sts:GetCallerIdentity")
}

func TestSessions(t *testing.T) {
	t.Parallel()
	c := Start(t)
	admin := client{t, c, adminKey}
	assume := func(role string) string {
		return admin.must("sts:AssumeRole", "RoleArn", role, "RoleSessionName", "test")
	}
	reader := admin.with(assume(admin.role("reader", "ec2", `{"Effect": "Allow", "Action": "ssm:Describe*", "Resource": "*"}`)))
	reader.must("ssm:DescribeParameters", `{}`)
	reader.refused("assumed-role/reader/test is not authorized", "dynamodb:ListTables", `{}`)

	c.SetSessionLength(-time.Hour)
	answer := assume(c.roleARN("made-up"))
	if expires, err := element[time.Time]([]byte(answer), "Expiration"); err != nil || expires.After(time.Now()) {
		t.Errorf("the session expires at %v (%v)", expires, err)
	}
	admin.with(answer).must("dynamodb:ListTables", `{}`)
	c.ExpireSessions()
	admin.with(answer).refused("ExpiredTokenException", "dynamodb:ListTables", `{}`)
	admin.with(assume(c.roleARN("made-up"))).must("dynamodb:ListTables", `{}`)

	// This call has no signature.
	expect.Text(t, "web identity", c.CLI("sts", "assume-role-with-web-identity", "--role-arn", c.roleARN("reader"), "--role-session-name", "ci", "--web-identity-token", "token"),
		"assumed-role/reader/ci")
}
