package gcloud

import (
	"context"

	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	keptVersions = 5
	jobFileDays  = 7
)

func (e *environment) Prepare(ctx context.Context, setup sdk.Setup) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	bucket, err := e.findBucket(ctx)
	if err == nil && bucket == nil {
		err = e.checkJobNames()
	}
	if err == nil {
		err = e.enable(ctx, baseAPIs, setup)
	}
	if err != nil {
		return err
	}
	if bucket == nil {
		return setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "bucket", Name: e.bucket()}, func() error { return e.createBucket(ctx) })
	}
	// Identity could not tell while the API that knows the project's number was off.
	if err := e.checkOwner(ctx, bucket); err != nil {
		return err
	}
	if len(missingRules(bucket)) == 0 {
		return nil
	}
	operation := sdk.Operation{Verb: sdk.VerbUpdate, Kind: "bucket", Name: e.bucket(), Note: "expire " + sdk.JobFolder}
	err = setup.Do(operation, func() error { return e.addRules(ctx) })
	if isDenied(err) {
		operation.Verb, operation.Note = sdk.VerbKeep, "these credentials may not add the rules that expire "+sdk.JobFolder
		setup.Tell(operation)
	}
	return unless(err, isDenied)
}

func (e *environment) createBucket(ctx context.Context) error {
	rules := append(missingRules(&storage.Bucket{}), deleteWhen(storage.BucketLifecycleRuleCondition{NumNewerVersions: keptVersions}))
	_, err := do(ctx, "create the bucket "+e.bucket(), e.storage.Buckets.Insert(e.project, &storage.Bucket{
		Name: e.bucket(), Location: e.location, Labels: map[string]string{creatorLabel: creator},
		Versioning: &storage.BucketVersioning{Enabled: true},
		Lifecycle:  &storage.BucketLifecycle{Rule: rules},
		IamConfiguration: &storage.BucketIamConfiguration{
			PublicAccessPrevention:   "enforced",
			UniformBucketLevelAccess: &storage.BucketIamConfigurationUniformBucketLevelAccess{Enabled: true},
		},
		SoftDeletePolicy: &storage.BucketSoftDeletePolicy{ForceSendFields: []string{"RetentionDurationSeconds"}},
	}))
	if isConflict(err) {
		if bucket, _ := e.findBucket(ctx); bucket != nil {
			return e.checkOwner(ctx, bucket)
		}
	}
	return err
}
