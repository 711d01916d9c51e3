package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

// bucketSetting is one part of the bucket's configuration.
type bucketSetting struct {
	name string
	// missing returns the write that adds the setting, or nil if it is there.
	missing func(context.Context) (func() error, error)
}

func (e *environment) Prepare(ctx context.Context, setup sdk.Setup) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	e.stateKey.forget()
	var bucketExists, tableReady bool
	looks, lookCtx := errgroup.WithContext(ctx)
	looks.Go(func() (err error) {
		bucketExists, err = e.bucketExists(lookCtx)
		return err
	})
	looks.Go(func() (err error) {
		tableReady, err = e.lockTableIsReady(lookCtx)
		return err
	})
	if err := looks.Wait(); err != nil {
		return err
	}
	var err error
	if bucketExists {
		err = e.completeBucket(ctx, setup, true)
	} else {
		err = setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "bucket", Name: e.bucket()}, func() error { return e.createBucket(ctx) })
	}
	if err != nil {
		return err
	}
	if tableReady {
		return nil
	}
	return e.prepareLockTable(ctx, setup)
}

func (e *environment) createBucket(ctx context.Context) error {
	input := &s3.CreateBucketInput{Bucket: new(e.bucket())}
	if e.region != "us-east-1" { // The one region that refuses its own name.
		input.CreateBucketConfiguration = &s3types.CreateBucketConfiguration{LocationConstraint: s3types.BucketLocationConstraint(e.region)}
	}
	if _, err := e.s3.CreateBucket(ctx, input); unless(err, "BucketAlreadyOwnedByYou") != nil {
		return e.explain(err, "s3:CreateBucket", e.bucketARN())
	}
	notThereYet := func(err error) bool { return hasCode(err, "NoSuchBucket") }
	return settle.Retry(ctx, notThereYet, func() error { return e.completeBucket(ctx, sdk.Setup{}, false) })
}

// completeBucket adds the settings that are missing. A run needs none of them,
// so if lenient, one that the credentials do not reach is only reported.
func (e *environment) completeBucket(ctx context.Context, setup sdk.Setup, lenient bool) error {
	settings := []bucketSetting{
		{"public access block", e.missingAccessBlock},
		{"versioning", e.missingVersioning},
		{"tag " + creatorKey, e.missingTag},
		{"lifecycle rules", e.missingLifecycle},
		{"TLS-only policy", e.missingTLSPolicy},
	}
	if e.otherStore {
		// Stores differ in the rest, and only the history of states cannot be done without.
		settings = []bucketSetting{{"versioning", e.missingVersioning}}
	}
	writes, failures := make([]func() error, len(settings)), make([]error, len(settings))
	var looks errgroup.Group
	for i, setting := range settings {
		looks.Go(func() error {
			writes[i], failures[i] = setting.missing(ctx)
			return nil
		})
	}
	_ = looks.Wait() // Each failure is kept for its own setting.

	// S3 aborts changes to a bucket that overlap, so these go in turn.
	for i, setting := range settings {
		err := failures[i]
		if err == nil && writes[i] != nil {
			err = setup.Do(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "bucket", Name: e.bucket(), Note: setting.name}, writes[i])
		}
		if lenient && isDenied(err) {
			setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "bucket", Name: e.bucket(), Note: setting.name + ": " + err.Error()})
		} else if err != nil {
			return err
		}
	}
	return nil
}
