package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

const longestSessionName = 64

var unfitForSession = regexp.MustCompile(`[^\w+=,.@-]`)

func (backend) AssumeRole(ctx context.Context, request sdk.RoleRequest) (sdk.Credentials, error) {
	if err := (settings{Role: request.Role, Region: request.Region}).check(); err != nil {
		return sdk.Credentials{}, err
	}
	// The token is all the proof, so neither the credential chain nor instance metadata is asked.
	cfg, err := loadConfig(ctx, request.Region, config.WithCredentialsProvider(aws.AnonymousCredentials{}), config.WithDefaultsMode(aws.DefaultsModeLegacy))
	if err != nil {
		return sdk.Credentials{}, err
	}
	session := unfitForSession.ReplaceAllString(cmp.Or(request.Session, sessionName), "-")
	input := &sts.AssumeRoleWithWebIdentityInput{RoleArn: &request.Role, WebIdentityToken: &request.Token, RoleSessionName: new(session[:min(len(session), longestSessionName)])}
	if request.Duration != 0 {
		input.DurationSeconds = new(int32(request.Duration / time.Second))
	}
	var assumed *sts.AssumeRoleWithWebIdentityOutput
	err = retry.Do(ctx, func() (err error) {
		assumed, err = sts.NewFromConfig(cfg).AssumeRoleWithWebIdentity(ctx, input)
		// STS also answers so when it could not fetch the keys of the token's issuer.
		if hasCode(err, "InvalidIdentityToken", "IDPCommunicationError") {
			return retry.Later(err, 0)
		}
		return err
	})
	if hasCode(err, "AccessDenied", "InvalidIdentityToken", "ExpiredTokenException", "IDPRejectedClaim") {
		return sdk.Credentials{}, fmt.Errorf("%w: the role %s does not accept the identity token for sts:AssumeRoleWithWebIdentity; check its trust policy (%w)", sdk.ErrDenied, request.Role, err)
	}
	if err != nil {
		return sdk.Credentials{}, explain(err, "sts:AssumeRoleWithWebIdentity", request.Role)
	}
	granted := optional.Value(assumed.Credentials)
	user, err := arn.Parse(aws.ToString(optional.Value(assumed.AssumedRoleUser).Arn))
	if err != nil {
		return sdk.Credentials{}, fmt.Errorf("STS names no session of %s: %w", request.Role, err)
	}
	credentials := sdk.Credentials{
		Env:       map[string]string{"AWS_REGION": cfg.Region, "AWS_DEFAULT_REGION": cfg.Region, "AWS_ACCOUNT_ID": user.AccountID, "AWS_ACCESS_KEY_ID": aws.ToString(granted.AccessKeyId)},
		SecretEnv: map[string]string{"AWS_SECRET_ACCESS_KEY": aws.ToString(granted.SecretAccessKey), "AWS_SESSION_TOKEN": aws.ToString(granted.SessionToken)},
		Expires:   aws.ToTime(granted.Expiration),
	}
	if request.Dir == "" {
		return credentials, nil
	}
	credentials.FileEnv, err = writeSessionProfile(request.Dir, granted)
	if err != nil {
		return sdk.Credentials{}, fmt.Errorf("write the credentials of %s: %w", request.Role, err)
	}
	maps.Copy(credentials.FileEnv, credentials.Env)
	delete(credentials.FileEnv, "AWS_ACCESS_KEY_ID")
	return credentials, nil
}
