package aws

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

// createKeys returns the outputs of a kms module.
func createKeys(t *testing.T, e *environment) map[string]string {
	outputs := map[string]string{}
	for _, output := range []string{configOutput, telemetryOutput} {
		key, alias := got(e.kms.CreateKey(t.Context(), &kms.CreateKeyInput{}))(t), "alias/"+e.prefix+"/"+strings.TrimSuffix(output, "_alias_arn")
		got(e.kms.CreateAlias(t.Context(), &kms.CreateAliasInput{AliasName: &alias, TargetKeyId: key.KeyMetadata.KeyId}))(t)
		outputs[output] = e.arn("kms", alias)
	}
	return outputs
}

func keyOfObject(t *testing.T, e *environment, key string) string {
	t.Helper()
	return optional.Value(got(e.head(t.Context(), key))(t).SSEKMSKeyId)
}

func TestEncryption(t *testing.T) {
	a, ctx := newAccount(t), t.Context()
	encrypting := func(e *environment, outputs map[string]string) change {
		return func(setup sdk.Setup) error { return e.Encrypt(ctx, outputs, setup) }
	}
	stopping := func(e *environment, outputs map[string]string) change {
		return func(setup sdk.Setup) error { return e.StopEncrypting(ctx, outputs, setup) }
	}
	t.Run("there and back", func(t *testing.T) {
		first := readyForJobs(t, "dev")
		outputs, bucket := createKeys(t, first), first.bucket()
		expect.OK(t, first.SetSecret(ctx, "older", "value"))
		a.checkChange(t, encrypting(first, nil))
		a.checkChange(t, encrypting(first, outputs), "update bucket "+bucket, "update log group dev-log", "create key record "+keyRecordKey)

		e := open(t, "dev") // Another process.
		if key := got(e.State(ctx, "dev-net"))(t).Config["kms_key_id"]; key != outputs[configOutput] {
			t.Errorf("kms_key_id = %q", key)
		}
		expect.OK(t, e.SetParameter(ctx, "custom", "value"))
		expect.OK(t, open(t, "").SetParameter(ctx, "without-prefix", "value"))
		expect.OK(t, e.SetSecret(ctx, "newer", "value"))
		wantList(t, "the writes to an older secret", a.writes(func() {
			expect.OK(t, e.SetSecret(ctx, "older", "value"))
			expect.OK(t, e.SetSecret(ctx, "older", "value"))
		}), "UpdateSecret")
		got(e.secrets.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("theirs"), SecretString: new("x"), KmsKeyId: new(outputs[configOutput])}))(t)
		const odd = "steps/a b+c%20?.tf"
		for _, key := range []string{odd, "state.yaml", leaseKey, sdk.JobFolder + "log"} {
			put(t, e, key, key)
		}
		if keyOfObject(t, e, odd) == "" || keyOfObject(t, e, keyRecordKey) != "" {
			t.Error("objects must be under the key, and its record must not")
		}

		a.checkChange(t, stopping(e, outputs), "delete key record "+keyRecordKey, "update log group dev-log", "update bucket "+bucket, "update objects "+bucket,
			"update parameter custom", "update secret older", "update secret newer", "keep secret theirs")
		for _, parameter := range got(e.describeParameters(ctx, ssmtypes.ParameterStringFilter{Key: new("Name"), Values: []string{"custom"}}))(t) {
			expect.Equal(t, "the parameter's key", optional.Value(parameter.KeyId), parameterStoreKey)
		}
		secret := got(e.secrets.DescribeSecret(ctx, &secretsmanager.DescribeSecretInput{SecretId: new("older")}))(t)
		expect.Equal(t, "the secret has a key of its own", strings.TrimPrefix(optional.Value(secret.KmsKeyId), secretsManagerKey), "")
		wantList(t, "the values", []string{got(e.Parameter(ctx, "custom"))(t).Value, got(e.Secret(ctx, "older"))(t)}, "value", "value")
		for key, copied := range map[string]bool{odd: true, "state.yaml": true, leaseKey: false, sdk.JobFolder + "log": false} {
			if under := keyOfObject(t, e, key); (under == "") != copied || read(t, e, key) != key {
				t.Errorf("%s is under %q", key, under)
			}
		}
		if config := got(first.State(ctx, "dev-net"))(t).Config; len(config) != 4 {
			t.Errorf("the backend's config is still %v", config)
		}

		// The outputs outlive the key when a destroy fails half-way.
		key := got(e.kms.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: new(outputs[configOutput])}))(t).KeyMetadata
		got(e.kms.ScheduleKeyDeletion(ctx, &kms.ScheduleKeyDeletionInput{KeyId: key.KeyId, PendingWindowInDays: new(int32(7))}))(t)
		got(e.kms.DeleteAlias(ctx, &kms.DeleteAliasInput{AliasName: new("alias/dev/telemetry")}))(t)
		a.checkChange(t, encrypting(e, outputs), "keep key "+outputs[configOutput], "keep key "+outputs[telemetryOutput])
	})
	t.Run("resumed, and a later log group", func(t *testing.T) {
		e := prepared(t, "shaky")
		outputs := createKeys(t, e)
		wantList(t, "the writes that failed", a.stumble(t, encrypting(e, outputs)), "PutBucketEncryption", "PutObject")
		expect.OK(t, open(t, "shaky").PrepareJobs(ctx, sdk.Setup{}))
		if got(e.findLogGroup(ctx))(t).KmsKeyId == nil {
			t.Error("the log group has no key")
		}
		put(t, e, "state.yaml", "")
		wantList(t, "the writes that failed", a.stumble(t, stopping(e, outputs)), "DeleteObject", "DisassociateKmsKey", "PutBucketEncryption", "CopyObject")
		a.checkSettled(t, stopping(e, outputs))
	})
	t.Run("another default stays", func(t *testing.T) {
		e := prepared(t, "own")
		outputs, theirs := createKeys(t, e), got(e.kms.CreateKey(ctx, &kms.CreateKeyInput{}))(t).KeyMetadata.Arn
		expect.OK(t, e.setBucketDefault(ctx, s3types.ServerSideEncryptionByDefault{SSEAlgorithm: "aws:kms", KMSMasterKeyID: theirs}))
		a.checkChange(t, encrypting(e, outputs), "keep bucket "+e.bucket(), "create key record "+keyRecordKey)
		got(e.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: new(e.bucket()), Key: new("state"), ServerSideEncryption: "aws:kms", SSEKMSKeyId: new(outputs[configOutput])}))(t)
		a.checkChange(t, stopping(e, outputs), "delete key record "+keyRecordKey, "update objects "+e.bucket())
		if key := keyOfObject(t, e, "state"); key != *theirs {
			t.Errorf("the state is under %q", key)
		}
	})
	t.Run("a newer record", func(t *testing.T) {
		e := prepared(t, "next")
		put(t, e, keyRecordKey, `{"format": 2}`)
		wantError(t, errorOf(e.State(ctx, "next-net")), nil, "upgrade the aws plugin")
	})
}
