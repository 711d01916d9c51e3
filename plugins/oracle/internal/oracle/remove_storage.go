package oracle

import (
	"context"
	"slices"

	"github.com/oracle/oci-go-sdk/v65/keymanagement"
	"github.com/oracle/oci-go-sdk/v65/objectstorage"
	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

const deletionsAtOnce = 16

func (e *environment) removeBucket(ctx context.Context, setup sdk.Setup) error {
	found, err := e.findBucket(ctx)
	if err != nil {
		return err
	}
	if found == nil {
		// A bucket that no policy shows looks missing, and its key would go next. A list is refused instead.
		all, err := oci.Pages(func(page *string) ([]objectstorage.BucketSummary, *string, error) {
			listed, err := oci.Call(ctx, e.api.Objects.ListBuckets, objectstorage.ListBucketsRequest{NamespaceName: &e.namespace, CompartmentId: &e.compartment, Page: page})
			return listed.Items, listed.OpcNextPage, err
		})
		if !slices.ContainsFunc(all, func(b objectstorage.BucketSummary) bool { return optional.Value(b.Name) == e.bucket() }) {
			return err
		}
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "bucket", Name: e.bucket(), Note: "with all versions"}, func() error {
		if err := e.abortUploads(ctx); err != nil {
			return err
		}
		if err := e.deleteVersions(ctx, ""); err != nil {
			return err
		}
		// A 404 may be a denial, and the key must not go while the bucket stays.
		err := oci.Do(ctx, e.api.Objects.DeleteBucket, objectstorage.DeleteBucketRequest{NamespaceName: &e.namespace, BucketName: new(e.bucket())})
		e.bucketRemoved.Store(err == nil)
		return err
	})
}

func (e *environment) abortUploads(ctx context.Context) error {
	uploads, err := oci.Pages(func(page *string) ([]objectstorage.MultipartUpload, *string, error) {
		listed, err := oci.Call(ctx, e.api.Objects.ListMultipartUploads, objectstorage.ListMultipartUploadsRequest{NamespaceName: &e.namespace, BucketName: new(e.bucket()), Page: page})
		return listed.Items, listed.OpcNextPage, err
	})
	for _, upload := range uploads {
		request := objectstorage.AbortMultipartUploadRequest{NamespaceName: &e.namespace, BucketName: new(e.bucket()), ObjectName: upload.Object, UploadId: upload.UploadId}
		if err := oci.Do(ctx, e.api.Objects.AbortMultipartUpload, request); err != nil && !oci.Missing(err) {
			return err
		}
	}
	return err
}

// deleteVersions takes each object's newest version last, so that no old state becomes the current one.
func (e *environment) deleteVersions(ctx context.Context, prefix string) error {
	all, err := oci.Pages(func(page *string) ([]objectstorage.ObjectVersionSummary, *string, error) {
		listed, err := oci.Call(ctx, e.api.Objects.ListObjectVersions, objectstorage.ListObjectVersionsRequest{
			NamespaceName: &e.namespace, BucketName: new(e.bucket()), Prefix: optional.Text(prefix), Fields: objectstorage.ListObjectVersionsFieldsTimemodified, Page: page,
		})
		return listed.Items, listed.OpcNextPage, err
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(a, b objectstorage.ObjectVersionSummary) int {
		return optional.Value(a.TimeModified).Compare(optional.Value(b.TimeModified).Time)
	})
	byName := map[string][]string{}
	for _, found := range all {
		name := optional.Value(found.Name)
		byName[name] = append(byName[name], optional.Value(found.VersionId))
	}
	deletions, ctx := errgroup.WithContext(ctx)
	deletions.SetLimit(deletionsAtOnce)
	for name, versions := range byName {
		deletions.Go(func() error {
			for _, id := range versions {
				request := objectstorage.DeleteObjectRequest{NamespaceName: &e.namespace, BucketName: new(e.bucket()), ObjectName: &name, VersionId: &id}
				if err := oci.Do(ctx, e.api.Objects.DeleteObject, request); err != nil && !oci.Missing(err) {
					return err
				}
			}
			return nil
		})
	}
	return deletions.Wait()
}

// removeVault keeps one that holds anything of the user's.
func (e *environment) removeVault(ctx context.Context, setup sdk.Setup) error {
	held, err := e.vaults().find(ctx, e.vault())
	if held == nil || held.isBeingDeleted() {
		return err
	}
	for _, name := range []string{stateKeySecret, stateSecretAlone, "oracle-devops-auth-token", "oracle-git-username"} {
		found, err := e.findSecret(ctx, name)
		if found != nil && err == nil && !found.isBeingDeleted() {
			err = setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "secret", Name: name}, func() error { return e.DeleteSecret(ctx, name) })
		}
		if err != nil {
			return err
		}
	}
	secrets, err := e.usersSecrets(ctx, held.ID)
	if err != nil {
		return err
	}
	othersKeys, err := e.holdsOtherKeys(ctx, held)
	if err != nil {
		return err
	}
	if len(secrets) > 0 || othersKeys {
		setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "vault", Name: e.vault(), Note: "it holds custom parameters, or other secrets or keys"})
		return nil
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "vault", Name: e.vault(), Note: "with its key, in 7 days"}, func() error {
		e.vaultID.Store(nil)
		return whenFree(ctx, e.api.Vaults.ScheduleVaultDeletion, keymanagement.ScheduleVaultDeletionRequest{
			VaultId: &held.ID, ScheduleVaultDeletionDetails: keymanagement.ScheduleVaultDeletionDetails{TimeOfDeletion: deletionIn(7)},
		})
	})
}

// holdsOtherKeys asks for the vault's count too, since a list shows the keys of one compartment.
func (e *environment) holdsOtherKeys(ctx context.Context, held *resource) (bool, error) {
	inVault, err := e.keys(held)
	if err != nil {
		return false, err
	}
	keys, err := inVault.list(ctx)
	if err != nil {
		return false, err
	}
	usage, err := oci.Call(ctx, e.api.Vaults.GetVaultUsage, keymanagement.GetVaultUsageRequest{VaultId: &held.ID})
	return optional.Value(usage.KeyCount)+optional.Value(usage.SoftwareKeyCount) > len(keys) ||
		slices.ContainsFunc(keys, func(key resource) bool { return key.Name != e.vault() && !key.isBeingDeleted() }), err
}
