package pipelines

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/sdk"
)

// Access is how a run's units get their credentials.
type Access struct {
	Tokens Tokens
	// Roles is the plugin that takes the tokens, and SignIn its names.
	Roles  sdk.Roles
	SignIn sdk.SignIn
	// OwnAccount is set for a run under the caller's own credentials, and returns their account.
	OwnAccount func(ctx context.Context, region string) (string, error)
	Secrets    *mask.Masker
}

// Withhold takes the job's own credentials out of an environment, unless the units
// run under them. They are for the backend, and a profile would win over a unit's keys.
func (a Access) Withhold(env []string) []string {
	if a.OwnAccount != nil {
		return env
	}
	return slices.DeleteFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(a.SignIn.CredentialVariables, name) || slices.Contains(a.SignIn.SecretVariables, name)
	})
}

// member is a unit in one commit.
type member struct {
	tree *tree
	name string
}

// tryCredentials makes sure that each of the units can authenticate, before anything runs.
func (p *Project) tryCredentials(ctx context.Context, units []member, access Access) error {
	var diags diag.List
	wanted := map[sdk.RoleRequest]*OIDC{}
	for _, unit := range units {
		oidc, err := p.authentication(unit.tree, unit.name)
		if err != nil {
			diags.Include(diag.Pos{}, err)
			continue
		}
		wanted[p.roleRequest(oidc)] = oidc
	}
	if diags.Err() != nil || len(wanted) == 0 {
		return diags.Err()
	}
	if err := p.checkAccess(access); err != nil {
		return err
	}
	for _, request := range slices.SortedFunc(maps.Keys(wanted), func(a, b sdk.RoleRequest) int { return cmp.Compare(a.Role, b.Role) }) {
		_, err := p.credentials(ctx, wanted[request], access)
		diags.Include(diag.Pos{}, err)
	}
	return diags.Err()
}

func (p *Project) checkAccess(access Access) error {
	switch {
	case access.OwnAccount == nil:
		return access.Tokens.check()
	case p.request.Trigger.Proposed:
		return diag.Errorf(diag.Pos{}, "drop --own-credentials", "a pull request runs only under the plan roles")
	}
	return nil
}

// authentication keeps a pull request from getting an apply role by naming it as its plan role.
func (p *Project) authentication(in *tree, name string) (*OIDC, error) {
	oidc, err := in.authentication(name)
	if err != nil {
		return oidc, err
	}
	if !p.request.Trigger.Proposed {
		return oidc, nil
	}
	if role := oidc.PlanRole; p.applyOnlyRoles()[roleKey(role.Value)] {
		return nil, diag.Errorf(*role.From, "name a role that only reads", "a pull request cannot plan under %s, which is an apply role on its target branch", role.Value)
	}
	return oidc, nil
}

// findApplyOnlyRoles returns the roles that earlier commits have for applies, and for no plan.
func (p *Project) findApplyOnlyRoles() map[string]bool {
	var known []*OIDC
	for _, base := range p.bases {
		if base.config == nil {
			continue
		}
		for _, env := range base.config.environments {
			known = append(known, env.oidc)
		}
		for name := range base.units {
			if oidc, err := base.authentication(name); err == nil {
				known = append(known, oidc)
			}
		}
	}
	roles := map[string]bool{}
	for _, oidc := range known {
		roles[roleKey(oidc.ApplyRole.Value)] = true
	}
	for _, oidc := range known {
		delete(roles, roleKey(oidc.PlanRole.Value))
	}
	return roles
}

// roleKey is the same for every spelling of a role: IAM tells roles apart by neither case nor path.
func roleKey(arn string) string {
	parts := strings.SplitN(strings.TrimSpace(arn), ":", 6) // The configuration has checked that there are six.
	return parts[4] + ":" + strings.ToLower(path.Base(parts[5]))
}

func (p *Project) role(oidc *OIDC) Setting[string] {
	if p.Apply {
		return oidc.ApplyRole
	}
	return oidc.PlanRole
}

func (p *Project) roleRequest(oidc *OIDC) sdk.RoleRequest {
	return sdk.RoleRequest{
		Role: p.role(oidc).Value, Region: oidc.Region.Value, Duration: time.Duration(oidc.Seconds.Value) * time.Second, Session: p.request.Trigger.Session,
	}
}

// credentials returns the variables under which a unit runs.
func (p *Project) credentials(ctx context.Context, oidc *OIDC, access Access) (env map[string]string, err error) {
	if access.OwnAccount != nil {
		if env, err = access.own(ctx, oidc.Region.Value); err != nil {
			return nil, fmt.Errorf("check your own credentials: %w", err)
		}
	} else if env, err = access.assume(ctx, p.roleRequest(oidc)); err != nil {
		return nil, diag.Errorf(*p.role(oidc).From, "", "cannot authenticate: %v", err)
	}
	if got := env[access.SignIn.AccountVariable]; got != oidc.Account.Value {
		return nil, diag.Errorf(*oidc.Account.From, "use credentials of that account, or correct account_id",
			"account_id is %s, but the credentials are for %s", oidc.Account.Value, cmp.Or(got, "an account that the "+OIDCPlugin()+" plugin does not name"))
	}
	return env, nil
}

func (a Access) own(ctx context.Context, region string) (map[string]string, error) {
	account, err := a.OwnAccount(ctx, region)
	if err != nil {
		return nil, err
	}
	env := map[string]string{a.SignIn.AccountVariable: account}
	for _, name := range a.SignIn.RegionVariables {
		env[name] = region
	}
	return env, nil
}

func (a Access) assume(ctx context.Context, request sdk.RoleRequest) (map[string]string, error) {
	token, err := a.Tokens.fresh(ctx)
	if err != nil {
		return nil, err
	}
	request.Token = token
	a.Secrets.Add(request.Token)
	granted, err := a.Roles.AssumeRole(ctx, request)
	a.Secrets.Add(slices.Collect(maps.Values(granted.SecretEnv))...)
	env := map[string]string{}
	maps.Copy(env, granted.Env)
	maps.Copy(env, granted.SecretEnv)
	return env, err
}
