package registry

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/terrace-iac/terrace/internal/retry"
)

// privateECR matches only hosts of AWS, so no other is shown such a login. Its group is the region.
var privateECR = regexp.MustCompile(`^\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)$`)

// signInToECR gets a new password with the machine's AWS credentials. One lasts 12 hours, so none can be stored for a schedule.
func signInToECR(ctx context.Context, region string) (auth.Credential, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return auth.EmptyCredential, err
	}
	client := ecr.NewFromConfig(cfg, func(o *ecr.Options) { o.HTTPClient, o.Retryer = http.DefaultClient, aws.NopRetryer{} })
	var got *ecr.GetAuthorizationTokenOutput
	err = retry.Do(ctx, func() (err error) {
		got, err = client.GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
		return markPassing(err)
	})
	if err != nil {
		return auth.EmptyCredential, err
	}
	if len(got.AuthorizationData) == 0 {
		return auth.EmptyCredential, errors.New("ECR gave no token")
	}
	pair, err := base64.StdEncoding.DecodeString(aws.ToString(got.AuthorizationData[0].AuthorizationToken))
	username, password, _ := strings.Cut(string(pair), ":")
	return auth.Credential{Username: username, Password: password}, err
}

// markPassing hands ECR's failures to the retry rule. The SDK's requests cannot be sent again by [retry.Transport].
func markPassing(err error) error {
	if retry.Broken(err) {
		return retry.Unanswered(err)
	}
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || reply.Response == nil || reply.Response.Response == nil {
		return err
	}
	throttled := awsretry.IsErrorThrottles(awsretry.DefaultThrottles).IsErrorThrottle(err).Bool()
	if throttled || retry.Busy(reply.HTTPStatusCode()) {
		return retry.Later(err, retry.After(reply.Response.Header))
	}
	return err
}
