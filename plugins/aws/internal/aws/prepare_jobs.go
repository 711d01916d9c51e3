package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	logtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	// The kms module names this role in a key policy, which KMS refuses while the role is missing.
	autoscalingRole    = "AWSServiceRoleForAutoScaling"
	autoscalingService = "autoscaling.amazonaws.com"

	// unfinishedTag is on a new build role until it has its policies. Only such a role is ever changed.
	unfinishedTag = "terrace-unfinished"
)

func (e *environment) PrepareJobs(ctx context.Context, setup sdk.Setup) error {
	if err := e.needPrefix(); err != nil {
		return err
	}
	var (
		linkMissing bool
		group       *logtypes.LogGroup
		keys        keyRecord
		role        *iamtypes.Role
	)
	looks, lookCtx := errgroup.WithContext(ctx)
	looks.Go(func() error {
		linked, err := e.findRole(lookCtx, autoscalingRole)
		if isDenied(err) {
			return nil // Only some modules need it.
		}
		linkMissing = linked == nil
		return err
	})
	looks.Go(func() (err error) {
		group, err = e.findLogGroup(lookCtx)
		return err
	})
	looks.Go(func() (err error) {
		keys, err = e.keysInUse(lookCtx)
		return err
	})
	looks.Go(func() (err error) {
		role, err = e.findRole(lookCtx, e.buildRole())
		return err
	})
	if err := looks.Wait(); err != nil {
		return err
	}
	if linkMissing {
		if err := e.createAutoscalingRole(ctx, setup); err != nil {
			return err
		}
	}
	if err := e.prepareLogGroup(ctx, group, keys.Telemetry, setup); err != nil {
		return err
	}
	if role != nil && !slices.ContainsFunc(role.Tags, func(tag iamtypes.Tag) bool { return aws.ToString(tag.Key) == unfinishedTag }) {
		return nil
	}
	return e.createBuildRole(ctx, role != nil, setup)
}

func (e *environment) createAutoscalingRole(ctx context.Context, setup sdk.Setup) error {
	return setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "service-linked role", Name: autoscalingRole}, func() error {
		_, err := e.iam.CreateServiceLinkedRole(ctx, &iam.CreateServiceLinkedRoleInput{AWSServiceName: new(autoscalingService)})
		// InvalidInput is how IAM says that this role exists.
		return e.explain(unless(err, "InvalidInput", entityExists), "iam:CreateServiceLinkedRole", e.autoscalingRoleARN())
	})
}

func (n names) autoscalingRoleARN() string {
	return n.roleARN("aws-service-role/" + autoscalingService + "/" + autoscalingRole)
}

func (e *environment) createBuildRole(ctx context.Context, begun bool, setup sdk.Setup) error {
	name := e.buildRole()
	if err := e.setPolicy(ctx, name, e.buildPolicy(), setup); err != nil {
		return err
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "role", Name: name, Note: "with AdministratorAccess"}, func() error {
		if !begun {
			if err := e.createRole(ctx, name, trusting("Service", "codebuild.amazonaws.com"), iamtypes.Tag{Key: new(unfinishedTag), Value: new("true")}); err != nil {
				return err
			}
		}
		attached, err := e.policiesOfRole(ctx, name)
		if err != nil {
			return err
		}
		for _, policy := range []string{"arn:" + e.partition + ":iam::aws:policy/AdministratorAccess", e.policyARN(name)} {
			if slices.Contains(attached, policy) {
				continue
			}
			if err := e.attachToRole(ctx, name, policy); err != nil {
				return err
			}
		}
		_, err = e.iam.UntagRole(ctx, &iam.UntagRoleInput{RoleName: &name, TagKeys: []string{unfinishedTag}})
		return e.explain(err, "iam:UntagRole", e.roleARN(name))
	})
}

// buildPolicy keeps a step's job going if AdministratorAccess is traded for something narrower.
func (n names) buildPolicy() policy {
	return policy{
		{Effect: allow, Action: values{"logs:CreateLogGroup", "logs:CreateLogStream", "logs:PutLogEvents"}, Resource: values{n.logGroupARN(), n.logGroupARN() + ":*"}},
		{Effect: allow, Action: values{"s3:GetBucketLocation", "s3:ListBucket"}, Resource: values{n.bucketARN()}},
		{Effect: allow, Action: values{"s3:DeleteObject", "s3:GetObject", "s3:GetObjectVersion", "s3:PutObject"}, Resource: values{n.objectARN("*")}},
		{Effect: allow, Action: lockActions, Resource: values{n.lockTableARN()}},
		{Effect: allow, Action: values{"secretsmanager:GetSecretValue"}, Resource: n.ownSecrets()},
		{Effect: allow, Action: values{"ssm:GetParameter"}, Resource: values{n.parameterARN("*")}},
		{Effect: allow, Action: values{"codebuild:BatchGetBuilds"}, Resource: values{n.projectARN(n.own() + "*")}},
		n.useKeys(),
	}
}
