package tools_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/releasetest"
	"github.com/terrace-iac/terrace/sdk/dirstore"
)

const (
	linux   = "linux/amd64"
	mac     = "darwin/arm64"
	program = "#!/bin/sh\necho a tool\n"
)

var (
	tofu      = tools.Name{Kind: tools.OpenTofu, Version: "1.11.5"}
	terraform = tools.Name{Kind: tools.Terraform, Version: "1.15.5"}
	anyTofu   = tools.Selector{Name: tofu}
)

// fixture is an empty environment, and a mirror whose key is pinned.
type fixture struct {
	*tools.Store
	t      *testing.T
	ctx    context.Context
	site   *releasetest.Site
	ledger *ledger.Ledger
	bucket string
	claims []tools.Claim
	// release is that of tofu.
	release releasetest.Release
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, ctx: t.Context(), site: releasetest.Start(t), bucket: t.TempDir()}
	t.Setenv(retry.LimitEnv, "0") // So that a test can make a download fail.
	tools.Pin(t, f.site.Key.Fingerprint())
	f.release = f.publish(tofu.String(), linux, mac)
	host := got(plugin.NewHost(plugin.Options{Home: t.TempDir()}))(t)
	t.Cleanup(host.Close)
	f.ledger = ledger.New(dirstore.Bucket(f.bucket), "dev", "the bucket")
	f.Store = &tools.Store{
		Storage: f.ledger.Tools(), Site: tools.Site{Fetch: host.Installs.Fetch, Mirror: f.site.URL}, By: "ada", Progress: io.Discard,
		Prepare:  func(context.Context) error { return nil },
		Claims:   func(context.Context) ([]tools.Claim, error) { return f.claims, nil },
		TempFile: func() (string, error) { return filepath.Join(t.TempDir(), "download"), nil },
	}
	return f
}

func (f *fixture) publish(name string, platforms ...string) releasetest.Release {
	return f.site.Publish(name, write(f.t, "program", program), platforms...)
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	expect.OK(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (f *fixture) catalog() *tools.Catalog { return got(tools.Read(f.ctx, f.Storage))(f.t) }

// build returns that of tofu for Linux, or nil.
func (f *fixture) build() *tools.Build { return f.catalog().Build(tofu, linux) }

func (f *fixture) edit(change func(*tools.Build)) {
	catalog, version, err := f.Storage.Catalog(f.ctx)
	expect.OK(f.t, err)
	change(catalog.Build(tofu, linux))
	expect.OK(f.t, f.Storage.SaveCatalog(f.ctx, catalog, version))
}

func (f *fixture) archives() []string {
	return got(filepath.Glob(filepath.Join(f.bucket, "terrace/tools/archives/*.zip")))(f.t)
}

// addHeld starts an add, and returns once it is in progress. finish lets it end.
func (f *fixture) addHeld(ctx context.Context) (finish func() error) {
	asked, release := f.site.Hold(f.release.Archive)
	done := make(chan error, 1)
	go func() { done <- f.Add(ctx, tofu, linux) }()
	select {
	case <-asked:
	case err := <-done:
		f.t.Fatalf("the add ended early: %v", err)
	}
	return func() error {
		release()
		return <-done
	}
}

// reach adds tofu for Linux, and leaves it with a status.
func (f *fixture) reach(status tools.Status) {
	if status == tools.Failed {
		f.site.Cut(f.release.Archive)
		refused(f.t, f.Add(f.ctx, tofu, linux), "cut off")
		return
	}
	expect.OK(f.t, f.Add(f.ctx, tofu, linux))
	if status == tools.Disabled {
		expect.OK(f.t, f.Disable(f.ctx, anyTofu))
	} else if status != tools.Ready {
		f.edit(func(b *tools.Build) {
			b.Status, b.Archive, b.Downloader.RenewedAt = status, tools.Archive{}, time.Now().Add(time.Hour)
		})
	}
}

func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		expect.OK(t, err)
		return value
	}
}

func refused(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", phrases)
	}
	says(t, err.Error(), phrases...)
}

func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q lacks %q", text, phrase)
		}
	}
}
