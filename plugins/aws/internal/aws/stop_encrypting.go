package aws

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// leaseKey is never copied, since a new version would take the lease from its holder.
	leaseKey = "terrace/lease.json"
	// copiesAtOnce is how many objects are looked at and copied side by side.
	copiesAtOnce = 16
)

func (e *environment) StopEncrypting(ctx context.Context, outputs map[string]string, setup sdk.Setup) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	before, err := e.keysInUse(ctx)
	if err != nil {
		return err
	}
	config, _, err := e.describeKey(ctx, outputs[configOutput], before.Config)
	if err != nil {
		return err
	}
	telemetry, _, err := e.describeKey(ctx, outputs[telemetryOutput], before.Telemetry)
	if err != nil {
		return err
	}
	// The record goes first, so that nothing new comes under the keys.
	after := before
	if config.isSet() {
		after.Config = customerKey{}
	}
	if telemetry.isSet() {
		after.Telemetry = customerKey{}
	}
	if after != before {
		operation := sdk.Operation{Verb: sdk.VerbDelete, Kind: "key record", Name: keyRecordKey}
		if err := setup.Do(operation, func() error { return e.storeKeys(ctx, after) }); err != nil {
			return err
		}
	}
	if err := e.freeLogGroup(ctx, telemetry, setup); err != nil {
		return err
	}
	if !config.isSet() {
		return nil
	}
	if err := e.freeBucket(ctx, config, setup); err != nil {
		return err
	}
	return e.reportLeftUnder(ctx, config, setup)
}

func (e *environment) freeLogGroup(ctx context.Context, key customerKey, setup sdk.Setup) error {
	if !key.isSet() {
		return nil
	}
	if group, err := e.findLogGroup(ctx); group == nil || !key.is(group.KmsKeyId) {
		return err
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "log group", Name: e.logGroup(), Note: "stop encrypting with " + key.Given}, func() error {
		_, err := e.logs.DisassociateKmsKey(ctx, &cloudwatchlogs.DisassociateKmsKeyInput{LogGroupName: new(e.logGroup())})
		return e.explain(err, "logs:DisassociateKmsKey", e.logGroupARN())
	})
}

func (e *environment) freeBucket(ctx context.Context, key customerKey, setup sdk.Setup) error {
	target, err := e.bucketDefault(ctx)
	if err != nil {
		return err
	}
	if key.is(target.KMSMasterKeyID) {
		target = s3Managed
		operation := sdk.Operation{Verb: sdk.VerbUpdate, Kind: "bucket", Name: e.bucket(), Note: "stop encrypting with " + key.Given}
		if err := setup.Do(operation, func() error { return e.setBucketDefault(ctx, target) }); err != nil {
			return err
		}
	}
	var copied atomic.Int64
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := e.List(ctx, "", cursor)
		if err != nil {
			return err
		}
		copies, ctx := errgroup.WithContext(ctx)
		copies.SetLimit(copiesAtOnce)
		for _, object := range page.Objects {
			if object.Key == leaseKey || strings.HasPrefix(object.Key, sdk.JobFolder) {
				continue
			}
			copies.Go(func() error {
				under, err := e.freeObject(ctx, object.Key, key, target, setup.DryRun)
				if under {
					copied.Add(1)
				}
				return err
			})
		}
		if err := copies.Wait(); err != nil {
			return err
		}
		cursor = page.Next
	}
	if count := copied.Load(); count > 0 {
		setup.Tell(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "objects", Name: e.bucket(), Note: fmt.Sprintf("%d copied to the bucket's default encryption", count)})
	}
	return nil
}

// freeObject copies an object onto itself if it is under the key, and says whether it was.
func (e *environment) freeObject(ctx context.Context, name string, key customerKey, target s3types.ServerSideEncryptionByDefault, dryRun bool) (under bool, err error) {
	err = settle.Retry(ctx, conditionFailed, func() error {
		head, err := e.head(ctx, name)
		if errors.Is(err, sdk.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		// S3 names the key and not its alias. If that is unknown, any key may be the one.
		under = key.is(head.SSEKMSKeyId) || key.ARN == "" && head.SSEKMSKeyId != nil
		if !under || dryRun {
			return nil
		}
		_, err = e.s3.CopyObject(ctx, &s3.CopyObjectInput{
			Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account, Key: &name, IfMatch: head.ETag,
			CopySource: new(e.bucket() + "/" + escapeKey(name)), ExpectedSourceBucketOwner: &e.account, CopySourceIfMatch: head.ETag,
			// Stated, because a new default takes a while to reach every server.
			ServerSideEncryption: target.SSEAlgorithm, SSEKMSKeyId: target.KMSMasterKeyID,
		})
		return e.explain(err, "s3:PutObject", e.objectARN(name))
	})
	return under, err
}

func escapeKey(key string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key))
}

// reportLeftUnder names what is the user's, or shared with other environments, and is lost with the key.
func (e *environment) reportLeftUnder(ctx context.Context, key customerKey, setup sdk.Setup) error {
	note := "it stays under " + key.Given + ", and cannot be read without that key"
	parameters, err := e.describeParameters(ctx, ssmtypes.ParameterStringFilter{Key: new("Type"), Values: []string{string(ssmtypes.ParameterTypeSecureString)}})
	if err != nil {
		return err
	}
	for _, parameter := range parameters {
		if key.is(parameter.KeyId) {
			setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "parameter", Name: aws.ToString(parameter.Name), Note: note})
		}
	}
	pages := secretsmanager.NewListSecretsPaginator(e.secrets, &secretsmanager.ListSecretsInput{})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return e.explain(err, "secretsmanager:ListSecrets", "*")
		}
		for _, secret := range page.SecretList {
			if key.is(secret.KmsKeyId) {
				setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "secret", Name: aws.ToString(secret.Name), Note: note})
			}
		}
	}
	return nil
}
