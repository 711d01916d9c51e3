package awstest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestWhatMotoLacks(t *testing.T) {
	t.Parallel()
	c := Start(t)
	run := func(name string, test func(*testing.T, client)) {
		t.Run(name, func(t *testing.T) { test(t, client{t, c, adminKey}) })
	}
	run("bucket settings", func(t *testing.T, admin client) {
		tlsOnly := policy(`{"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": "arn:aws:s3:::store/*", "Condition": {"Bool": {"aws:SecureTransport": "false"}}}`)
		expect.Text(t, "a missing bucket", admin.s3(404, "PUT", "/store?policy", tlsOnly), "NoSuchBucket")
		admin.bucket("store")
		expect.Text(t, "a new bucket", admin.s3(200, "GET", "/store?encryption", ""), "AES256")
		admin.s3(204, "PUT", "/store?policy", tlsOnly)
		expect.Text(t, "the policy", admin.s3(200, "GET", "/store?policy", ""), tlsOnly)
		admin.s3(200, "PUT", "/store/key", "x")
		c.CLI("s3api", "put-bucket-lifecycle-configuration", "--bucket", "store", "--lifecycle-configuration",
			`{"Rules": [{"Status": "Enabled", "Filter": {}, "NoncurrentVersionExpiration": {"NoncurrentDays": 1, "NewerNoncurrentVersions": 5}}]}`)
		expect.Text(t, "the lifecycle", c.CLI("s3api", "get-bucket-lifecycle-configuration", "--bucket", "store"), `"NewerNoncurrentVersions": 5`)
		admin.s3(204, "DELETE", "/store/key", "")
		admin.s3(204, "DELETE", "/store", "")
		admin.bucket("store")
		expect.Text(t, "a bucket of the same name", admin.s3(404, "GET", "/store?policy", ""), "NoSuchBucketPolicy")
	})
	run("log keys", func(t *testing.T, admin client) {
		const associate = `{"logGroupName": "group", "kmsKeyId": "arn:key"}`
		admin.refused("ResourceNotFoundException", "logs:AssociateKmsKey", associate)
		admin.must("logs:CreateLogGroup", `{"logGroupName": "group"}`)
		admin.must("logs:AssociateKmsKey", associate)
		expect.Text(t, "the group", admin.must("logs:DescribeLogGroups", `{}`), `"kmsKeyId":"arn:key"`)
		admin.must("logs:DisassociateKmsKey", `{"logGroupName": "group"}`)
		if groups := admin.must("logs:DescribeLogGroups", `{}`); strings.Contains(groups, "kmsKeyId") {
			t.Errorf("the key stayed: %s", groups)
		}
	})
	run("parameters", func(t *testing.T, admin client) {
		put := func(name, tier string, size int) string {
			return fmt.Sprintf(`{"Name": %q, "Type": "String", "Tier": %q, "Value": %q}`, name, tier, strings.Repeat("x", size))
		}
		admin.must("ssm:PutParameter", put("small", "Standard", 4096))
		admin.must("ssm:PutParameter", put("/large/one", "Intelligent-Tiering", 8192))
		admin.refused("4096", "ssm:PutParameter", put("a", "Standard", 4097))
		admin.refused("8192", "ssm:PutParameter", put("a", "Advanced", 8193))
		admin.refused("fully qualified", "ssm:PutParameter", put("a/b", "Standard", 1))
	})
	run("IAM", func(t *testing.T, admin client) {
		document, arn := policy(`{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}`), c.arn("iam", "policy/own")
		admin.must("iam:CreatePolicy", "PolicyName", "own", "PolicyDocument", document)
		admin.must("iam:CreatePolicyVersion", "PolicyArn", arn, "PolicyDocument", document)
		admin.refused("DeleteConflict", "iam:DeletePolicy", "PolicyArn", arn)
		admin.must("iam:DeletePolicyVersion", "PolicyArn", arn, "VersionId", "v2")
		admin.must("iam:DeletePolicy", "PolicyArn", arn)
		admin.must("iam:CreateServiceLinkedRole", "AWSServiceName", "autoscaling.amazonaws.com")
		admin.refused("InvalidInput", "iam:CreateServiceLinkedRole", "AWSServiceName", "autoscaling.amazonaws.com")
	})
	run("pipelines", func(t *testing.T, admin client) {
		c.AddPipeline("old")
		for _, status := range []string{"InProgress", "Failed", "InProgress"} {
			c.SetExecution("old", status)
		}
		got := c.CLI("codepipeline", "list-pipeline-executions", "--pipeline-name", "old", "--query", "pipelineExecutionSummaries[].status", "--output", "text")
		if got != "InProgress\tFailed" {
			t.Errorf("the executions are %q", got)
		}
		expect.Text(t, "the state", admin.must("codepipeline:GetPipelineState", `{"name": "old"}`), "InProgress")
		admin.must("codepipeline:DeletePipeline", `{"name": "old"}`)
		admin.refused("PipelineNotFoundException", "codepipeline:GetPipeline", `{"name": "old"}`)
	})
	run("inventory", func(t *testing.T, admin client) {
		admin.must("dynamodb:CreateTable", `{"TableName": "locks", "BillingMode": "PAY_PER_REQUEST",
			"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}]}`)
		admin.must("secretsmanager:CreateSecret", `{"Name": "live", "SecretString": "x"}`)
		admin.must("secretsmanager:CreateSecret", `{"Name": "gone", "SecretString": "x"}`)
		admin.must("secretsmanager:DeleteSecret", `{"SecretId": "gone"}`)
		got := strings.Join(c.Inventory(), "\n")
		if !strings.Contains(got, "secret live\ntable locks") || strings.Contains(got, "gone") || strings.Contains(got, "role") {
			t.Errorf("the inventory is:\n%s", got)
		}
	})
}
