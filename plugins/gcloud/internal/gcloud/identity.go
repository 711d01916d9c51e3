package gcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"
	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

func (e *environment) Identity(ctx context.Context) (sdk.Identity, error) {
	identity := sdk.Identity{Account: e.project, Region: e.location, Facts: map[string]string{"providerDomain": "googleapis.com"}}
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() error {
		identity.Principal = cmp.Or(e.principal(ctx), "a caller that Google does not name")
		return nil
	})
	calls.Go(func() error {
		id, err := e.organization(ctx)
		if isDenied(err) {
			identity.Withheld = map[string]string{"organizationId": err.Error()}
			return nil
		}
		identity.Facts["organizationId"] = id
		return err
	})
	if e.prefix != "" {
		identity.Bucket = "gs://" + e.bucket()
		calls.Go(func() error {
			bucket, err := e.findBucket(ctx)
			identity.BucketMissing = bucket == nil
			if bucket == nil {
				return err
			}
			return e.checkOwner(ctx, bucket)
		})
	}
	err := calls.Wait()
	return identity, err
}

// principal is empty for a token that Google does not describe, such as a federated one.
func (e *environment) principal(ctx context.Context) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.signer.of("oauth2")+"/tokeninfo", nil)
	if err != nil {
		return ""
	}
	reply, err := session{tokens: e.session.tokens}.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	var info struct{ Email, Azp string }
	_ = json.NewDecoder(reply.Body).Decode(&info) // A refusal has neither field.
	return cmp.Or(info.Email, info.Azp)
}

func (e *environment) organization(ctx context.Context) (string, error) {
	ancestry, err := do(ctx, "read the ancestry of the project "+e.project, e.projects.Projects.GetAncestry(e.project, &crm.GetAncestryRequest{}))
	for _, ancestor := range optional.Value(ancestry).Ancestor {
		if id := optional.Value(ancestor.ResourceId); id.Type == "organization" {
			return id.Id, nil
		}
	}
	return "", err
}

// findBucket returns nil if there is none.
func (e *environment) findBucket(ctx context.Context) (*storage.Bucket, error) {
	bucket, err := do(ctx, "read the bucket "+e.bucket(), e.storage.Buckets.Get(e.bucket()))
	return bucket, unless(err, isMissing)
}

// checkOwner keeps states out of a stranger's bucket: anyone can take the name.
func (e *environment) checkOwner(ctx context.Context, bucket *storage.Bucket) error {
	project, err := do(ctx, "read the project "+e.project, e.projects.Projects.Get(e.project))
	if err != nil {
		return unless(err, isDenied)
	}
	if bucket.ProjectNumber != 0 && bucket.ProjectNumber != uint64(project.ProjectNumber) {
		return fmt.Errorf("%w: the bucket %s belongs to another project than %s; choose another prefix", sdk.ErrDenied, e.bucket(), e.project)
	}
	return nil
}
