package signature

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/sdk"
)

// publicRoot is Sigstore's public trust root, which TUF vouches for from a root built into the library.
type publicRoot struct{ mirror, cacheDir string }

func newPublicRoot(cacheDir string) publicRoot {
	return publicRoot{tuf.DefaultMirror, filepath.Join(cacheDir, "tuf")}
}

func (p publicRoot) fetch(ctx context.Context) (*root.TrustedRoot, error) {
	downloads := fetcher.NewDefaultFetcher()
	// TUF's client takes no context.
	downloads.SetHTTPClient(clientFunc(func(request *http.Request) (*http.Response, error) {
		sdk.Heartbeat(ctx)
		return (&http.Client{Transport: retry.Transport{}}).Do(request.WithContext(ctx))
	}))
	trusted, err := root.FetchTrustedRootWithOptions(tuf.DefaultOptions().WithRepositoryBaseURL(p.mirror).WithCachePath(p.cacheDir).WithFetcher(downloads))
	if err != nil {
		return nil, fmt.Errorf("fetch Sigstore's trust root from %s: %w; where that host is out of reach, give a trusted_root.json as --offline-trust-bundle", p.mirror, err)
	}
	return trusted, nil
}

type clientFunc func(*http.Request) (*http.Response, error)

func (do clientFunc) Do(request *http.Request) (*http.Response, error) { return do(request) }
