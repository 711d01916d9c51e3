package oracle

import (
	"context"
	"slices"

	"github.com/oracle/oci-go-sdk/v65/identity"

	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

// account is a user, alone in a group that has a policy.
type account struct{ user, group, policy string }

// ensureAccount returns the user, which is nil only for a dry run.
func (i *iam) ensureAccount(ctx context.Context, of account, statements []string, setup sdk.Setup) (*resource, error) {
	user, err := i.ensure(ctx, i.user(of.user), setup)
	if err != nil {
		return nil, err
	}
	group, err := i.ensure(ctx, i.group(of.group), setup)
	if err != nil {
		return nil, err
	}
	if err := i.join(ctx, user, group, of, setup); err != nil {
		return nil, err
	}
	return user, i.allow(ctx, of.policy, statements, setup)
}

// memberships names each by its group's OCID.
func (i *iam) memberships(user string) collection {
	return collection{
		page: func(ctx context.Context, page *string) ([]resource, *string, error) {
			listed, err := oci.Call(ctx, i.api.ListUserGroupMemberships, identity.ListUserGroupMembershipsRequest{CompartmentId: i.root(), UserId: &user, Page: page})
			return each(listed.Items, func(m identity.UserGroupMembership) resource {
				return summary(m.Id, m.GroupId, m.LifecycleState, nil, m.TimeCreated)
			}), listed.OpcNextPage, err
		},
		delete: func(ctx context.Context, id string) error {
			return oci.Do(ctx, i.api.RemoveUserFromGroup, identity.RemoveUserFromGroupRequest{UserGroupMembershipId: &id})
		},
	}
}

func (i *iam) join(ctx context.Context, user, group *resource, of account, setup sdk.Setup) error {
	if user != nil && group != nil {
		all, err := i.memberships(user.ID).list(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(all, func(m resource) bool { return m.Name == group.ID }) {
			return nil
		}
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "membership", Name: of.user, Note: "in the group " + of.group}, func() error {
		details := identity.AddUserToGroupDetails{UserId: &user.ID, GroupId: &group.ID}
		if err := oci.Do(ctx, i.api.AddUserToGroup, identity.AddUserToGroupRequest{AddUserToGroupDetails: details}); !oci.Busy(err) {
			return err
		}
		return nil
	})
}

// apiKeys takes a fingerprint for an id.
func (i *iam) apiKeys(user string) collection {
	return collection{
		page: func(ctx context.Context, _ *string) ([]resource, *string, error) {
			listed, err := oci.Call(ctx, i.api.ListApiKeys, identity.ListApiKeysRequest{UserId: &user})
			return each(listed.Items, func(m identity.ApiKey) resource {
				return summary(m.Fingerprint, nil, m.LifecycleState, nil, m.TimeCreated)
			}), nil, err
		},
		delete: func(ctx context.Context, id string) error {
			return oci.Do(ctx, i.api.DeleteApiKey, identity.DeleteApiKeyRequest{UserId: &user, Fingerprint: &id})
		},
	}
}

func (i *iam) secretKeys(user string) collection {
	return collection{
		page: func(ctx context.Context, _ *string) ([]resource, *string, error) {
			listed, err := oci.Call(ctx, i.api.ListCustomerSecretKeys, identity.ListCustomerSecretKeysRequest{UserId: &user})
			return each(listed.Items, func(m identity.CustomerSecretKeySummary) resource {
				return summary(m.Id, m.DisplayName, m.LifecycleState, nil, m.TimeCreated)
			}), nil, err
		},
		delete: func(ctx context.Context, id string) error {
			return oci.Do(ctx, i.api.DeleteCustomerSecretKey, identity.DeleteCustomerSecretKeyRequest{UserId: &user, CustomerSecretKeyId: &id})
		},
	}
}

func (i *iam) authTokens(user string) collection {
	return collection{
		page: func(ctx context.Context, _ *string) ([]resource, *string, error) {
			listed, err := oci.Call(ctx, i.api.ListAuthTokens, identity.ListAuthTokensRequest{UserId: &user})
			return each(listed.Items, func(m identity.AuthToken) resource { return summary(m.Id, nil, m.LifecycleState, nil, m.TimeCreated) }), nil, err
		},
		delete: func(ctx context.Context, id string) error {
			return oci.Do(ctx, i.api.DeleteAuthToken, identity.DeleteAuthTokenRequest{UserId: &user, AuthTokenId: &id})
		},
	}
}

// held lists a user's credentials or memberships of one kind.
func (c collection) held(ctx context.Context) ([]resource, error) {
	all, err := c.list(ctx)
	return slices.DeleteFunc(all, resource.isBeingDeleted), err
}

func (c collection) revoke(ctx context.Context, revoked ...resource) error {
	for _, old := range revoked {
		if err := c.delete(ctx, old.ID); err != nil && !oci.Missing(err) {
			return err
		}
	}
	return nil
}

// stripUser removes what would keep a user from being deleted.
func (i *iam) stripUser(ctx context.Context, user string) error {
	for _, kind := range []collection{i.apiKeys(user), i.secretKeys(user), i.authTokens(user), i.memberships(user)} {
		all, err := kind.held(ctx)
		if err == nil {
			err = kind.revoke(ctx, all...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (i *iam) dropAccount(ctx context.Context, of account, setup sdk.Setup) error {
	if err := i.drop(ctx, i.user(of.user), setup); err != nil {
		return err
	}
	if err := i.drop(ctx, i.policy(of.policy), setup); err != nil {
		return err
	}
	return i.drop(ctx, i.group(of.group), setup)
}

// grant writes each right, given as "VERB TYPE", as a statement about the compartment.
func (n names) grant(subject string, rights ...string) (statements []string) {
	for _, right := range rights {
		statements = append(statements, "Allow "+subject+" to "+right+" "+n.location())
	}
	return statements
}

// grantBucket allows all but changing the bucket's settings.
func (n names) grantBucket(subject string) []string {
	statements := n.grant(subject, "read buckets", "manage objects")
	for i := range statements {
		statements[i] += " where target.bucket.name = '" + n.bucket() + "'"
	}
	return statements
}
