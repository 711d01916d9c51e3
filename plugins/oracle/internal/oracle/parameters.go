package oracle

import (
	"context"
	"regexp"
	"slices"

	"github.com/terrace-iac/terrace/sdk"
)

// isOwnSecret knows what terrace and the Infralib agent keep beside the user's parameters.
var isOwnSecret = regexp.MustCompile(`^(oracle-(customer-secret-key|aws-secret-access-key|devops-auth-token|git-username)|entigo-infralib-(source-[0-9a-f]+-[a-z]+|.+-wrapper-config))$`).MatchString

func checkParameterName(name string) error {
	if isOwnSecret(secretName(name)) {
		return sdk.Problems{{Message: secretName(name) + " is one of terrace's own secrets", Fix: "choose another name"}}
	}
	return nil
}

func (e *environment) Parameter(ctx context.Context, name string) (sdk.Parameter, error) {
	value, err := e.Secret(ctx, name)
	return sdk.Parameter{Value: value, Indexable: true}, err
}

func (e *environment) SetParameter(ctx context.Context, name, value string) error {
	if err := checkParameterName(name); err != nil {
		return err
	}
	return e.SetSecret(ctx, name, value)
}

func (e *environment) DeleteParameter(ctx context.Context, name string) error {
	if err := checkParameterName(name); err != nil {
		return err
	}
	return e.DeleteSecret(ctx, name)
}

func (e *environment) ParameterNames(ctx context.Context) (listed []string, err error) {
	vault, err := e.vaultInUse(ctx)
	if vault == "" {
		return nil, err
	}
	all, err := e.usersSecrets(ctx, vault)
	for _, found := range all {
		if found.Tags[creatorTag] == creator {
			listed = append(listed, found.Name)
		}
	}
	slices.Sort(listed)
	return listed, err
}

// usersSecrets are the parameters, and whatever modules put in the vault.
func (e *environment) usersSecrets(ctx context.Context, vault string) ([]resource, error) {
	all, err := e.secrets(vault, "").list(ctx)
	return slices.DeleteFunc(all, func(found resource) bool { return found.isBeingDeleted() || isOwnSecret(found.Name) }), err
}
