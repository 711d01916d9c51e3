// Package registry reads one repository of an OCI registry. Everything that it
// returns has been checked against its digest.
package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/plugins/internal/spool"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// maxSmallBytes bounds what is held in memory: manifests and signatures.
	maxSmallBytes = 4 << 20
	// maxPages ends a listing that goes round in circles.
	maxPages = 10_000
)

// Repository is safe for concurrent use.
type Repository struct {
	name   registry.Reference
	login  *login
	guard  *guard
	client *auth.Client
	// remote is set once the scheme is known.
	remote atomic.Pointer[remote.Repository]
}

// Open reaches no network. tokenHost is a further host that may see the login.
func Open(name registry.Reference, config sdk.SourceConfig, tokenHost string) (*Repository, error) {
	login, err := newLogin(name, config)
	if err != nil {
		return nil, err
	}
	guard, err := newGuard(name, config, tokenHost)
	if err != nil {
		return nil, err
	}
	// Nothing here writes to a registry. The only POST asks for a token.
	repeating := retry.Transport{Next: guard, Reads: func(*http.Request) bool { return true }}
	client := &auth.Client{Client: &http.Client{Transport: repeating}, Cache: auth.NewCache(), Credential: login.credential}
	client.SetUserAgent("terrace")
	return &Repository{name: name, login: login, guard: guard, client: client}, nil
}

func (r *Repository) String() string { return r.name.String() }

func (r *Repository) connect(ctx context.Context) *remote.Repository {
	if known := r.remote.Load(); known != nil {
		return known
	}
	connected := &remote.Repository{Reference: r.name, Client: r.client, TagListMaxPages: maxPages, ReferrerListMaxPages: maxPages}
	if r.guard.allowHTTP && !r.answers(ctx, "https") {
		if !r.answers(ctx, "http") {
			return connected // The call will say what is wrong, and the next tries both again.
		}
		connected.PlainHTTP = true
	}
	r.remote.Store(connected)
	return connected
}

func (r *Repository) answers(ctx context.Context, scheme string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+r.name.Host()+"/v2/", nil)
	if err != nil {
		return false
	}
	response, err := r.guard.RoundTrip(request)
	return err == nil && response.Body.Close() == nil
}

// Tags lists every page of tags.
func (r *Repository) Tags(ctx context.Context) (tags []string, err error) {
	err = r.connect(ctx).Tags(ctx, "", func(page []string) error {
		sdk.Heartbeat(ctx)
		tags = append(tags, page...)
		return nil
	})
	return tags, r.failure("list the tags", err)
}

// Manifest is a manifest and the descriptor of its bytes.
type Manifest struct {
	Self   ocispec.Descriptor   `json:"-"`
	Layers []ocispec.Descriptor `json:"layers"`
}

// Manifest fetches by tag or digest. It alone returns [sdk.ErrNotFound].
func (r *Repository) Manifest(ctx context.Context, reference string) (Manifest, error) {
	sdk.Heartbeat(ctx)
	action := "read the manifest " + reference
	self, body, err := r.connect(ctx).FetchReference(ctx, reference)
	if isAbsent(err) {
		return Manifest{}, fmt.Errorf("%s has no %s: %w", r, reference, sdk.ErrNotFound)
	}
	if err != nil {
		return Manifest{}, r.failure(action, err)
	}
	defer body.Close()
	manifest := Manifest{Self: self}
	raw, err := readSmall(body, self)
	if err == nil {
		err = json.Unmarshal(raw, &manifest)
	}
	// A digest becomes part of a URL and of a path.
	if i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return layer.Digest.Validate() != nil }); i >= 0 {
		err = fmt.Errorf("a layer has the malformed digest %q", manifest.Layers[i].Digest)
	}
	return manifest, r.failure(action, err)
}

// Referrers lists the manifests that name this one as their subject.
func (r *Repository) Referrers(ctx context.Context, subject ocispec.Descriptor) (referrers []ocispec.Descriptor, err error) {
	err = r.connect(ctx).Referrers(ctx, subject, "", func(page []ocispec.Descriptor) error {
		sdk.Heartbeat(ctx)
		referrers = append(referrers, page...)
		return nil
	})
	return referrers, r.failure("list the referrers of "+subject.Digest.String(), err)
}

// SmallBlob reads a blob into memory.
func (r *Repository) SmallBlob(ctx context.Context, blob ocispec.Descriptor) (raw []byte, err error) {
	err = r.fetch(ctx, blob, func(body io.Reader) error {
		raw, err = readSmall(body, blob)
		return err
	})
	return raw, err
}

// CopyBlob streams a blob. After an error, what was written must not be used.
func (r *Repository) CopyBlob(ctx context.Context, blob ocispec.Descriptor, w io.Writer) error {
	return r.fetch(ctx, blob, func(body io.Reader) error {
		checked := content.NewVerifyReader(body, blob)
		if _, err := io.Copy(w, checked); err != nil {
			return err
		}
		return checked.Verify()
	})
}

func (r *Repository) fetch(ctx context.Context, blob ocispec.Descriptor, read func(io.Reader) error) error {
	body, err := r.connect(ctx).Blobs().Fetch(ctx, blob)
	if err == nil {
		defer body.Close()
		err = read(spool.Beating(ctx, body))
	}
	return r.failure("read the blob "+blob.Digest.String(), err)
}

func readSmall(body io.Reader, described ocispec.Descriptor) ([]byte, error) {
	if described.Size > maxSmallBytes {
		return nil, fmt.Errorf("it is past the limit of %d MiB", maxSmallBytes>>20)
	}
	return content.ReadAll(body, described)
}

// IsDigest tells a well-formed digest from a tag or anything else.
func IsDigest(reference string) bool { return digest.Digest(reference).Validate() == nil }

// IsTag says whether a registry could have a tag of this name.
func IsTag(name string) bool {
	return registry.Reference{Reference: name}.ValidateReferenceAsTag() == nil
}
