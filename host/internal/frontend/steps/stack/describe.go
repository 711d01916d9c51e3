package stack

import (
	"context"
	"strings"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
)

// SourceInfo is what a source has at the highest version that the config allows.
type SourceInfo struct {
	URL string `json:"url"`
	// Releases are all of the source's, from the oldest.
	Releases []string `json:"releases"`
	Version  string   `json:"version,omitempty"`
	Forced   bool     `json:"forced"`
	// Revision is a label, and empty for a folder.
	Revision string   `json:"revision,omitempty"`
	Modules  []string `json:"modules"`
	Verified bool     `json:"verified"`
	Signer   string   `json:"signer,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// DescribeSources reaches each source on its own, so that one failure hides no other source. Secrets are masked.
func DescribeSources(ctx context.Context, env *environment.Environment, parameters Parameters) []SourceInfo {
	s := &Stack{env: env, parameters: parameters}
	infos := make([]SourceInfo, len(env.Config.Sources))
	var group sync.WaitGroup
	for i, entry := range env.Config.Sources {
		group.Go(func() {
			infos[i] = SourceInfo{URL: entry.URL.Value, Releases: []string{}, Modules: []string{}}
			if err := s.describeSource(ctx, entry, &infos[i]); err != nil {
				infos[i].Error = env.Secrets.String(err.Error())
			}
		})
	}
	group.Wait()
	return infos
}

func (s *Stack) describeSource(ctx context.Context, entry *config.Source, info *SourceInfo) error {
	opened, err := s.openSource(ctx, entry)
	if err != nil {
		return err
	}
	tags, err := opened.Tags(ctx)
	if err != nil {
		return err
	}
	hide := s.env.Secrets.String
	info.URL, info.Forced = hide(opened.Config().URL.Value), opened.Config().ForceVersion || opened.Config().Local()
	info.Releases = append(info.Releases, release.Names(tags)...)
	highest, err := release.Highest(ctx, opened)
	if err != nil {
		return err
	}
	revision, err := opened.Resolve(ctx, highest.Ref)
	if err != nil {
		return err
	}
	info.Version, info.Revision, info.Signer, info.Verified = hide(highest.Version), hide(revision.Label), hide(revision.Signer), revision.Signer != ""
	dirs, err := opened.Modules(ctx, highest.Ref)
	for _, dir := range dirs {
		info.Modules = append(info.Modules, strings.TrimPrefix(dir, "modules/"))
	}
	for _, warning := range opened.Warnings() {
		info.Warnings = append(info.Warnings, hide(warning))
	}
	return err
}
