package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/terrace-iac/terrace/internal/dockerconfig"
	"github.com/terrace-iac/terrace/sdk"
)

// Env names the variables that lead to Docker's config files, and those that
// the usual credential helpers read.
var Env = []string{
	"DOCKER_*", "REGISTRY_AUTH_FILE", "XDG_*",
	"DBUS_SESSION_BUS_ADDRESS", "GNUPGHOME", "GPG_TTY", "PASSWORD_STORE_*",
	"AWS_*", "CLOUDSDK_*", "GOOGLE_APPLICATION_CREDENTIALS", "GCE_METADATA_*", "AZURE_*", "OCI_*",
}

// login finds a repository's credentials, each time that the registry asks.
type login struct {
	name  registry.Reference
	given auth.Credential
	// file is the source's own Docker config, which hides the user's.
	file *dockerconfig.File
	// outcome tells what the last search found, for the message of a refusal.
	outcome atomic.Pointer[string]
}

func newLogin(name registry.Reference, config sdk.SourceConfig) (*login, error) {
	l := &login{name: name}
	switch {
	case config.BearerToken != "":
		l.given = auth.Credential{AccessToken: config.BearerToken}
	case config.Username != "" || config.Password != "":
		l.given = auth.Credential{Username: config.Username, Password: config.Password}
	case len(config.DockerConfig) > 0:
		var err error
		if l.file, err = dockerconfig.Parse(config.DockerConfig); err != nil {
			return nil, sdk.Problems{{Path: []string{"docker_config"}, Message: err.Error(), Fix: `give the content of a file such as ~/.docker/config.json: {"auths": {"HOST": {"auth": "…"}}}`}}
		}
	}
	return l, nil
}

// credential goes on without a login when the search fails: a broken helper
// must not stand in the way of a public repository.
func (l *login) credential(ctx context.Context, host string) (auth.Credential, error) {
	if host != l.name.Host() {
		return auth.EmptyCredential, nil
	}
	found, origin, err := l.search(ctx)
	outcome := "check the login in " + origin + ", and that the repository exists"
	if err != nil {
		outcome = fmt.Sprintf("no login could be read from %s: %v", origin, err)
	} else if found == auth.EmptyCredential {
		outcome = fmt.Sprintf("%s has no login for %s; give the source a username and password", origin, l.name.Registry)
	}
	l.outcome.Store(&outcome)
	return found, ctx.Err()
}

func (l *login) search(ctx context.Context) (found auth.Credential, origin string, err error) {
	if l.given != auth.EmptyCredential {
		return l.given, "the source's config", nil
	}
	if l.file != nil {
		found, err = credentialIn(ctx, l.file, l.name)
		return found, "the source's Docker config", err
	}
	for _, path := range userConfigFiles() {
		found, err = l.readFile(ctx, path)
		if err != nil {
			return found, path, err
		}
		if found != auth.EmptyCredential {
			return found, path, nil
		}
	}
	if parts := privateECR.FindStringSubmatch(l.name.Registry); parts != nil {
		found, err = signInToECR(ctx, parts[1])
		return found, "ECR, with this machine's AWS credentials", err
	}
	return auth.EmptyCredential, "the user's Docker config", nil
}

func (l *login) readFile(ctx context.Context, path string) (auth.Credential, error) {
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return auth.EmptyCredential, nil
	}
	if err != nil {
		return auth.EmptyCredential, err
	}
	file, err := dockerconfig.Parse(raw)
	if err != nil {
		return auth.EmptyCredential, err
	}
	return credentialIn(ctx, file, l.name)
}

// userConfigFiles lists Docker's file and Podman's.
func userConfigFiles() (paths []string) {
	below := func(dir, name string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, name)
	}
	home := os.Getenv("HOME")
	for _, path := range []string{
		os.Getenv("REGISTRY_AUTH_FILE"),
		below(cmp.Or(os.Getenv("DOCKER_CONFIG"), below(home, ".docker")), "config.json"),
		below(os.Getenv("XDG_RUNTIME_DIR"), "containers/auth.json"),
		below(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), below(home, ".config")), "containers/auth.json"),
	} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}
