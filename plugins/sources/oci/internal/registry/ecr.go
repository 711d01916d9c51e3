package registry

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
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
	client := ecr.NewFromConfig(cfg, func(o *ecr.Options) {
		o.HTTPClient = &http.Client{Transport: retry.Transport{Reads: func(*http.Request) bool { return true }}}
	})
	got, err := client.GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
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
