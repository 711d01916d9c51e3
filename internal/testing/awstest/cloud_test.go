package awstest

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// wantRefusal runs the aws command, with variables that replace the administrator's.
func wantRefusal(t *testing.T, c *Cloud, env []string, want string, args ...string) {
	t.Helper()
	cmd := exec.Command(testkit.Program(t, "aws"), args...)
	cmd.Env = slices.Concat(c.Env(), env, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_MAX_ATTEMPTS=1"})
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
		t.Errorf("aws %s: %v\n%s\nwant a refusal with %q", strings.Join(args, " "), err, output, want)
	}
}

func TestCallsAreRecordedAndCanFail(t *testing.T) {
	t.Parallel()
	c := Start(t)
	c.Fail("iam:CreateUser", 1, 409, "ConcurrentModification")
	wantRefusal(t, c, nil, "(ConcurrentModification)", "iam", "create-user", "--user-name", "ci")
	c.CLI("iam", "create-user", "--user-name", "ci")

	c.FailAt(2)
	c.CLI("s3", "mb", "s3://store")
	c.Put("store", "a b/c+d", "content")
	if got := c.CLI("s3api", "head-object", "--bucket", "store", "--key", "a b/c+d", "--query", "ContentLength"); got != "7" {
		t.Errorf("the object's length is %s", got)
	}
	wantRefusal(t, c, nil, "(InjectedFailure)", "ssm", "put-parameter", "--name", "/a/b", "--value", "v", "--type", "String")

	var got []string
	for _, call := range c.Calls() {
		got = append(got, call.Operation+" "+call.Action+" "+call.Resource)
	}
	want := []string{
		"CreateUser iam:CreateUser arn:aws:iam::123456789012:user/ci",
		"CreateUser iam:CreateUser arn:aws:iam::123456789012:user/ci",
		"CreateBucket s3:CreateBucket arn:aws:s3:::store",
		"HeadObject s3:GetObject arn:aws:s3:::store/a b/c+d",
		"PutParameter ssm:PutParameter arn:aws:ssm:eu-north-1:123456789012:parameter/a/b",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"bucket store", "user ci"}, c.Inventory()); diff != "" {
		t.Errorf("inventory (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(map[string]string{"a b/c+d": "content"}, c.Objects("store")); diff != "" {
		t.Errorf("objects (-want +got):\n%s", diff)
	}
}

// It is not parallel, so that each round gets the moto of the one before.
func TestAnAccountHoldsNothingOfAnEarlierTest(t *testing.T) {
	for range 3 {
		t.Run("round", func(t *testing.T) {
			c := Start(t)
			expect.Equal(t, "the new account", c.Inventory(), nil)
			admin := client{t, c, cliKey}
			admin.send("s3", http.MethodPut, "/store", bucketLocation)
			admin.must("iam:CreateUser", "UserName", "ci")
			admin.must("ssm:PutParameter", `{"Name": "/a", "Value": "v", "Type": "String"}`)
			expect.Equal(t, "the used account", c.Inventory(), []string{"bucket store", "parameter /a", "user ci"})
		})
	}
}

const bucketLocation = "<CreateBucketConfiguration><LocationConstraint>eu-north-1</LocationConstraint></CreateBucketConfiguration>"

func TestALargeObjectIsServedOnlyWhileTheBucketHoldsIt(t *testing.T) {
	t.Parallel()
	c := Start(t)
	admin := client{t, c, cliKey}
	wantContent := func(what, want string, header ...string) {
		t.Helper()
		_, got := admin.send("s3", http.MethodGet, "/store/large", "", header...)
		if got != want {
			t.Errorf("%s: got %d bytes, %.20q", what, len(got), got)
		}
	}
	admin.send("s3", http.MethodPut, "/store", bucketLocation)
	first := strings.Repeat("a", largestRead+1)
	admin.send("s3", http.MethodPut, "/store/large", first)
	wantContent("the whole", first)
	wantContent("a range", "aaa", "Range", "bytes=0-2")

	second := strings.Repeat("b", len(first))
	c.Put("store", "large", second)
	wantContent("after a change", second)

	admin.send("s3", http.MethodDelete, "/store/large", "")
	status, _ := admin.send("s3", http.MethodGet, "/store/large", "")
	expect.Equal(t, "the status after a delete", status, http.StatusNotFound)
}
