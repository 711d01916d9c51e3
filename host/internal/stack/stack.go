// Package stack is the front end for config.yaml: from a config and its
// sources it produces the steps of any release.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/diag"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/memo"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/release"
	"github.com/terrace-iac/terrace/host/internal/render"
	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/sdk"
)

// Parameters reads a custom parameter.
type Parameters func(name string) (sdk.Parameter, error)

// Stack is a config with its sources open.
type Stack struct {
	env        *environment.Environment
	parameters Parameters
	sources    []*source.Source
	externals  memo.Map[login, *source.Source]
}

// login is a repository and how to get into it.
type login struct{ url, username, password string }

// Open reaches all of a config's sources, side by side.
func Open(ctx context.Context, env *environment.Environment, parameters Parameters) (*Stack, error) {
	s := &Stack{env: env, parameters: parameters, sources: make([]*source.Source, len(env.Config.Sources))}
	failures := make([]error, len(s.sources))
	var group sync.WaitGroup
	for i, entry := range env.Config.Sources {
		group.Go(func() { s.sources[i], failures[i] = s.openSource(ctx, entry) })
	}
	group.Wait()
	var diags diag.List
	for i, err := range failures {
		diags.Include(env.Config.Sources[i].URL.Pos, err)
	}
	return s, cmp.Or(ctx.Err(), diags.Err())
}

// Schedule finds each module's source and versions. Without records, nothing
// has been applied.
func (s *Stack) Schedule(ctx context.Context, records *ledger.Records) (*release.Schedule, error) {
	sources := make([]release.Source, len(s.sources))
	for i, opened := range s.sources {
		sources[i] = opened
	}
	return release.New(ctx, s.env.Config, sources, func(step *config.Step, module *config.Module) release.Position {
		if records == nil {
			return release.Position{}
		}
		record := records.Step(step.Name)
		position := release.Position{
			Applied:    records.State.Step(step.Name).AppliedVersion(module.Name),
			Held:       records.Held(step.Name, module.Name),
			Unfinished: records.Unfinished(step.Name, module.Name),
		}
		if record.Attempt != nil {
			position.Attempted = record.Attempt.Version(module.Name)
		}
		for _, gone := range records.State.Step(step.Name).Modules {
			if step.Module(gone.Name) == nil && gone.Type != ledger.ExternalType {
				position.Replaces = append(position.Replaces, gone.AppliedVersion)
			}
		}
		return position
	})
}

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
	if err := s.resolve(&entry.URL, &entry.Version, &entry.Username, &entry.Password, &entry.RepoPath, &entry.CAFile); err != nil {
		return nil, err
	}
	if entry.Local() {
		repo, err := source.OpenFolder(s.env.Dir, entry.URL.Value)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("there is no such folder")
		}
		if err != nil {
			return nil, diag.Errorf(entry.URL.Pos, "a path starts at the config's folder, or at the current one for a stored config", "source %s: %v", entry.URL.Value, err)
		}
		return source.New(&entry, repo), nil
	}
	opened, err := s.openRemote(ctx, &entry)
	if err == nil {
		_, err = opened.Tags(ctx)
	}
	return opened, err
}

func (s *Stack) openRemote(ctx context.Context, entry *config.Source) (*source.Source, error) {
	s.env.Secrets.Add(entry.Password.Value)
	settings, err := render.Settings(s.env.Config, entry.Settings, s.parameters)
	if err != nil {
		return nil, err
	}
	request := sdk.SourceConfig{
		URL: entry.URL.Value, Username: entry.Username.Value, Password: entry.Password.Value, Insecure: entry.Insecure,
		CACertificates: s.env.Certificates, CacheDir: filepath.Join(s.env.Home, "cache", "sources", plugin.ForSource(entry.URL.Value)), Settings: settings,
	}
	if name := entry.CAFile.Value; name != "" {
		if _, found := s.env.Config.Certificates[path.Clean(name)]; !found {
			return nil, diag.Errorf(entry.CAFile.Pos, diag.Suggest(name, slices.Sorted(maps.Keys(s.env.Config.Certificates))), "%s has no file %q", config.CertificatesDir, name)
		}
	}
	if dir := entry.RepoPath.Value; dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(s.env.Dir, dir)
		}
		if request.RepoPath, err = filepath.Abs(dir); err != nil {
			return nil, err
		}
	}
	kind, err := s.env.Plugins.Source(ctx, request.URL)
	if err != nil {
		return nil, err
	}
	repo, err := kind.Open(ctx, request)
	if problems := (sdk.Problems)(nil); errors.As(err, &problems) && !entry.Settings.IsZero() {
		return nil, entry.Settings.Diagnose(problems).Err()
	} else if err != nil {
		return nil, fmt.Errorf("source %s: %w", request.URL, err)
	}
	return source.New(entry, repo), nil
}

// openExternal opens an external module's repository, once for all that share it.
func (s *Stack) openExternal(ctx context.Context, module *config.Module, url string) (*source.Source, error) {
	entry := config.Source{URL: config.Text{Value: url, Pos: module.Source.Pos}, Username: module.HTTPUsername, Password: module.HTTPPassword}
	if err := s.resolve(&entry.Username, &entry.Password); err != nil {
		return nil, err
	}
	return s.externals.Get(login{url, entry.Username.Value, entry.Password.Value}, func() (*source.Source, error) {
		return s.openRemote(ctx, &entry)
	})
}
