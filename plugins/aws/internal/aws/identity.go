package aws

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/organizations"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/sdk"
)

const organizationPatience = 5 * time.Second

func (e *environment) Identity(ctx context.Context) (sdk.Identity, error) {
	domain, err := e.domain(ctx)
	if err != nil {
		return sdk.Identity{}, err
	}
	identity := sdk.Identity{Account: e.account, Region: e.region, Principal: e.caller, Facts: map[string]string{"providerDomain": domain}}
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() error {
		id, err := e.organization(ctx)
		if err != nil {
			identity.Withheld = map[string]string{"organizationId": err.Error()}
		} else {
			identity.Facts["organizationId"] = id
		}
		return nil
	})
	if e.prefix != "" {
		identity.Bucket = "s3://" + e.bucket()
		calls.Go(func() error {
			exists, err := e.bucketExists(ctx)
			identity.BucketMissing = !exists
			return err
		})
	}
	err = calls.Wait()
	return identity, err
}

// organization is brief, since every command asks and few need the answer.
// The service has one endpoint for all regions, which a closed network may lack.
func (e *environment) organization(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, organizationPatience)
	defer cancel()
	described, err := e.organizations.DescribeOrganization(ctx, &organizations.DescribeOrganizationInput{}, func(o *organizations.Options) { o.RetryMaxAttempts = 3 })
	if err != nil || described.Organization == nil {
		return "", e.explain(unless(err, "AWSOrganizationsNotInUseException"), "organizations:DescribeOrganization", "*")
	}
	return aws.ToString(described.Organization.Id), nil
}

func (e *environment) bucketExists(ctx context.Context) (bool, error) {
	_, err := e.s3.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: new(e.bucket()), ExpectedBucketOwner: &e.account})
	if hasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	err = e.explain(err, "s3:ListBucket", e.bucketARN())
	if isDenied(err) && !e.isServiceAccount() {
		err = fmt.Errorf("%w\nS3 also answers so when another account owns a bucket of that name; then choose another prefix", err)
	}
	return err == nil, err
}

// domain is the region's DNS suffix, taken from the SDK's own table of partitions.
func (n names) domain(ctx context.Context) (string, error) {
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &n.region})
	if err != nil {
		return "", fmt.Errorf("find the domain of %s: %w", n.region, err)
	}
	return strings.TrimPrefix(endpoint.URI.Hostname(), "sts."+n.region+"."), nil
}
