package source

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/remote"
	"github.com/terrace-iac/terrace/sdk"
)

// surveyed is a repository with the one folder "app". It signs the ref "signed".
type surveyed struct {
	sdk.Repository
	singleCalls int
	surveyFails bool
}

func (*surveyed) revision(ref string) sdk.Revision {
	return sdk.Revision{ID: "at-" + ref, Signer: map[string]string{"signed": "somebody"}[ref]}
}

func (*surveyed) entry(name string) sdk.Entry {
	return map[string]sdk.Entry{"app": {Path: "app", Kind: sdk.EntryDir, Digest: "1"}}[name]
}

func (r *surveyed) Resolve(_ context.Context, ref sdk.Ref) (sdk.Revision, error) {
	r.singleCalls++
	return r.revision(ref.Any), nil
}

func (r *surveyed) Stat(_ context.Context, _, name string) (sdk.Entry, error) {
	r.singleCalls++
	if r.entry(name) == (sdk.Entry{}) {
		return sdk.Entry{}, sdk.ErrNotFound
	}
	return r.entry(name), nil
}

func (r *surveyed) Locate(_ context.Context, ref, dir string) (sdk.Location, error) {
	r.singleCalls++
	return sdk.Location{ModuleSource: dir + "@" + ref}, nil
}

func (r *surveyed) Survey(_ context.Context, ref string, paths, dirs []string) (remote.Survey, error) {
	if r.surveyFails {
		return remote.Survey{}, sdk.ErrUnsupported
	}
	survey := remote.Survey{Revision: r.revision(ref), Entries: map[string]sdk.Entry{}, Locations: map[string]sdk.Location{}}
	for _, name := range paths {
		survey.Entries[name] = r.entry(name)
	}
	for _, dir := range dirs {
		survey.Locations[dir] = sdk.Location{ModuleSource: dir + "@" + ref}
	}
	return survey, nil
}

func TestAPrefetchedReleaseNeedsNoSingleCall(t *testing.T) {
	for fails, want := range map[bool]int{false: 0, true: 4} {
		repo := &surveyed{surveyFails: fails}
		s := New(&config.Source{}, repo)
		for _, ref := range []string{"v1", "v2", "v3"} {
			repo.singleCalls = 0
			app, appErr := s.HasDir(t.Context(), ref, "app")
			gone, goneErr := s.HasDir(t.Context(), ref, "gone")
			location, err := s.Locate(t.Context(), ref, "app")
			if err := errors.Join(appErr, goneErr, err); err != nil || !app || gone || location.ModuleSource != "app@"+ref {
				t.Errorf("at %s: %t, %t, %v, %v", ref, app, gone, location, err)
			}
			if ref != "v1" && repo.singleCalls != want {
				t.Errorf("at %s there were %d single calls, want %d", ref, repo.singleCalls, want)
			}
			s.Prefetch(t.Context(), map[string]string{"v1": "v2", "v2": "v3", "v3": "v4"}[ref], ref, []string{"app"})
		}
	}
}

func TestAPrefetchedReleaseThatNobodyVerifiedIsRefused(t *testing.T) {
	s := New(&config.Source{Signature: &config.Signature{}}, &surveyed{})
	if _, err := s.HasDir(t.Context(), "signed", "app"); err != nil {
		t.Fatal(err)
	}
	s.Prefetch(t.Context(), "unsigned", "signed", []string{"app"})
	if _, err := s.HasDir(t.Context(), "unsigned", "app"); err == nil || !strings.Contains(err.Error(), "did not verify a signature") {
		t.Errorf("got %v", err)
	}
}
