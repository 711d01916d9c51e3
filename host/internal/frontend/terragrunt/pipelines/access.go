package pipelines

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/sdk"
)

// Access is how a run's units get their credentials.
type Access struct {
	Tokens Tokens
	// Own says that all units run under the caller's own credentials.
	Own bool
	// JobEnv is terrace's own environment, with nothing withheld.
	JobEnv []string
	// StartPlugin is called only for a repository with an aws_oidc block.
	StartPlugin func(ctx context.Context) (RolePlugin, error)
	// Backend names the variables with which terrace signs in to the run's backend, if it has one.
	Backend sdk.SignIn
	Secrets *mask.Masker
	Warn    func(string)
}

// RolePlugin is the backend that serves aws_oidc blocks.
type RolePlugin struct {
	Roles  sdk.Roles
	SignIn sdk.SignIn
	// OwnAccount returns the account of the caller's own credentials.
	OwnAccount func(ctx context.Context, region string) (string, error)
}

// signIn is what a project keeps of its units' credentials. Its zero value is ready.
type signIn struct {
	// withheld are the job's own credentials, which Withhold took out of Terragrunt's environment.
	withheld map[string]string
	plugin   memo.Map[struct{}, RolePlugin]
	target   memo.Map[struct{}, *target]
	sessions memo.Map[sdk.RoleRequest, *session]
	// ownAccounts are by region.
	ownAccounts memo.Map[string, string]
}

// member is a unit in one commit.
type member struct {
	tree *tree
	name string
}

func (p *Project) rolePlugin(ctx context.Context, access Access) (RolePlugin, error) {
	return p.signIn.plugin.Get(struct{}{}, func() (RolePlugin, error) {
		plugin, err := access.StartPlugin(ctx)
		for _, name := range plugin.SignIn.SecretVariables {
			access.Secrets.Add(access.Tokens.Getenv(name))
		}
		return plugin, err
	})
}

// Withhold takes the job's own credentials out of Terragrunt's environment, and returns what is left.
// They are the backend's, and would win over a unit's. A unit that runs under them gets them back.
// Call it before Terragrunt runs for the first time.
func (p *Project) Withhold(ctx context.Context, access Access) ([]string, error) {
	if access.Own {
		return slices.Clone(p.request.Env), nil
	}
	target, err := p.target(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.Concat(access.Backend.CredentialVariables, access.Backend.SecretVariables)
	for _, auth := range append(p.head.config.authentications(), target.blocks...) {
		rivals, err := p.rivalVariables(ctx, &auth, access)
		if err != nil {
			return nil, err
		}
		names = append(names, rivals...)
	}
	p.signIn.withheld = map[string]string{}
	var kept []string
	for _, pair := range p.request.Env {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(names, name) {
			p.signIn.withheld[name] = value
		} else {
			kept = append(kept, pair)
		}
	}
	p.request.Env = kept
	return slices.Clone(kept), nil
}

// rivalVariables hold or choose other credentials for the cloud of a block.
func (p *Project) rivalVariables(ctx context.Context, auth *Authentication, access Access) ([]string, error) {
	switch {
	case auth.AWS != nil:
		plugin, err := p.rolePlugin(ctx, access)
		return slices.Concat(plugin.SignIn.CredentialVariables, plugin.SignIn.SecretVariables), err
	case auth.Azure != nil:
		return azureRivals, nil
	case auth.Google != nil:
		return googleRivals, nil
	}
	return nil, nil
}

// tryCredentials makes sure that each of the units can authenticate, before anything runs.
func (p *Project) tryCredentials(ctx context.Context, units []member, access Access) error {
	var diags diag.List
	var tries []func() error
	seen := map[diag.Pos]bool{}
	for _, unit := range units {
		auth, err := p.authentication(ctx, unit, access)
		if err != nil {
			diags.Include(diag.Pos{}, err)
			continue
		}
		// Another commit may have another identity in the same place.
		place := *auth.Kind.From
		place.File = unit.tree.commit + ":" + place.File
		if !seen[place] {
			seen[place] = true
			tries = append(tries, func() error { return p.try(ctx, unit, auth, access) })
		}
	}
	if err := diags.Err(); err != nil {
		return err
	}
	for _, try := range tries {
		diags.Include(diag.Pos{}, try())
	}
	return diags.Err()
}

// try goes as far as terrace itself does. Azure and Google see the token only when a provider brings it.
func (p *Project) try(ctx context.Context, unit member, auth *Authentication, access Access) (err error) {
	switch {
	case access.Own:
		_, err = p.ownVariables(ctx, auth, access)
	case auth.AWS != nil:
		_, _, err = p.assume(ctx, auth, access)
	case auth.Custom != nil:
		_, err = p.runCustom(ctx, unit, auth.Custom, access)
	case auth.tradesToken():
		_, err = access.token(ctx, purposeOf(auth))
	}
	return err
}

// token returns an OIDC token, which is masked from then on.
func (a Access) token(ctx context.Context, use purpose) (string, error) {
	token, err := a.Tokens.fresh(ctx, use)
	a.Secrets.Add(token)
	return token, err
}

// ownVariables point a unit that runs under the caller's own credentials at its account.
func (p *Project) ownVariables(ctx context.Context, auth *Authentication, access Access) (map[string]string, error) {
	env := map[string]string{}
	if auth.Azure != nil {
		env = auth.Azure.place()
	}
	if auth.AWS == nil {
		return env, nil
	}
	plugin, err := p.rolePlugin(ctx, access)
	if err != nil {
		return nil, err
	}
	region := auth.AWS.Region.Value
	account, err := p.signIn.ownAccounts.Get(region, func() (string, error) { return plugin.OwnAccount(ctx, region) })
	if err != nil {
		return nil, fmt.Errorf("check your own credentials: %w", err)
	}
	env[plugin.SignIn.AccountVariable] = account
	for _, name := range plugin.SignIn.RegionVariables {
		env[name] = region
	}
	return env, checkAccount(auth.AWS, account)
}
