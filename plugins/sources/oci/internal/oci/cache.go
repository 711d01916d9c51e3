package oci

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/terrace-iac/terrace/internal/atomicfile"
	"github.com/terrace-iac/terrace/plugins/internal/spool"
	"github.com/terrace-iac/terrace/plugins/sources/oci/internal/registry"
)

const (
	// cacheFormat is the folder of this layout.
	cacheFormat = "oci-v1"
	partPattern = "download-*"
	// abandonedAfter is how long a download may have stood still before it is taken for a dead process's.
	abandonedAfter = 24 * time.Hour
)

// cache is shared between processes without a lock: files arrive by a rename,
// and a blob is checked against its name before each use.
type cache struct{ dir string }

func newCache(parent string) cache { return cache{filepath.Join(parent, cacheFormat)} }

// blob returns an open file that has the layer's digest. A damaged one is fetched again.
func (c cache) blob(ctx context.Context, from *registry.Repository, layer ocispec.Descriptor) (*os.File, error) {
	path := filepath.Join(c.dir, "blobs", layer.Digest.Algorithm().String(), layer.Digest.Encoded())
	if kept, err := os.Open(path); err == nil {
		sum := layer.Digest.Verifier()
		if size, err := io.Copy(sum, spool.Beating(ctx, kept)); err == nil && size == layer.Size && sum.Verified() {
			return kept, nil
		}
		kept.Close()
	}
	part, err := newPart(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("write to the cache: %w", err)
	}
	defer os.Remove(part.Name())
	err = from.CopyBlob(ctx, layer, part)
	if err == nil {
		err = os.Rename(part.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, part.Close())
	}
	return part, nil
}

func newPart(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	parts, _ := fs.Glob(os.DirFS(dir), partPattern)
	for _, name := range parts {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			os.Remove(filepath.Join(dir, name))
		}
	}
	return os.CreateTemp(dir, partPattern)
}

// noteTag remembers a tag's digest, and returns the one before it if the tag has moved.
// It serves only a warning, so it does not fail.
func (c cache) noteTag(repository, tag, digest string) (earlier string) {
	path := filepath.Join(c.dir, "tags", fmt.Sprintf("%x", sha256.Sum256([]byte(repository+":"+tag))))
	noted, _ := os.ReadFile(path)
	if string(noted) == digest {
		return ""
	}
	if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = atomicfile.Write(path, []byte(digest), 0o600)
	}
	if !registry.IsDigest(string(noted)) {
		return ""
	}
	return string(noted)
}
