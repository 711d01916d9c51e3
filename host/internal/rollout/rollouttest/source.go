package rollouttest

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/sdk"
)

// releases is a source whose folder holds a folder for each release.
type releases string

func (r releases) Open(context.Context, sdk.SourceConfig) (sdk.Repository, error) { return r, nil }

func (r releases) Versions(context.Context) (versions []string, err error) {
	entries, err := os.ReadDir(string(r))
	for _, entry := range entries {
		versions = append(versions, entry.Name())
	}
	return versions, err
}

func (releases) Resolve(_ context.Context, ref sdk.Ref) (sdk.Revision, error) {
	return sdk.Revision{ID: cmp.Or(ref.Tag, ref.Any)}, nil
}

func (releases) Locate(_ context.Context, ref, dir string) (sdk.Location, error) {
	return sdk.Location{ModuleSource: SourceURL + "//" + dir + "?ref=" + ref, RepoURL: SourceURL, TargetRevision: ref, Path: dir}, nil
}

// at is asked only for revisions that Versions has listed.
func (r releases) at(revision string) sdk.Repository {
	folder, _ := source.OpenFolder(string(r), revision)
	return folder
}

func (r releases) Stat(ctx context.Context, revision, path string) (sdk.Entry, error) {
	return r.at(revision).Stat(ctx, revision, path)
}

func (r releases) List(ctx context.Context, revision, dir string) ([]sdk.Entry, error) {
	return r.at(revision).List(ctx, revision, dir)
}

func (r releases) ReadFile(ctx context.Context, revision, path string) ([]byte, error) {
	return r.at(revision).ReadFile(ctx, revision, path)
}

func (r releases) Archive(ctx context.Context, revision string, paths []string, w io.Writer) error {
	return r.at(revision).Archive(ctx, revision, paths, w)
}
