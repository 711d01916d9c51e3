package aws

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/terrace-iac/terrace/plugins/internal/spool"
	"github.com/terrace-iac/terrace/sdk"
)

// largestObject is what S3 takes in one request.
const largestObject = 5 << 30

// writeMark is the metadata by which a conditional write recognizes its own object.
const writeMark = "terrace-write"

func (e *environment) Get(ctx context.Context, key string) (io.ReadCloser, sdk.Object, error) {
	if err := e.needPrefix(); err != nil {
		return nil, sdk.Object{}, err
	}
	var got *s3.GetObjectOutput
	err := e.fresh.insist(ctx, key, func() (err error) {
		got, err = e.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account, Key: &key})
		return err
	})
	if err != nil {
		return nil, sdk.Object{}, e.explainRead(err, key)
	}
	content := struct {
		io.Reader
		io.Closer
	}{spool.Beating(ctx, got.Body), got.Body}
	return content, object(key, got.ETag, got.ContentLength, got.LastModified), nil
}

func (e *environment) Stat(ctx context.Context, key string) (sdk.Object, error) {
	head, err := e.head(ctx, key)
	if err != nil {
		return sdk.Object{}, err
	}
	return object(key, head.ETag, head.ContentLength, head.LastModified), nil
}

func (e *environment) head(ctx context.Context, key string) (*s3.HeadObjectOutput, error) {
	if err := e.needPrefix(); err != nil {
		return nil, err
	}
	var head *s3.HeadObjectOutput
	err := e.fresh.insist(ctx, key, func() (err error) {
		head, err = e.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account, Key: &key})
		return err
	})
	return head, e.explainRead(err, key)
}

func (e *environment) explainRead(err error, key string) error {
	if hasStatus(err, http.StatusNotFound) {
		return fmt.Errorf("s3://%s/%s: %w", e.bucket(), key, sdk.ErrNotFound)
	}
	return e.explain(err, "s3:GetObject", e.objectARN(key))
}

func (e *environment) Put(ctx context.Context, key string, content io.Reader, when sdk.Condition) (sdk.Object, error) {
	if err := e.needPrefix(); err != nil {
		return sdk.Object{}, err
	}
	body, err := spool.Read(ctx, content, largestObject)
	if err != nil {
		return sdk.Object{}, err
	}
	defer body.Close()
	if err := e.checkVersionFirst(ctx, key, when); err != nil {
		return sdk.Object{}, err
	}
	input := &s3.PutObjectInput{Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account, Key: &key, Body: body, ContentLength: &body.Size}
	if when.Absent {
		input.IfNoneMatch = new("*")
	}
	if when.Version != "" {
		input.IfMatch = &when.Version
	}
	conditional, mark := when != sdk.Condition{}, rand.Text()
	if conditional {
		input.Metadata = map[string]string{writeMark: mark}
	}
	var attempts int
	var put *s3.PutObjectOutput
	err = e.fresh.insist(ctx, key, func() (err error) {
		if _, err := body.Seek(0, io.SeekStart); err != nil {
			return err
		}
		put, err = e.s3.PutObject(ctx, input, counting(&attempts))
		return err
	})
	switch {
	case err == nil:
		e.fresh.note(key, true)
		return object(key, put.ETag, &body.Size, new(time.Now())), nil
	case hasCode(err, "NoSuchBucket") && when.Version == "":
		return sdk.Object{}, fmt.Errorf("the bucket %s: %w", e.bucket(), sdk.ErrNotFound)
	case !conditional:
		return sdk.Object{}, e.explain(err, "s3:PutObject", e.objectARN(key))
	}
	// A write whose reply was lost has happened, and its repeat loses to it.
	if attempts > 1 || !conditionFailed(err) {
		head, headErr := e.head(ctx, key)
		if headErr == nil && head.Metadata[writeMark] == mark {
			return object(key, head.ETag, head.ContentLength, head.LastModified), nil
		}
		if conditionFailed(err) && headErr != nil && !errors.Is(headErr, sdk.ErrNotFound) {
			return sdk.Object{}, fmt.Errorf("find out whether %s was written: %w", key, headErr)
		}
	}
	if conditionFailed(err) {
		return sdk.Object{}, e.conflict(key)
	}
	return sdk.Object{}, e.explain(err, "s3:PutObject", e.objectARN(key))
}

func (e *environment) Delete(ctx context.Context, key string, when sdk.Condition) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	if when.Absent {
		_, err := e.head(ctx, key)
		if err == nil {
			return e.conflict(key)
		} else if errors.Is(err, sdk.ErrNotFound) {
			return nil
		}
		return err
	}
	if err := e.checkVersionFirst(ctx, key, when); err != nil {
		return err
	}
	input := &s3.DeleteObjectInput{Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account, Key: &key}
	if when.Version != "" {
		input.IfMatch = &when.Version
	}
	var attempts int
	err := e.fresh.insist(ctx, key, func() error {
		_, err := e.s3.DeleteObject(ctx, input, counting(&attempts))
		return err
	})
	e.fresh.note(key, false)
	if when.Version == "" || !conditionFailed(err) {
		return e.explain(unless(err, "NoSuchBucket"), "s3:DeleteObject", e.objectARN(key))
	}
	// An attempt whose reply was lost may be what deleted it.
	if attempts > 1 {
		if _, err := e.head(ctx, key); errors.Is(err, sdk.ErrNotFound) {
			return nil
		}
	}
	return e.conflict(key)
}

// checkVersionFirst makes up for another maker's store. MinIO, for one, ignores
// If-Match on a delete, and on a write of a key that is missing.
func (e *environment) checkVersionFirst(ctx context.Context, key string, when sdk.Condition) error {
	if !e.otherStore || when.Version == "" {
		return nil
	}
	current, err := e.Stat(ctx, key)
	if err != nil && !errors.Is(err, sdk.ErrNotFound) {
		return err
	}
	if current.Version != when.Version {
		return e.conflict(key)
	}
	return nil
}

// conditionFailed includes 404, which is S3's answer to If-Match on a missing key.
func conditionFailed(err error) bool {
	return hasStatus(err, http.StatusPreconditionFailed) || hasStatus(err, http.StatusConflict) || hasStatus(err, http.StatusNotFound)
}

func (e *environment) conflict(key string) error {
	return fmt.Errorf("%w: s3://%s/%s is not as it was last read", sdk.ErrConflict, e.bucket(), key)
}

func counting(attempts *int) func(*s3.Options) {
	return s3.WithAPIOptions(onAttempt("CountAttempts", func(context.Context) { *attempts++ }))
}

func (e *environment) List(ctx context.Context, prefix, cursor string) (sdk.Page, error) {
	if err := e.needPrefix(); err != nil {
		return sdk.Page{}, err
	}
	input := &s3.ListObjectsV2Input{Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account, Prefix: &prefix}
	if cursor != "" {
		input.ContinuationToken = &cursor
	}
	listed, err := e.s3.ListObjectsV2(ctx, input)
	if err != nil {
		return sdk.Page{}, e.explain(unless(err, "NoSuchBucket"), "s3:ListBucket", e.bucketARN())
	}
	page := sdk.Page{Next: aws.ToString(listed.NextContinuationToken)}
	for _, entry := range listed.Contents {
		if !isFolderMarker(entry) {
			page.Objects = append(page.Objects, object(aws.ToString(entry.Key), entry.ETag, entry.Size, entry.LastModified))
		}
	}
	return page, nil
}

// isFolderMarker recognizes what the console's "Create folder" leaves.
func isFolderMarker(entry s3types.Object) bool {
	key := aws.ToString(entry.Key)
	return key == "" || key[len(key)-1] == '/'
}

func object(key string, etag *string, size *int64, modified *time.Time) sdk.Object {
	return sdk.Object{Key: key, Version: aws.ToString(etag), Size: aws.ToInt64(size), Modified: aws.ToTime(modified)}
}
