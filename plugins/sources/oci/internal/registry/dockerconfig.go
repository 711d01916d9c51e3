package registry

import (
	"context"
	"fmt"
	"strings"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/terrace-iac/terrace/internal/dockerconfig"
)

func credentialIn(ctx context.Context, file *dockerconfig.File, name registry.Reference) (auth.Credential, error) {
	repository := name.Registry + "/" + name.Repository
	if helper := file.Helper(repository); helper != "" {
		found, err := askHelper(ctx, helper, name)
		if err != nil {
			return found, err
		}
		if found != auth.EmptyCredential {
			return found, nil
		}
	}
	login, err := file.Login(repository)
	return auth.Credential{Username: login.Username, Password: login.Password, RefreshToken: login.IdentityToken, AccessToken: login.RegistryToken}, err
}

func askHelper(ctx context.Context, helper string, name registry.Reference) (auth.Credential, error) {
	if strings.Contains(helper, "/") {
		return auth.EmptyCredential, fmt.Errorf("the credential helper %q is a path, and must be a name", helper)
	}
	found, err := credentials.NewNativeStore(helper).Get(ctx, credentials.ServerAddressFromRegistry(name.Registry))
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("docker-credential-%s: %w", helper, err)
	}
	return found, nil
}
