package cloudjob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/internal/archive"
	"github.com/terrace-iac/terrace/sdk"
)

// eachProvider gives work each provider's place in the job's cache and in the
// bucket's. The cache only saves time, so a failure is a warning.
func (t *task) eachProvider(versions map[string]string, work func(dir string, stored ledger.Blob) error) {
	if !t.ProviderCache {
		return
	}
	for address, version := range versions {
		name := path.Join(address, version, runtime.GOOS+"_"+runtime.GOARCH)
		if !filepath.IsLocal(name) {
			continue
		}
		if err := work(filepath.Join(worker.ProviderCache(t.work.CacheDir), name), t.env.Ledger.CachedProvider(name)); err != nil {
			t.warn(fmt.Errorf("the provider cache is not used for %s: %w", address, err))
		}
	}
}

// restoreProviders takes only what a lock names, whose checksums init then verifies.
func (t *task) restoreProviders(ctx context.Context) {
	t.eachProvider(t.work.LockedProviders(), func(dir string, stored ledger.Blob) error {
		reader, writer := io.Pipe()
		defer reader.Close()
		go func() { writer.CloseWithError(stored.Download(ctx, writer)) }()
		err := archive.UnpackFolder(reader, dir)
		if err != nil {
			os.RemoveAll(dir)
		}
		if errors.Is(err, sdk.ErrNotFound) {
			return nil
		}
		return err
	})
}

// storeProviders leaves out those that are links into a mirror on the image.
func (t *task) storeProviders(ctx context.Context, versions map[string]string) {
	t.eachProvider(versions, func(dir string, stored ledger.Blob) error {
		if info, _ := os.Lstat(dir); info == nil || !info.IsDir() {
			return nil
		}
		found, err := stored.Exists(ctx)
		if err != nil {
			return err
		}
		if found {
			return nil
		}
		_, err = uploadWritten(ctx, t.env, stored, func(w io.Writer) error { return archive.PackFolder(w, dir, nil) })
		return err
	})
}
