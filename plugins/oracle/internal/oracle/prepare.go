package oracle

import (
	"context"
	"fmt"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/objectstorage"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

// findBucket returns nil if there is none.
func (e *environment) findBucket(ctx context.Context) (*objectstorage.Bucket, error) {
	found, err := oci.Call(ctx, e.api.Objects.GetBucket, objectstorage.GetBucketRequest{NamespaceName: &e.namespace, BucketName: new(e.bucket())})
	switch {
	case oci.Missing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case optional.Value(found.CompartmentId) != e.compartment:
		return nil, fmt.Errorf("the bucket %s belongs to the compartment %s; give that as --oci-compartment-id, or choose another prefix", e.bucket(), optional.Value(found.CompartmentId))
	}
	e.bucketSeen.Store(true)
	return &found.Bucket, nil
}

func (e *environment) Prepare(ctx context.Context, setup sdk.Setup) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	found, err := e.findBucket(ctx)
	if err != nil {
		return err
	}
	// Before a vault is made that takes a week to delete.
	iam, err := e.iam(ctx)
	if err == nil {
		_, err = iam.findOwn(ctx, iam.policy(e.keyPolicy()))
	}
	if denied(err) && found != nil {
		// The service account and the jobs use what an administrator made.
		iam = nil
	} else if err != nil {
		return needsAdministrator(err)
	}
	ring, err := e.ensureKeyring(ctx, setup)
	if err != nil {
		return err
	}
	if iam != nil {
		if err := iam.allow(ctx, e.keyPolicy(), e.storageStatements(ring.key), setup); denied(err) && found != nil {
			iam = nil
		} else if err != nil {
			return needsAdministrator(err)
		}
	}
	if err := e.setUpBucket(ctx, found, ring.key, iam != nil, setup); err != nil {
		return err
	}
	return e.ensureStateKey(ctx, iam, setup)
}

func (e *environment) storageStatements(key string) []string {
	service := "Allow service objectstorage-" + e.region
	return []string{
		fmt.Sprintf("%s to use keys %s where target.key.id = '%s'", service, e.location(), key),
		// Lifecycle rules delete as the service.
		fmt.Sprintf("%s to manage object-family %s", service, e.location()),
	}
}

// setUpBucket waits for the service's policy to spread only if the caller has seen to that policy.
func (e *environment) setUpBucket(ctx context.Context, found *objectstorage.Bucket, key string, allowed bool, setup sdk.Setup) error {
	change := func(operation sdk.Operation, call func() error) error {
		unallowed := func(err error) bool {
			return oci.HasCode(err, "NotAuthorizedOrFoundKmsKey", "InsufficientServicePermissions")
		}
		err := setup.Do(operation, func() error {
			return settle.ForIAMUpTo(ctx, patience, func(err error) bool { return allowed && unallowed(err) }, call)
		})
		if found != nil && !allowed && (unallowed(err) || oci.Missing(err)) {
			setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: operation.Kind, Name: operation.Name, Note: "it takes an administrator to set " + operation.Note})
			return nil
		}
		return err
	}
	var err error
	if found == nil {
		err = change(sdk.Operation{Verb: sdk.VerbCreate, Kind: "bucket", Name: e.bucket()}, func() error { return e.createBucket(ctx, key) })
	} else if update, what := lacking(found, key); what != "" {
		err = change(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "bucket", Name: e.bucket(), Note: what}, func() error {
			return oci.Do(ctx, e.api.Objects.UpdateBucket, objectstorage.UpdateBucketRequest{NamespaceName: &e.namespace, BucketName: new(e.bucket()), UpdateBucketDetails: update})
		})
	}
	if err != nil {
		return err
	}
	_, _, complete, err := e.expiryRules(ctx)
	if err != nil {
		return err
	}
	if complete {
		return nil
	}
	return change(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "bucket", Name: e.bucket(), Note: "the expiry of jobs' files"}, func() error { return e.addExpiryRules(ctx) })
}

func (e *environment) createBucket(ctx context.Context, key string) error {
	err := oci.Do(ctx, e.api.Objects.CreateBucket, objectstorage.CreateBucketRequest{NamespaceName: &e.namespace, CreateBucketDetails: objectstorage.CreateBucketDetails{
		CompartmentId: &e.compartment, Name: new(e.bucket()), FreeformTags: e.tags(), KmsKeyId: &key,
		PublicAccessType: objectstorage.CreateBucketDetailsPublicAccessTypeNopublicaccess, Versioning: objectstorage.CreateBucketDetailsVersioningEnabled,
	}})
	if !oci.Busy(err) {
		return err
	}
	// Another host was first, or the name is taken where no policy shows it.
	if found, findErr := e.findBucket(ctx); found != nil || findErr != nil {
		return findErr
	}
	return err
}

// lacking leaves a key that the user chose.
func lacking(b *objectstorage.Bucket, key string) (update objectstorage.UpdateBucketDetails, what string) {
	var missing []string
	if b.PublicAccessType != objectstorage.BucketPublicAccessTypeNopublicaccess {
		update.PublicAccessType, missing = objectstorage.UpdateBucketDetailsPublicAccessTypeNopublicaccess, append(missing, "private access")
	}
	if b.Versioning != objectstorage.BucketVersioningEnabled {
		update.Versioning, missing = objectstorage.UpdateBucketDetailsVersioningEnabled, append(missing, "versioning")
	}
	if optional.Value(b.KmsKeyId) == "" {
		update.KmsKeyId, missing = &key, append(missing, "the key")
	}
	return update, strings.Join(missing, ", ")
}
