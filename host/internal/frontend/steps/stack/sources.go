package stack

import (
	"slices"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Sources says what a walk through releases takes from each source. current places the modules.
func (s *Stack) Sources(current release.Release, releases []release.Release) []event.Source {
	sources := make([]event.Source, len(s.sources))
	for i, opened := range s.sources {
		sources[i] = event.Source{SourceVersion: s.sourceVersion(i, opened.Config().Version.Value), Releases: []string{}, Modules: []string{}}
	}
	for module, pin := range current.Modules {
		if pin.Source >= 0 {
			sources[pin.Source].Modules = append(sources[pin.Source].Modules, module.Source.Value)
		}
	}
	for _, r := range releases {
		for _, pin := range r.Names {
			if pin.Version != "" {
				sources[pin.Source].Releases = append(sources[pin.Source].Releases, pin.Version)
			}
		}
	}
	for i := range sources {
		slices.Sort(sources[i].Modules)
		sources[i].Modules, sources[i].Releases = slices.Compact(sources[i].Modules), slices.Compact(sources[i].Releases)
	}
	return sources
}

func (s *Stack) sourceVersion(source int, version string) event.SourceVersion {
	entry := s.sources[source].Config()
	return event.SourceVersion{URL: s.env.Secrets.String(entry.URL.Value), Version: version, Forced: entry.ForceVersion || entry.Local()}
}
