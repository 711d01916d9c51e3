package aws

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	keyRecordKey    = "terrace/aws/keys.json"
	keyRecordFormat = 1
)

// keyRecord tells every process which keys Encrypt was given.
type keyRecord struct {
	Format int `json:"format"`
	// Config is for the bucket, states, parameters and secrets.
	Config customerKey `json:"config,omitzero"`
	// Telemetry is for the log group.
	Telemetry customerKey `json:"telemetry,omitzero"`
}

// customerKey is a key in KMS. The zero value stands for the service's own.
type customerKey struct {
	// Given is the module's output, an alias's ARN.
	Given string `json:"given"`
	// ARN is the key behind it, and empty if the credentials could not look.
	ARN string `json:"arn,omitempty"`
}

func (k customerKey) isSet() bool      { return k.Given != "" }
func (k customerKey) resolved() string { return cmp.Or(k.ARN, k.Given) }

// id is for a request, where nil means the service's own key.
func (k customerKey) id() *string {
	if !k.isSet() {
		return nil
	}
	return &k.Given
}

// is accepts both names, since some services report the alias and others the key.
func (k customerKey) is(id *string) bool {
	return aws.ToString(id) != "" && (*id == k.Given || *id == k.ARN)
}

// describeKey resolves an alias. A key that is gone, disabled or awaits deletion is not usable.
func (e *environment) describeKey(ctx context.Context, given string, known customerKey) (key customerKey, usable bool, err error) {
	if given == "" {
		return customerKey{}, false, nil
	}
	key = customerKey{Given: given}
	if known.Given == given {
		key = known
	}
	described, err := e.kms.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &given})
	err = e.explain(err, "kms:DescribeKey", given)
	switch {
	case err == nil:
		key.ARN = aws.ToString(described.KeyMetadata.Arn)
		return key, described.KeyMetadata.Enabled, nil
	case isDenied(err):
		// A key's policy may allow its use through other services only.
		return key, true, nil
	}
	return key, false, unless(err, "NotFoundException")
}

// keysInUse reads the record each time, as another process may have changed it.
func (e *environment) keysInUse(ctx context.Context) (keyRecord, error) {
	record := keyRecord{Format: keyRecordFormat}
	if e.prefix == "" {
		return record, nil
	}
	content, _, err := e.Get(ctx, keyRecordKey)
	if errors.Is(err, sdk.ErrNotFound) {
		return record, nil
	}
	if err != nil {
		return record, err
	}
	defer content.Close()
	if err := json.NewDecoder(content).Decode(&record); err != nil {
		return record, fmt.Errorf("read s3://%s/%s, which the next run writes anew if you delete it: %w", e.bucket(), keyRecordKey, err)
	}
	if record.Format != keyRecordFormat {
		return record, fmt.Errorf("s3://%s/%s has format %d, and this plugin reads %d: upgrade the aws plugin", e.bucket(), keyRecordKey, record.Format, keyRecordFormat)
	}
	return record, nil
}

func (e *environment) storeKeys(ctx context.Context, record keyRecord) error {
	defer e.stateKey.forget()
	if !record.Config.isSet() && !record.Telemetry.isSet() {
		return e.Delete(ctx, keyRecordKey, sdk.Condition{})
	}
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	_, err = e.s3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account, Key: new(keyRecordKey), Body: bytes.NewReader(content),
		// The record stays readable when the key that it names is not.
		ServerSideEncryption: s3types.ServerSideEncryptionAes256,
	})
	return e.explain(err, "s3:PutObject", e.objectARN(keyRecordKey))
}
