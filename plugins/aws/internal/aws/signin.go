package aws

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// sessionName never varies, because modules put the caller's ARN into resources.
	sessionName = "terrace"
	// sessionLength is the most that a role reached through another role may ask for.
	sessionLength = time.Hour
)

// signIn returns a config whose credentials work, and renew themselves.
func signIn(ctx context.Context, given settings) (aws.Config, error) {
	cfg, err := loadConfig(ctx, given.Region)
	if err != nil {
		return cfg, err
	}
	if err := findCredentials(ctx, cfg.Credentials); err != nil {
		return cfg, err
	}
	if given.Role == "" {
		return cfg, nil
	}
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), given.Role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = sessionName, sessionLength
	})
	cfg.Credentials = aws.NewCredentialsCache(role)
	_, err = cfg.Credentials.Retrieve(ctx)
	return cfg, explain(err, "sts:AssumeRole", given.Role)
}

// findCredentials outlasts a busy STS or SSO, whose clients the SDK's chain makes without terrace's retryer.
func findCredentials(ctx context.Context, chain aws.CredentialsProvider) error {
	err := retry.Do(ctx, func() error {
		_, err := chain.Retrieve(ctx)
		if isBusy(err) {
			return retry.Later(fmt.Errorf("get AWS credentials: %w", err), askedPause(err))
		}
		return err
	})
	switch {
	case err == nil, errors.Is(err, retry.ErrGaveUp):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: no AWS credentials: set AWS_PROFILE (after `aws sso login`, if it uses SSO), or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (%w)", sdk.ErrDenied, err)
}
