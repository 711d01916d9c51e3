package cli

import (
	"context"
	"encoding/json"
	"os"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/sdk"
)

// credentialsCommand is Terragrunt's auth provider command.
func credentialsCommand() *command {
	return &command{name: "terragrunt-credentials", hidden: true, summary: "print the credentials of the unit in this folder", run: func(_ context.Context, c *invocation) error {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		return pipelines.Ask(c.app.Getenv(pipelines.SocketVariable), dir, c.app.Stdout)
	}}
}

func (c *invocation) oidcTokens() pipelines.Tokens {
	return pipelines.Tokens{Getenv: c.app.Getenv, Variable: c.text("oidc-token-variable"), Audience: c.text("oidc-audience")}
}

func pipelineAccess(c *invocation, env *environment.Environment) pipelines.Access {
	return pipelines.Access{
		Tokens: c.oidcTokens(), Own: c.on("own-credentials"), JobEnv: os.Environ(), Backend: env.Description.SignIn, Secrets: c.secrets, Warn: c.warn,
		StartPlugin: func(ctx context.Context) (pipelines.RolePlugin, error) { return startRolePlugin(ctx, c, env) },
	}
}

func startRolePlugin(ctx context.Context, c *invocation, env *environment.Environment) (pipelines.RolePlugin, error) {
	backend, err := env.Plugins.Backend(ctx, pipelines.OIDCPlugin())
	if err != nil {
		return pipelines.RolePlugin{}, err
	}
	description, err := backend.Describe(ctx)
	if err != nil {
		return pipelines.RolePlugin{}, err
	}
	ownAccount := func(ctx context.Context, region string) (string, error) {
		settings, _ := json.Marshal(map[string]string{description.SignIn.RegionSetting: region}) // Text always has a JSON form.
		account, err := backend.Open(ctx, sdk.BackendConfig{Settings: settings, Home: c.home})
		if err != nil {
			return "", err
		}
		identity, err := account.Identity(ctx)
		return identity.Account, err
	}
	return pipelines.RolePlugin{Roles: backend.(sdk.Roles), SignIn: description.SignIn, OwnAccount: ownAccount}, nil
}
