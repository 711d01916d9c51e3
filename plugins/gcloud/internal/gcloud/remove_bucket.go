package gcloud

import (
	"context"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

const deletesAtOnce = 16

func (e *environment) removeBucket(ctx context.Context, setup sdk.Setup) error {
	if bucket, err := e.findBucket(ctx); bucket == nil {
		return err
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "bucket", Name: e.bucket()}, func() error {
		// A conflict means that it is not empty yet.
		return settle.Retry(ctx, isConflict, func() error {
			if err := e.emptyBucket(ctx); err != nil {
				return err
			}
			return unless(repeat(ctx, func() error {
				return explain("delete the bucket "+e.bucket(), e.storage.Buckets.Delete(e.bucket()).Context(ctx).Do())
			}), isMissing)
		})
	})
}

func (e *environment) emptyBucket(ctx context.Context) error {
	versions, err := list(ctx, "list "+e.url(""), e.storage.Objects.List(e.bucket()).Versions(true).Fields("nextPageToken", "items(name,generation)"),
		func(page *storage.Objects) ([]*storage.Object, string) { return page.Items, page.NextPageToken })
	if err != nil {
		return err
	}
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(deletesAtOnce)
	for _, version := range versions {
		deletes.Go(func() error {
			sdk.Heartbeat(ctx)
			return unless(repeat(ctx, func() error {
				return explain("delete "+e.url(version.Name), e.storage.Objects.Delete(e.bucket(), version.Name).Generation(version.Generation).Context(ctx).Do())
			}), isMissing)
		})
	}
	return deletes.Wait()
}
