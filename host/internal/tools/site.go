package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/internal/retry"
)

const (
	largestArchive = 1 << 30
	largestIndex   = 64 << 20
	// largestText bounds checksums, signatures and keys.
	largestText = 1 << 20
)

// Fetch copies what is at a URL or a path. It returns the place without any credentials.
type Fetch func(ctx context.Context, from string, to io.Writer, limit int64, progress io.Writer) (origin string, err error)

// Site is where releases come from: the publishers, unless a field replaces them.
type Site struct {
	Fetch Fetch
	// Mirror is a URL or a folder.
	Mirror string
	// Archive is a release's archive on this machine, with its checksums and their signature beside it.
	Archive string
}

// Check finds mistakes in the fields. It never quotes a URL, which may hold a password.
func (s Site) Check() error {
	if strings.Contains(s.Mirror, "://") {
		if parsed, err := url.Parse(s.Mirror); err != nil || !slices.Contains([]string{"https", "http", "file"}, parsed.Scheme) {
			return errors.New("the mirror must be a folder, or a URL that starts with https:// or http://")
		}
	}
	if s.Archive == "" {
		return nil
	}
	if info, err := os.Stat(s.Archive); err != nil || info.IsDir() {
		return errors.New("the archive must be a file on this machine; for a URL or a folder, use --tool-mirror")
	}
	return nil
}

func join(base string, names ...string) string {
	if joined, err := url.JoinPath(base, names...); err == nil && strings.Contains(base, "://") {
		return joined
	}
	return filepath.Join(base, filepath.Join(names...))
}

// mirrored returns the place of a publisher's index or key.
func (s Site) mirrored(address string) string {
	if s.Mirror == "" {
		return address
	}
	return join(s.Mirror, path.Base(address))
}

func (s Site) keyOf(kind Kind) string {
	beside := filepath.Join(filepath.Dir(s.Archive), path.Base(publishers[kind].key))
	if _, err := os.Stat(beside); err == nil && s.Archive != "" {
		return beside
	}
	return s.mirrored(publishers[kind].key)
}

func (s Site) fileOf(name Name, file string) string {
	p := publishers[name.Kind]
	switch {
	case s.Archive != "":
		return filepath.Join(filepath.Dir(s.Archive), file)
	case s.Mirror != "":
		return join(s.Mirror, p.folderPrefix+name.Version, file)
	}
	return join(p.releases, p.folderPrefix+name.Version, file)
}

func (s Site) read(ctx context.Context, from string, limit int64) (content []byte, origin string, err error) {
	var buffer bytes.Buffer
	origin, err = s.Fetch(ctx, from, &buffer, limit, io.Discard)
	return buffer.Bytes(), origin, err
}

// adviceAfter speaks of a closed network only if no server answered that it is busy.
func adviceAfter(err error, inClosedNetwork string) string {
	if _, busy := errors.AsType[*retry.StatusError](err); busy {
		return "The site is busy; run the command again later"
	}
	return "In a closed network, " + inClosedNetwork
}

// Available lists a kind's releases for a platform, from the newest.
func (s Site) Available(ctx context.Context, kind Kind, platform string, preReleases bool) ([]Name, error) {
	p := publishers[kind]
	content, origin, err := s.read(ctx, s.mirrored(p.index), largestIndex)
	if err != nil {
		return nil, fmt.Errorf("list the releases of %s: %w\n%s", p.title, err, adviceAfter(err, "name a mirror with --tool-mirror"))
	}
	versions, err := p.versions(p, content, platform)
	if err != nil {
		return nil, fmt.Errorf("%s is no list of %s's releases: %w", origin, p.title, err)
	}
	var names []Name
	for _, version := range versions {
		if name := (Name{kind, version}); exactVersion.MatchString(version) && (preReleases || !name.PreRelease()) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, Name.compare)
	return slices.Compact(names), nil
}

// Newest returns a kind's newest release that is no pre-release.
func (s Site) Newest(ctx context.Context, kind Kind, platform string) (Name, error) {
	if s.Archive != "" {
		return Name{}, fmt.Errorf("with an archive, name its version in place of %s", Latest)
	}
	names, err := s.Available(ctx, kind, platform, false)
	if err != nil {
		return Name{}, err
	}
	if len(names) == 0 {
		return Name{}, fmt.Errorf("no release of %s is listed for %s", kind.Title(), platform)
	}
	return names[0], nil
}
