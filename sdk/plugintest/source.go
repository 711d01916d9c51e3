package plugintest

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/internal/remote"
	"github.com/terrace-iac/terrace/sdk"
)

// Release is one version of the tree that [Source] wants published.
type Release struct {
	Version string
	// Files is the whole tree, by path.
	Files map[string]File
}

// File is a file, or a symbolic link if Target is set.
type File struct {
	Content    []byte
	Executable bool
	Target     string
}

const (
	oddFile   = "modules/odd/a b+%20#日本.txt"
	largeFile = "large/blob"
)

func sampleReleases() []Release {
	first := map[string]File{
		"modules/same/main.tf":     {Content: []byte("# same\n")},
		"modules/same/sub/deep.tf": {Content: []byte("# deep\r\n")},
		"modules/same/sub.tf":      {Content: []byte("# sorts between sub and sub/deep.tf\n")},
		"modules/same/empty":       {},
		"modules/same/link":        {Target: "sub"},
		"modules/edited/sub/a.tf":  {Content: []byte("# 1\n")},
		"modules/mode/run.sh":      {Content: []byte("#!/bin/sh\n")},
		"modules/gone/main.tf":     {Content: []byte("# gone\n")},
		oddFile:                    {Content: []byte("\xff\x00 no text")},
	}
	second := maps.Clone(first)
	delete(second, "modules/gone/main.tf")
	second["modules/edited/sub/a.tf"] = File{Content: []byte("# 2\n")}
	second["modules/mode/run.sh"] = File{Content: first["modules/mode/run.sh"].Content, Executable: true}
	second[largeFile] = File{Content: noise(largeSize)}
	return []Release{{"v1.0.0", first}, {"v1.1.0", second}}
}

// Source checks the plugin's source. publish makes the releases available, in
// their order, and returns the config that reaches them. The suite sets CacheDir.
// The releases must not carry the official sources' signature.
func Source(t *testing.T, plugin sdk.Plugin, publish func(t *testing.T, releases []Release) sdk.SourceConfig) {
	t.Helper()
	releases, source := sampleReleases(), Connect(t, plugin).Source
	config := publish(t, releases)
	config.CacheDir = t.TempDir()
	repository, err := source.Open(t.Context(), config)
	must(t, err)

	t.Run("unknown setting", func(t *testing.T) {
		checkRefusesUnknownKey(t, config.Settings, func(bad sdk.Settings) error {
			changed := config
			changed.Settings = bad
			_, err := source.Open(t.Context(), changed)
			return err
		})
	})
	t.Run("first calls at once", func(t *testing.T) {
		other, err := Connect(t, plugin).Source.Open(t.Context(), config)
		must(t, err)
		checkVersions(t, repository, other)
	})
	suite := sourceSuite{source: source, config: config, repository: repository, releases: releases}
	for _, release := range releases {
		revision, err := repository.Resolve(t.Context(), sdk.Ref{Any: release.Version})
		must(t, err)
		suite.revisions = append(suite.revisions, revision.ID)
	}
	t.Run("refs", suite.checkRefs)
	t.Run("kinds of ref", suite.checkKindsOfRef)
	t.Run("ignore", suite.checkIgnore)
	t.Run("signer", suite.checkSigner)
	t.Run("files", suite.checkFiles)
	t.Run("listing", suite.checkListing)
	t.Run("digests", suite.checkDigests)
	t.Run("archive", suite.checkArchive)
	t.Run("cancellation", suite.checkCancellation)
}

func checkVersions(t *testing.T, repositories ...sdk.Repository) {
	var callers sync.WaitGroup
	for caller := range racers {
		callers.Go(func() {
			versions, err := repositories[caller%len(repositories)].Versions(t.Context())
			slices.Sort(versions)
			if err != nil || !slices.Equal(versions, []string{"v1.0.0", "v1.1.0"}) {
				t.Errorf("Versions = %q, %v", versions, err)
			}
		})
	}
	callers.Wait()
}

type sourceSuite struct {
	source     sdk.Source
	config     sdk.SourceConfig
	repository sdk.Repository
	releases   []Release
	revisions  []string
}

func (s sourceSuite) checkRefs(t *testing.T) {
	if again, err := s.repository.Resolve(t.Context(), sdk.Ref{Any: s.revisions[0]}); err != nil || again.ID != s.revisions[0] || again.ID == s.revisions[1] {
		t.Errorf("of the revisions %q, the first resolves to %q, %v", s.revisions, again.ID, err)
	}
	_, err := s.repository.Resolve(t.Context(), sdk.Ref{Any: "v9.9.9"})
	wantError(t, "Resolve of a missing version", err, sdk.ErrNotFound)
	first, err := s.repository.Locate(t.Context(), "v1.0.0", "modules/same")
	must(t, err)
	second, err := s.repository.Locate(t.Context(), "v1.0.0", "modules/edited")
	must(t, err)
	if first.ModuleSource == "" || first.ModuleSource == second.ModuleSource {
		t.Errorf("two modules are located at %q and %q", first.ModuleSource, second.ModuleSource)
	}

	same, err := s.repository.Stat(t.Context(), s.revisions[0], "modules/same")
	must(t, err)
	survey, err := s.repository.(remote.Surveyor).Survey(t.Context(), "v1.0.0", []string{"modules/none", "modules/same"}, []string{"modules/same", "modules/edited"})
	must(t, err)
	if survey.Revision.ID != s.revisions[0] || !maps.Equal(survey.Entries, map[string]sdk.Entry{"modules/none": {}, "modules/same": same}) ||
		!maps.Equal(survey.Locations, map[string]sdk.Location{"modules/same": first, "modules/edited": second}) {
		t.Errorf("asked together, the calls give other answers: %+v", survey)
	}
}

func (s sourceSuite) checkFiles(t *testing.T) {
	for i, release := range s.releases {
		for path, file := range release.Files {
			entry, err := s.repository.Stat(t.Context(), s.revisions[i], path)
			must(t, err)
			content, err := s.repository.ReadFile(t.Context(), s.revisions[i], path)
			want := sdk.Entry{Path: path, Kind: sdk.EntryFile, Digest: entry.Digest, Target: file.Target}
			if file.Target != "" {
				want.Kind = sdk.EntryLink
				wantError(t, "ReadFile of a link", err, sdk.ErrNotFound)
			} else {
				must(t, err)
				checkContent(t, path, content, file.Content)
			}
			if entry != want || entry.Digest == "" {
				t.Errorf("Stat = %+v, want %+v with a digest", entry, want)
			}
		}
	}
	for _, path := range []string{"modules/gone", "modules/same/link/deep.tf", "modules/same/main.tf/below", "../outside"} {
		_, err := s.repository.Stat(t.Context(), s.revisions[1], path)
		wantError(t, "Stat of "+path, err, sdk.ErrNotFound)
	}
	_, err := s.repository.ReadFile(t.Context(), s.revisions[1], "modules/same")
	wantError(t, "ReadFile of a folder", err, sdk.ErrNotFound)
}

func (s sourceSuite) checkListing(t *testing.T) {
	entries, err := s.repository.List(t.Context(), s.revisions[0], "modules/same")
	must(t, err)
	var paths []string
	for _, entry := range entries {
		paths = append(paths, strings.TrimPrefix(entry.Path, "modules/same/"))
		if described, err := s.repository.Stat(t.Context(), s.revisions[0], entry.Path); err != nil || described != entry {
			t.Errorf("List has %+v, but Stat = %+v, %v", entry, described, err)
		}
	}
	if want := []string{"empty", "link", "main.tf", "sub", "sub.tf", "sub/deep.tf"}; !slices.Equal(paths, want) {
		t.Errorf("List = %q, want %q", paths, want)
	}
	if all, err := s.repository.List(t.Context(), s.revisions[0], "."); err != nil || !slices.ContainsFunc(all, func(entry sdk.Entry) bool { return entry.Path == oddFile }) {
		t.Errorf("List of the root lacks %s: %v", oddFile, err)
	}
	for _, path := range []string{"modules/none", "modules/same/main.tf", "modules/same/link"} {
		_, err := s.repository.List(t.Context(), s.revisions[0], path)
		wantError(t, "List of "+path, err, sdk.ErrNotFound)
	}
}

func (s sourceSuite) checkDigests(t *testing.T) {
	for path, changes := range map[string]bool{".": true, "modules/same": false, "modules/edited": true, "modules/mode": true, "modules/mode/run.sh": true, oddFile: false} {
		before, err := s.repository.Stat(t.Context(), s.revisions[0], path)
		must(t, err)
		after, err := s.repository.Stat(t.Context(), s.revisions[1], path)
		must(t, err)
		if (before.Digest != after.Digest) != changes {
			t.Errorf("the digest of %s went from %q to %q; want a change: %t", path, before.Digest, after.Digest, changes)
		}
	}
}

func (s sourceSuite) checkArchive(t *testing.T) {
	var before, after, whole bytes.Buffer
	must(t, s.repository.Archive(t.Context(), s.revisions[0], []string{"modules/same", oddFile}, &before))
	must(t, s.repository.Archive(t.Context(), s.revisions[1], []string{"modules/same", oddFile}, &after))
	checkContent(t, "the archive of equal content", after.Bytes(), before.Bytes())
	wantError(t, "Archive of a missing path", s.repository.Archive(t.Context(), s.revisions[1], []string{"modules/gone"}, io.Discard), sdk.ErrNotFound)

	must(t, s.repository.Archive(t.Context(), s.revisions[1], []string{"modules", "modules/same", largeFile}, &whole))
	missing, archive := maps.Clone(s.releases[1].Files), tar.NewReader(&whole)
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		if member.Typeflag == tar.TypeDir {
			continue
		}
		want, expected := missing[member.Name]
		delete(missing, member.Name)
		if !expected || member.Linkname != want.Target || want.Target == "" && (member.Mode&0o100 != 0) != want.Executable {
			t.Errorf("the archive has a wrong or repeated member %s, with mode %o and target %q", member.Name, member.Mode, member.Linkname)
		}
		content, err := io.ReadAll(archive)
		must(t, err)
		checkContent(t, member.Name, content, want.Content)
	}
	if len(missing) > 0 {
		t.Errorf("the archive lacks %q", slices.Sorted(maps.Keys(missing)))
	}
}

func (s sourceSuite) checkCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantError(t, "a cancelled Archive", s.repository.Archive(ctx, s.revisions[1], []string{"."}, cancellingWriter(cancel)), context.Canceled)
	_, err := s.repository.Stat(t.Context(), s.revisions[0], oddFile)
	must(t, err)
}

type cancellingWriter context.CancelFunc

func (cancel cancellingWriter) Write(data []byte) (int, error) {
	cancel()
	return len(data), nil
}
