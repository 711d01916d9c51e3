package gcloud

import (
	"context"
	"slices"

	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"
	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

// policyVersion is the one that shows conditions. Writing an older one would drop them.
const policyVersion = 3

// policyHolder is the project, the bucket or a service account.
type policyHolder struct {
	read  func(context.Context) (*crm.Policy, error)
	write func(context.Context, *crm.Policy) error
	// unlessAbsent drops the error of a read whose holder, or its API, is not there.
	unlessAbsent func(context.Context, error) error
	// isLate recognizes the errors that a new account causes for a while.
	isLate func(error) bool
}

func (e *environment) projectPolicy() policyHolder {
	projects, whose := e.projects.Projects, " the IAM policy of the project "+e.project
	return policyHolder{
		read: func(ctx context.Context) (*crm.Policy, error) {
			return do(ctx, "read"+whose, projects.GetIamPolicy(e.project, &crm.GetIamPolicyRequest{Options: &crm.GetPolicyOptions{RequestedPolicyVersion: policyVersion}}))
		},
		write: func(ctx context.Context, policy *crm.Policy) error {
			return errorOf(do(ctx, "change"+whose, projects.SetIamPolicy(e.project, &crm.SetIamPolicyRequest{Policy: policy})))
		},
		unlessAbsent: func(ctx context.Context, err error) error { return e.unlessOff(ctx, "cloudresourcemanager", err) },
		isLate:       e.lacksOwnAccount,
	}
}

func (e *environment) accountPolicy(id string) policyHolder {
	accounts, whose := e.iam.Projects.ServiceAccounts, " the IAM policy of "+e.email(id)
	return policyHolder{
		read: func(ctx context.Context) (*crm.Policy, error) {
			policy, err := do(ctx, "read"+whose, accounts.GetIamPolicy(e.accountPath(id)).OptionsRequestedPolicyVersion(policyVersion))
			if err != nil {
				return nil, err
			}
			return convert[crm.Policy](policy)
		},
		write: func(ctx context.Context, policy *crm.Policy) error {
			same, err := convert[iam.Policy](policy)
			if err != nil {
				return err
			}
			return errorOf(do(ctx, "change"+whose, accounts.SetIamPolicy(e.accountPath(id), &iam.SetIamPolicyRequest{Policy: same})))
		},
		unlessAbsent: func(ctx context.Context, err error) error { return e.unlessNoAccount(ctx, id, err) },
		isLate:       func(err error) bool { return e.isUnknownYet(id, err) || e.lacksOwnAccount(err) },
	}
}

func (e *environment) bucketPolicy() policyHolder {
	buckets, whose := e.storage.Buckets, " the IAM policy of the bucket "+e.bucket()
	return policyHolder{
		read: func(ctx context.Context) (*crm.Policy, error) {
			policy, err := do(ctx, "read"+whose, buckets.GetIamPolicy(e.bucket()).OptionsRequestedPolicyVersion(policyVersion))
			if err != nil {
				return nil, err
			}
			return convert[crm.Policy](policy)
		},
		write: func(ctx context.Context, policy *crm.Policy) error {
			same, err := convert[storage.Policy](policy)
			if err != nil {
				return err
			}
			return errorOf(do(ctx, "change"+whose, buckets.SetIamPolicy(e.bucket(), same)))
		},
		unlessAbsent: func(_ context.Context, err error) error { return unless(err, isMissing) },
		isLate:       e.lacksOwnAccount,
	}
}

// lacksOwnAccount recognizes a policy that was refused for a member that terrace has just made.
func (e *environment) lacksOwnAccount(err error) bool {
	return says(err, "does not exist") && (says(err, e.email(e.identityID())) || says(err, e.email(e.ciID())))
}

// readOrEmpty takes an account that is not there, as in a dry run, for one with an empty policy.
func (h policyHolder) readOrEmpty(ctx context.Context) (*crm.Policy, error) {
	policy, err := h.read(ctx)
	if err != nil {
		return &crm.Policy{}, h.unlessAbsent(ctx, err)
	}
	return policy, nil
}

// edit applies change, which says whether it changed anything, on condition of
// the etag that was read. It starts over when someone else wrote in between,
// and while IAM does not know a new account yet.
func (h policyHolder) edit(ctx context.Context, operation sdk.Operation, setup sdk.Setup, change func(*crm.Policy) bool) error {
	current, err := h.readOrEmpty(ctx)
	if err != nil {
		return err
	}
	if !change(current) {
		return nil
	}
	curable := func(err error) bool {
		// The user's own member may be new too. It gets the shorter wait, as it may be misspelt.
		unknownMember := says(err, "Service account") && says(err, "does not exist") && !h.isLate(err)
		return isConflict(err) || isStale(err) || unknownMember
	}
	return setup.Do(operation, func() error {
		return settle.ForIAM(ctx, h.isLate, func() error {
			return settle.Retry(ctx, curable, func() error { return h.editOnce(ctx, change) })
		})
	})
}

func (h policyHolder) editOnce(ctx context.Context, change func(*crm.Policy) bool) error {
	policy, err := h.read(ctx)
	if err != nil {
		return err
	}
	if !change(policy) {
		return nil
	}
	policy.Version = policyVersion
	return h.write(ctx, policy)
}

// grant adds a member to roles under a condition, which may be nil.
func grant(policy *crm.Policy, member string, condition *crm.Expr, roles ...string) (changed bool) {
	for _, role := range roles {
		i := slices.IndexFunc(policy.Bindings, func(binding *crm.Binding) bool {
			return binding.Role == role && optional.Value(binding.Condition).Expression == optional.Value(condition).Expression
		})
		if i < 0 {
			i, policy.Bindings = len(policy.Bindings), append(policy.Bindings, &crm.Binding{Role: role, Condition: condition})
		}
		if binding := policy.Bindings[i]; !slices.Contains(binding.Members, member) {
			binding.Members, changed = append(binding.Members, member), true
		}
	}
	return changed
}

// revoke removes the members that match from their bindings.
func revoke(policy *crm.Policy, matches func(binding *crm.Binding, member string) bool) (changed bool) {
	policy.Bindings = slices.DeleteFunc(policy.Bindings, func(binding *crm.Binding) bool {
		before := len(binding.Members)
		binding.Members = slices.DeleteFunc(binding.Members, func(member string) bool { return matches(binding, member) })
		changed = changed || len(binding.Members) < before
		return len(binding.Members) == 0
	})
	return changed
}
