package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment/store"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/sdk"
)

// origin is a unit's source at one revision.
type origin struct {
	*source.Source
	revision sdk.Revision
	logins   []sdk.Login
}

// originKey is equal for the units that can share an origin.
type originKey struct {
	source      project.Source
	credentials store.Ref
}

// inWorktree says whether a source is the files on disk.
func inWorktree(from project.Source) bool { return from.URL == "" && from.Ref == sdk.Ref{} }

func refOf(object project.Object) store.Ref {
	return store.Ref{ConfigMap: object.ConfigMap, Namespace: object.Namespace, Name: object.Name}
}

// Commit resolves a source's ref, for a command that opens the backend only if it must.
func (s *Set) Commit(ctx context.Context, from project.Source) (string, error) {
	if from.Credentials != nil {
		if err := s.env.Connect(ctx); err != nil {
			return "", err
		}
	}
	opened, err := s.origin(ctx, from)
	if err != nil {
		return "", err
	}
	return opened.revision.ID, nil
}

func (s *Set) origin(ctx context.Context, from project.Source) (*origin, error) {
	key := originKey{source: from}
	key.source.Pos, key.source.Path, key.source.Credentials = diag.Pos{}, config.Text{}, nil
	if from.Credentials != nil {
		key.credentials = refOf(*from.Credentials)
	}
	opened, err := s.origins.Get(key, func() (*origin, error) {
		if !inWorktree(from) {
			return s.fetch(ctx, from)
		}
		worktree := s.environments.project.Worktree
		repo, err := source.OpenFolder("", worktree)
		return &origin{Source: source.New(&config.Source{URL: config.Text{Value: worktree}}, repo)}, err
	})
	return opened, at(from.Pos, err)
}

func (s *Set) fetch(ctx context.Context, from project.Source) (*origin, error) {
	url := cmp.Or(from.URL, "file://"+filepath.ToSlash(s.environments.project.Worktree))
	request := sdk.SourceConfig{
		URL: url, Plain: true, Ignore: from.Ignore, Submodules: from.Submodules, Insecure: from.Insecure,
		CACertificates: s.env.Certificates, CacheDir: filepath.Join(s.env.Home, "cache", "sources", plugin.ForSource(url)),
	}
	if err := s.logIn(ctx, from, &request); err != nil {
		return nil, err
	}
	kind, err := s.env.Plugins.Source(ctx, url)
	if err != nil {
		return nil, err
	}
	repo, err := kind.Open(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", url, err)
	}
	opened := &origin{Source: source.New(&config.Source{URL: config.Text{Value: url}}, repo)}
	if login := (sdk.Login{Username: request.Username, Password: request.Password, BearerToken: request.BearerToken, SSH: request.SSH}); login != (sdk.Login{}) {
		login.URL = url
		opened.logins = []sdk.Login{login}
	}
	opened.revision, err = opened.Pin(ctx, from.Ref)
	if errors.Is(err, sdk.ErrNotFound) {
		return nil, diag.Errorf(from.Pos, "check the source's address and its ref", "%v", err)
	}
	return opened, err
}

// logIn takes the keys of a credentials Secret: the unit's own, or else Argo CD's.
func (s *Set) logIn(ctx context.Context, from project.Source, request *sdk.SourceConfig) (err error) {
	var keys map[string][]byte
	switch place := store.Config(s.Store); {
	case from.Credentials != nil:
		if keys, err = s.env.Store(place).Read(ctx, refOf(*from.Credentials)); err != nil {
			return at(from.Credentials.Pos, err)
		}
	case from.ArgoCDCredentials:
		if keys, err = s.env.Store(place).ArgoCDLogin(ctx, from.URL); err != nil {
			return err
		}
	}
	text := func(key string) string { return strings.TrimRight(string(keys[key]), "\r\n") }
	request.CACertificates = slices.Concat(request.CACertificates, keys["ca.crt"])
	request.Insecure = request.Insecure || text("insecure") == "true"
	if host := text("tokenHost"); host != "" {
		request.Settings = value.Nest(value.Of(host), "token_host").JSON()
	}
	switch {
	case source.ServerOf(request.URL).Scheme == "ssh":
		request.SSH = sdk.SSHLogin{Key: string(keys["identity"]), KnownHosts: string(keys["known_hosts"]), IgnoreHostKey: text("insecureIgnoreHostKey") == "true"}
		if ssh := request.SSH; ssh.Key != "" && ssh.KnownHosts == "" && !ssh.IgnoreHostKey {
			return diag.Errorf(from.Pos, `add known_hosts beside the identity, or insecureIgnoreHostKey: "true"`, "the credentials of %s do not say which host key to trust", request.URL)
		}
	case keys[".dockerconfigjson"] != nil:
		request.DockerConfig = keys[".dockerconfigjson"]
		_, password := source.DockerLogin(request.DockerConfig, request.URL)
		s.env.Secrets.Add(password)
	case text("bearerToken") != "":
		request.BearerToken = text("bearerToken")
	default:
		request.Username, request.Password = text("username"), text("password")
	}
	return nil
}

// planID is the controller's name for the plans of a revision.
func planID(revision sdk.Revision) string {
	const hashLength = 10
	ref, hash := revision.Label[:max(strings.LastIndex(revision.Label, "@"), 0)], revision.Label[strings.LastIndex(revision.Label, ":")+1:]
	return "plan-" + strings.ReplaceAll(ref, "/", "-") + "-" + hash[:min(hashLength, len(hash))]
}
