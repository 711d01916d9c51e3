package aws

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// tokenLife is a minute less than EKS grants, for clocks that differ.
	tokenLife = 14 * time.Minute
	// loginReuse is short beside a login's 12 hours, since a cluster keeps the one it is given.
	loginReuse = time.Hour
)

func (e *environment) Cluster(ctx context.Context, name string) (sdk.ClusterAccess, error) {
	described, err := e.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if hasCode(err, noResource) {
		return sdk.ClusterAccess{}, fmt.Errorf("the EKS cluster %s in %s: %w", name, e.region, sdk.ErrNotFound)
	}
	if err != nil {
		return sdk.ClusterAccess{}, e.explain(err, "eks:DescribeCluster", e.arn("eks", "cluster/"+name))
	}
	cluster := optional.Value(described.Cluster)
	access := sdk.ClusterAccess{Server: aws.ToString(cluster.Endpoint)}
	if access.Server == "" {
		return access, fmt.Errorf("%w: the EKS cluster %s is %s, and has no endpoint", sdk.ErrTryAgain, name, cluster.Status)
	}
	if access.CACertificates, err = base64.StdEncoding.DecodeString(aws.ToString(optional.Value(cluster.CertificateAuthority).Data)); err != nil {
		return access, fmt.Errorf("read the CA certificate of the EKS cluster %s: %w", name, err)
	}
	access.Registries = e.registryLogins(ctx)
	if access.Token, access.Expires, err = e.clusterToken(ctx, name); err != nil {
		return access, fmt.Errorf("sign a token for the EKS cluster %s: %w", name, err)
	}
	return access, nil
}

// clusterToken is a signed request that the cluster sends to STS to learn who is calling.
func (e *environment) clusterToken(ctx context.Context, cluster string) (token string, expires time.Time, err error) {
	credentials, err := e.credentials.Retrieve(ctx)
	if err != nil {
		return "", expires, err
	}
	expires = time.Now().Add(tokenLife)
	if credentials.CanExpire && credentials.Expires.Before(expires) {
		expires = credentials.Expires
	}
	signed, err := sts.NewPresignClient(e.sts).PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{}, sts.WithPresignClientFromClientOptions(
		sts.WithAPIOptions(smithyhttp.SetHeaderValue("x-k8s-aws-id", cluster), smithyhttp.SetHeaderValue("X-Amz-Expires", "60"))))
	if err != nil {
		return "", expires, err
	}
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)), expires, nil
}

type registryCache struct {
	mu      sync.Mutex
	logins  []sdk.Login
	fetched time.Time
}

// registryLogins returns none if ECR gives none, since most charts come from elsewhere.
func (e *environment) registryLogins(ctx context.Context) []sdk.Login {
	e.registry.mu.Lock()
	defer e.registry.mu.Unlock()
	if time.Since(e.registry.fetched) < loginReuse {
		return e.registry.logins
	}
	logins, err := e.signInToRegistry(ctx)
	if err == nil || isDenied(err) {
		e.registry.logins, e.registry.fetched = logins, time.Now()
	}
	return logins
}

func (e *environment) signInToRegistry(ctx context.Context) ([]sdk.Login, error) {
	domain, err := e.domain(ctx)
	if err != nil {
		return nil, err
	}
	got, err := e.ecr.GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{}, func(o *ecr.Options) { o.RetryMaxAttempts = 2 })
	if err != nil || len(got.AuthorizationData) == 0 {
		return nil, explain(err, "ecr:GetAuthorizationToken", "*")
	}
	pair, err := base64.StdEncoding.DecodeString(aws.ToString(got.AuthorizationData[0].AuthorizationToken))
	if err != nil {
		return nil, err
	}
	username, password, _ := strings.Cut(string(pair), ":")
	return []sdk.Login{{
		Name: "repo-" + e.account + "-" + e.region, URL: e.account + ".dkr.ecr." + e.region + "." + domain,
		Username: username, Password: password,
	}}, nil
}
