package aws

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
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
	copied, err := e.freeTools(ctx, config, setup)
	if err != nil {
		return err
	}
	// The record goes next, so that nothing new comes under the keys.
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
	if err := e.freeBucket(ctx, config, copied, setup); err != nil {
		return err
	}
	if err := e.freeParameters(ctx, config, setup); err != nil {
		return err
	}
	return e.freeSecrets(ctx, config, setup)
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

// freeTools comes first of all, because the service account may not write them. So its refusal changes nothing.
func (e *environment) freeTools(ctx context.Context, key customerKey, setup sdk.Setup) (copied int64, err error) {
	if !key.isSet() || setup.DryRun {
		return 0, nil
	}
	target, _, err := e.defaultWithout(ctx, key)
	if err != nil {
		return 0, err
	}
	copied, err = e.freeObjects(ctx, sdk.ToolFolder, key, target, setup)
	if isDenied(err) {
		return 0, fmt.Errorf("%w: the managed tools in %s are encrypted with %s, and these credentials may not write there. "+
			"Nothing was changed; an administrator has to run this command", sdk.ErrDenied, sdk.ToolFolder, key.Given)
	}
	return copied, err
}

// defaultWithout returns the bucket's default encryption as it has to be once the key is gone.
func (e *environment) defaultWithout(ctx context.Context, key customerKey) (target s3types.ServerSideEncryptionByDefault, differs bool, err error) {
	current, err := e.bucketDefault(ctx)
	if key.is(current.KMSMasterKeyID) {
		return s3Managed, true, err
	}
	return current, false, err
}

func (e *environment) freeBucket(ctx context.Context, key customerKey, copiedBefore int64, setup sdk.Setup) error {
	target, differs, err := e.defaultWithout(ctx, key)
	if err != nil {
		return err
	}
	if differs {
		operation := sdk.Operation{Verb: sdk.VerbUpdate, Kind: "bucket", Name: e.bucket(), Note: "stop encrypting with " + key.Given}
		if err := setup.Do(operation, func() error { return e.setBucketDefault(ctx, target) }); err != nil {
			return err
		}
	}
	copied, err := e.freeObjects(ctx, "", key, target, setup)
	if err != nil {
		return err
	}
	if count := copiedBefore + copied; count > 0 {
		setup.Tell(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "objects", Name: e.bucket(), Note: fmt.Sprintf("%d copied to the bucket's default encryption", count)})
	}
	return nil
}

// freeObjects returns how many were under the key.
func (e *environment) freeObjects(ctx context.Context, prefix string, key customerKey, target s3types.ServerSideEncryptionByDefault, setup sdk.Setup) (int64, error) {
	var copied atomic.Int64
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := e.List(ctx, prefix, cursor)
		if err != nil {
			return 0, err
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
			return 0, err
		}
		cursor = page.Next
	}
	return copied.Load(), nil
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
