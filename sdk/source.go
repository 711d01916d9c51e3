package sdk

import (
	"context"
	"io"
)

// Source reaches versioned trees of modules, such as git repositories.
type Source interface {
	// Open checks the config, returning [Problems] for mistakes in its
	// settings. It reaches no network: the first call that needs it does.
	Open(ctx context.Context, config SourceConfig) (Repository, error)
}

// SourceConfig is one entry of a config's sources, or an external module's origin.
type SourceConfig struct {
	URL      string
	Username string
	Password string
	// CACertificates are PEM roots to trust beside the system's.
	CACertificates []byte
	// Insecure turns off the check of the server's certificate.
	Insecure bool
	// CacheDir is the plugin's own folder, which other processes share.
	CacheDir string
	// RepoPath is where the user wants this source's cache instead.
	RepoPath string
	Settings Settings
}

// Repository is one source as it stood when it was first reached. Paths are
// relative to its root and separated by slashes; "." is the root. No call
// follows a symbolic link.
type Repository interface {
	// Versions lists every tag, in any order. The host picks the releases.
	Versions(ctx context.Context) ([]string, error)
	// Resolve pins a tag, branch or revision; "" is the default one. It
	// returns [ErrNotFound] when there is none of that name.
	Resolve(ctx context.Context, ref string) (revision string, err error)
	// Stat describes a path, or returns [ErrNotFound].
	Stat(ctx context.Context, revision, path string) (Entry, error)
	// List describes everything below a folder, at any depth, sorted by path.
	// It returns [ErrNotFound] when there is no such folder.
	List(ctx context.Context, revision, dir string) ([]Entry, error)
	// ReadFile returns [ErrNotFound] when the path is no regular file.
	ReadFile(ctx context.Context, revision, path string) ([]byte, error)
	// Archive writes a tar of the given files, links and folders under their
	// full paths. Equal content gives equal bytes.
	Archive(ctx context.Context, revision string, paths []string, w io.Writer) error
	// Locate says how OpenTofu and Argo CD name a folder at a ref.
	Locate(ctx context.Context, ref, dir string) (Location, error)
}

// EntryKind tells files, folders and links apart.
type EntryKind int

// The kinds of entry.
const (
	EntryFile EntryKind = iota
	EntryDir
	EntryLink
)

// Entry is a file, folder or symbolic link in a repository.
type Entry struct {
	// Path starts at the repository's root.
	Path string
	Kind EntryKind
	// Digest differs whenever the content or an executable bit does, at any
	// depth, and is equal for equal content in any revision.
	Digest string
	// Target is what a link points to, as written.
	Target string
}

// Location is a module's address for the tools that deploy it.
type Location struct {
	// ModuleSource is the source argument of an OpenTofu module block.
	ModuleSource string
	// RepoURL, TargetRevision and one of Path and Chart are an Argo CD source.
	RepoURL        string
	TargetRevision string
	Path           string
	Chart          string
}
