package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

// resolve replaces the tags in values that lie outside the steps.
func (s *Stack) resolve(texts ...*config.Text) error {
	var diags diag.List
	for _, text := range texts {
		value, err := render.Text(s.env.Config, *text, s.parameters)
		diags.Include(text.Pos, err)
		text.Value = value
	}
	return diags.Err()
}

func (s *Stack) openSource(ctx context.Context, written *config.Source) (*source.Source, error) {
	entry := *written
	if err := s.resolve(&entry.URL, &entry.Version, &entry.RepoPath, &entry.CAFile, &entry.Username, &entry.Password,
		&entry.BearerToken, &entry.SSHKey, &entry.KnownHosts, &entry.DockerConfig); err != nil {
		return nil, err
	}
	if entry.Local() {
		return s.openFolder(&entry)
	}
	opened, err := s.openRemote(ctx, &entry)
	if err != nil {
		return nil, err
	}
	_, err = opened.Tags(ctx)
	if err != nil {
		return opened, err
	}
	if entry.Ref.Ref == (sdk.Ref{}) {
		return opened, nil
	}
	// From here on a ref is a forced version.
	name, err := opened.Name(ctx, entry.Ref.Ref)
	if err != nil {
		return nil, diag.Errorf(entry.Ref.Pos, "check the source's ref", "%v", err)
	}
	entry.Version, entry.ForceVersion = config.Text{Value: name, Pos: entry.Ref.Pos}, true
	return opened, nil
}

func (s *Stack) openFolder(entry *config.Source) (*source.Source, error) {
	// The parser refuses this too, but cannot see what a tag in the URL gives.
	if entry.Signature != nil {
		return nil, diag.Errorf(entry.URL.Pos, "use an oci:// source", "%s is a folder, which has no signature to verify", entry.URL.Value)
	}
	repo, err := source.OpenFolder(s.env.Dir, entry.URL.Value)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no such folder")
	}
	if err != nil {
		return nil, diag.Errorf(entry.URL.Pos, "a path starts at the config's folder, or at the current one for a stored config", "source %s: %v", entry.URL.Value, err)
	}
	return source.New(entry, repo), nil
}

func (s *Stack) openRemote(ctx context.Context, entry *config.Source) (*source.Source, error) {
	request, err := s.request(entry)
	if err != nil {
		return nil, err
	}
	kind, err := s.env.Plugins.Source(ctx, request.URL)
	if err != nil {
		return nil, err
	}
	repo, err := kind.Open(ctx, request)
	if problems, refused := errors.AsType[sdk.Problems](err); refused && len(problems) > 0 {
		return nil, entry.Diagnose(problems).Err()
	} else if err != nil {
		return nil, fmt.Errorf("source %s: %w", request.URL, err)
	}
	return source.New(entry, repo), nil
}

// request puts an entry in a plugin's terms, and hands its secrets to the masker.
func (s *Stack) request(entry *config.Source) (request sdk.SourceConfig, err error) {
	login := loginOf(entry)
	s.env.Secrets.Add(entry.Password.Value, login.Password, login.BearerToken, login.SSH.Key)
	s.env.Secrets.AddCredential(entry.DockerConfig.Value)
	request = sdk.SourceConfig{
		URL: entry.URL.Value, Username: entry.Username.Value, Password: entry.Password.Value,
		BearerToken: login.BearerToken, SSH: login.SSH, DockerConfig: []byte(entry.DockerConfig.Value),
		CACertificates: s.env.Certificates, Insecure: entry.Insecure, CacheDir: filepath.Join(s.env.Home, "cache", "sources", plugin.ForSource(entry.URL.Value)),
		Ignore: entry.Ignore.Value, Submodules: entry.Submodules, ByDigest: entry.ByDigest(),
	}
	if request.Settings, err = render.Settings(s.env.Config, entry.Settings, s.parameters); err != nil {
		return request, err
	}
	if name := entry.CAFile.Value; name != "" {
		if _, found := s.env.Config.Certificates[path.Clean(name)]; !found {
			return request, diag.Errorf(entry.CAFile.Pos, words.Suggest(name, slices.Sorted(maps.Keys(s.env.Config.Certificates))), "%s has no file %q", config.CertificatesDir, name)
		}
	}
	if dir := entry.RepoPath.Value; dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(s.env.Dir, dir)
		}
		if request.RepoPath, err = filepath.Abs(dir); err != nil {
			return request, err
		}
	}
	if entry.Signature != nil {
		request.Signer, err = s.signer(*entry.Signature)
	}
	return request, err
}

func (s *Stack) signer(signature config.Signature) (*sdk.Signer, error) {
	for _, text := range []*config.Text{&signature.Issuer, &signature.Identity, &signature.PublicKey} {
		written := text.Value
		if err := s.resolve(text); err != nil {
			return nil, err
		}
		// Left empty, it would accept the official sources' signer instead.
		if written != "" && text.Value == "" {
			return nil, diag.Errorf(text.Pos, "set the parameter that it reads", "with its tags filled in, this part of the signature is empty")
		}
	}
	root, err := s.env.TrustRoot()
	return &sdk.Signer{Issuer: signature.Issuer.Value, Identity: signature.Identity.Value, PublicKey: []byte(signature.PublicKey.Value), TrustRoot: root}, err
}

// openExternal opens an external module's repository, once for all that share it.
func (s *Stack) openExternal(ctx context.Context, module *config.Module, url string) (*source.Source, error) {
	entry := config.Source{Pos: module.Source.Pos, URL: config.Text{Value: url, Pos: module.Source.Pos}, Username: module.HTTPUsername, Password: module.HTTPPassword}
	if err := s.resolve(&entry.Username, &entry.Password); err != nil {
		return nil, err
	}
	if entry.Username.Value == "" {
		s.borrowLogin(&entry)
	}
	return s.externals.Get(loginOf(&entry), func() (*source.Source, error) { return s.openRemote(ctx, &entry) })
}
