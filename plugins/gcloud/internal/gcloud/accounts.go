package gcloud

import (
	"context"
	"fmt"
	"slices"

	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"

	"github.com/terrace-iac/terrace/sdk"
)

const accountsPerPage = 100

// identityRoles are those that the Infralib agent gives, on which its modules rely.
var identityRoles = []string{
	"roles/editor", "roles/iam.securityAdmin", "roles/iam.serviceAccountAdmin", "roles/container.admin",
	"roles/secretmanager.secretAccessor", "roles/iam.roleAdmin", "roles/servicenetworking.networksAdmin",
}

func (e *environment) PrepareJobs(ctx context.Context, setup sdk.Setup) error {
	if err := e.prepareIdentity(ctx, setup); err != nil {
		return err
	}
	return e.sweepJobs(ctx, setup)
}

func (e *environment) prepareIdentity(ctx context.Context, setup sdk.Setup) error {
	if err := e.checkJobNames(); err != nil {
		return err
	}
	if err := e.enable(ctx, jobAPIs, setup); err != nil {
		return err
	}
	id := e.identityID()
	created, err := e.setAccount(ctx, id, "terrace's jobs for "+e.prefix, setup)
	if err != nil {
		return err
	}
	if !created {
		if _, err := e.projectPolicy().readOrEmpty(ctx); err != nil {
			return unless(err, isDenied)
		}
	}
	// One write gives all roles, so an account with any was finished, or narrowed on purpose.
	return e.projectPolicy().edit(ctx, e.rolesOf(sdk.VerbCreate, id), setup, func(policy *crm.Policy) bool {
		hasRole := slices.ContainsFunc(policy.Bindings, func(binding *crm.Binding) bool { return slices.Contains(binding.Members, e.member(id)) })
		return (created || !hasRole) && grant(policy, e.member(id), nil, identityRoles...)
	})
}

func (e *environment) rolesOf(verb sdk.Verb, id string) sdk.Operation {
	return sdk.Operation{Verb: verb, Kind: "role bindings", Name: e.email(id)}
}

func (e *environment) accountExists(ctx context.Context, id string) (bool, error) {
	_, err := do(ctx, "read the service account "+e.email(id), e.iam.Projects.ServiceAccounts.Get(e.accountPath(id)))
	return err == nil, e.unlessNoAccount(ctx, id, err)
}

func (e *environment) isNewAccount(id string) bool {
	_, isNew := e.newAccounts.Load(id)
	return isNew
}

// isUnknownYet recognizes IAM's answers about an account that it does not show yet.
func (e *environment) isUnknownYet(id string, err error) bool {
	return isMissing(err) || e.isNewAccount(id) && isDenied(err)
}

// unlessNoAccount drops an error that comes of the account not being there. IAM
// denies calls about a deleted account even to an owner, so only a listing tells.
func (e *environment) unlessNoAccount(ctx context.Context, id string, err error) error {
	if e.isUnknownYet(id, err) {
		return nil
	}
	if !isDenied(err) || isDisabled(err) {
		return e.unlessOff(ctx, "iam", err)
	}
	accounts, listErr := list(ctx, "list the service accounts", e.iam.Projects.ServiceAccounts.List(e.projectPath()).PageSize(accountsPerPage),
		func(page *iam.ListServiceAccountsResponse) ([]*iam.ServiceAccount, string) {
			return page.Accounts, page.NextPageToken
		})
	if listErr != nil || slices.ContainsFunc(accounts, func(account *iam.ServiceAccount) bool { return account.Email == e.email(id) }) {
		return err
	}
	return nil
}

// needIdentity trusts an account that this process made, which IAM may not show
// yet. If IAM will not say, Cloud Run does.
func (e *environment) needIdentity(ctx context.Context) error {
	if e.isNewAccount(e.identityID()) {
		return nil
	}
	exists, err := e.accountExists(ctx, e.identityID())
	if !exists && err == nil {
		return fmt.Errorf("the jobs' service account %s: %w", e.email(e.identityID()), sdk.ErrNotFound)
	}
	return unless(err, isDenied)
}

func (e *environment) setAccount(ctx context.Context, id, title string, setup sdk.Setup) (created bool, err error) {
	exists, err := e.accountExists(ctx, id)
	if err != nil {
		return false, err
	}
	if exists {
		return false, nil
	}
	err = setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "service account", Name: e.email(id)}, func() error {
		request := &iam.CreateServiceAccountRequest{AccountId: id, ServiceAccount: &iam.ServiceAccount{DisplayName: title}}
		return unless(errorOf(do(ctx, "create the service account "+e.email(id), e.iam.Projects.ServiceAccounts.Create(e.projectPath(), request))), isConflict)
	})
	created = err == nil && !setup.DryRun
	if created {
		e.newAccounts.Store(id, true)
	}
	return created, err
}

// removeAccount takes the roles first, since nothing finds them once the account is gone.
func (e *environment) removeAccount(ctx context.Context, id string, setup sdk.Setup) error {
	if exists, err := e.accountExists(ctx, id); !exists {
		return err
	}
	if err := e.projectPolicy().edit(ctx, e.rolesOf(sdk.VerbDelete, id), setup, func(policy *crm.Policy) bool {
		return revoke(policy, func(_ *crm.Binding, member string) bool { return member == e.member(id) })
	}); err != nil {
		return err
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "service account", Name: e.email(id)}, func() error {
		return unless(errorOf(do(ctx, "delete the service account "+e.email(id), e.iam.Projects.ServiceAccounts.Delete(e.accountPath(id)))), isMissing)
	})
}
