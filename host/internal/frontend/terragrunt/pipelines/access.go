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

// Step is a unit as the scheduler runs it.
type Step struct {
	*Change
	// Dir is its folder in a checkout.
	Dir string
	// Needs are its own dependencies, in the run or not.
	Needs []string
	// TakesOutputs says that it may have mock outputs.
	TakesOutputs bool
	// Excluded says that its exclude block keeps it from this run.
	Excluded bool
}

// Steps makes sure that each unit of the changes can authenticate, and so can those that it depends on.
func (p *Project) Steps(ctx context.Context, changes *Changes, access Access) ([]Step, error) {
	var steps []Step
	var diags diag.List
	wanted := map[sdk.RoleRequest]*OIDC{}
	for _, change := range changes.Units {
		u, command := change.tree.units[change.Path], "plan"
		if p.Apply && change.Kind == Deleted {
			command = "destroy"
		} else if p.Apply {
			command = "apply"
		}
		step := Step{Change: change, Dir: change.tree.root + "/" + change.Path, Needs: u.Dependencies, Excluded: u.excludes(command)}
		step.TakesOutputs = u.uses.outputs || len(u.Dependencies) > 0
		steps = append(steps, step)
		if step.Excluded {
			continue
		}
		diags = append(diags, change.tree.checkPointers(change.Path)...)
		for _, name := range append([]string{change.Path}, u.Dependencies...) {
			if oidc, err := p.authentication(change.tree, name); err != nil {
				diags.Include(diag.Pos{}, err)
			} else {
				wanted[p.roleRequest(oidc)] = oidc
			}
		}
	}
	if err := diags.Err(); err != nil {
		return steps, err
	}
	if len(wanted) == 0 {
		return steps, nil
	}
	if err := p.checkAccess(access); err != nil {
		return nil, err
	}
	for _, request := range slices.SortedFunc(maps.Keys(wanted), func(a, b sdk.RoleRequest) int { return cmp.Compare(a.Role, b.Role) }) {
		_, err := p.credentials(ctx, wanted[request], access)
		diags.Include(diag.Pos{}, err)
	}
	return steps, diags.Err()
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
