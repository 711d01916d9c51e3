package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/terrace-iac/terrace/sdk"
)

// user is what terrace needs to know of an IAM user.
type user struct {
	name, arn string
	exists    bool
	// policies holds ARNs, and keys the ids of access keys.
	policies, keys []string
	// inactiveKey is one of keys, or empty.
	inactiveKey string
}

func (e *environment) findUser(ctx context.Context, name string) (user, error) {
	found := user{name: name, arn: e.iamARN("user", name)}
	keys, err := e.iam.ListAccessKeys(ctx, &iam.ListAccessKeysInput{UserName: &name})
	if err != nil {
		return found, e.explain(unless(err, noEntity), "iam:ListAccessKeys", found.arn)
	}
	found.exists = true
	for _, key := range keys.AccessKeyMetadata {
		found.keys = append(found.keys, aws.ToString(key.AccessKeyId))
		if key.Status == iamtypes.StatusTypeInactive {
			found.inactiveKey = aws.ToString(key.AccessKeyId)
		}
	}
	// A user can have at most 20, which is less than a page.
	attached, err := e.iam.ListAttachedUserPolicies(ctx, &iam.ListAttachedUserPoliciesInput{UserName: &name})
	if err != nil {
		return found, e.explain(err, "iam:ListAttachedUserPolicies", found.arn)
	}
	for _, policy := range attached.AttachedPolicies {
		found.policies = append(found.policies, aws.ToString(policy.PolicyArn))
	}
	return found, nil
}

func (e *environment) deleteKeys(ctx context.Context, owner user, setup sdk.Setup) error {
	for _, key := range owner.keys {
		err := setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "access key", Name: key}, func() error {
			_, err := e.iam.DeleteAccessKey(ctx, &iam.DeleteAccessKeyInput{UserName: &owner.name, AccessKeyId: &key})
			return e.explain(unless(err, noEntity), "iam:DeleteAccessKey", owner.arn)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *environment) removeUser(ctx context.Context, name string, setup sdk.Setup) error {
	found, err := e.findUser(ctx, name)
	if err != nil {
		return err
	}
	if !found.exists {
		return nil
	}
	if err := e.deleteKeys(ctx, found, setup); err != nil {
		return err
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "user", Name: name}, func() error {
		if err := e.stripUser(ctx, found); err != nil {
			return err
		}
		_, err := e.iam.DeleteUser(ctx, &iam.DeleteUserInput{UserName: &name})
		return e.explain(unless(err, noEntity), "iam:DeleteUser", found.arn)
	})
}

// stripUser takes away the policies, since IAM deletes no user that has one.
func (e *environment) stripUser(ctx context.Context, found user) error {
	for _, policy := range found.policies {
		if _, err := e.iam.DetachUserPolicy(ctx, &iam.DetachUserPolicyInput{UserName: &found.name, PolicyArn: &policy}); unless(err, noEntity) != nil {
			return e.explain(err, "iam:DetachUserPolicy", found.arn)
		}
	}
	inline, err := e.iam.ListUserPolicies(ctx, &iam.ListUserPoliciesInput{UserName: &found.name, MaxItems: new(int32(1000))})
	if err != nil {
		return e.explain(err, "iam:ListUserPolicies", found.arn)
	}
	for _, policy := range inline.PolicyNames {
		if _, err := e.iam.DeleteUserPolicy(ctx, &iam.DeleteUserPolicyInput{UserName: &found.name, PolicyName: &policy}); unless(err, noEntity) != nil {
			return e.explain(err, "iam:DeleteUserPolicy", found.arn)
		}
	}
	return nil
}
