package oci

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/registrytest"
	"github.com/terrace-iac/terrace/internal/testing/registrytest/keyless"
	"github.com/terrace-iac/terrace/sdk"
)

var formats = []registrytest.Format{registrytest.Classic, registrytest.Bundle}

func signedBy(registry *registrytest.Registry, signer sdk.Signer) sdk.SourceConfig {
	config := plain(registry)
	config.Signer = &signer
	return config
}

// wantRefused wants every way to an artifact closed, and its layer never asked for.
func wantRefused(t *testing.T, registry *registrytest.Registry, signer sdk.Signer, artifact registrytest.Artifact, phrases ...string) {
	t.Helper()
	repository := open(t, signedBy(registry, signer))
	registry.Requests()
	_, resolved := repository.Resolve(t.Context(), sdk.Ref{Digest: artifact.Digest})
	_, read := repository.ReadFile(t.Context(), artifact.Digest, "version")
	_, located := repository.Locate(t.Context(), artifact.Digest, ".")
	for _, err := range []error{resolved, read, located} {
		wantFailure(t, err, nil, append(phrases, artifact.Digest)...)
	}
	if slices.Contains(registry.Requests(), "GET /v2/lib/blobs/"+artifact.Layer) {
		t.Error("the layer was fetched")
	}
}

func wantAccepted(t *testing.T, registry *registrytest.Registry, signer sdk.Signer, tag, who string) {
	t.Helper()
	repository := open(t, signedBy(registry, signer))
	if revision, err := repository.Resolve(t.Context(), sdk.Ref{Tag: tag}); err != nil || !strings.HasPrefix(revision.Signer, who) {
		t.Errorf("Resolve = %+v, %v; want the signer %s", revision, err, who)
	}
	wantVersionAt(t, repository, sdk.Ref{Tag: tag}, tag)
}

func TestSignaturesOfRealCosign(t *testing.T) {
	t.Parallel()
	keys := registrytest.New(t)
	right, wrong := keys.NewKey(), keys.NewKey()
	signer := sdk.Signer{PublicKey: right.Public}
	for _, c := range []struct {
		format      registrytest.Format
		noReferrers bool
	}{{registrytest.Classic, false}, {registrytest.Bundle, false}, {registrytest.Bundle, true}} {
		registry := registrytest.NewWith(t, registrytest.Options{NoReferrers: c.noReferrers})
		signed, other := push(registry, "signed"), push(registry, "other")
		wantRefused(t, registry, signer, signed, "has no signature")
		registry.CosignSign(wrong, c.format, "lib", signed.Digest)
		wantRefused(t, registry, signer, signed, "no valid signature by key sha256:", "not this key's")
		registry.CosignSign(right, c.format, "lib", signed.Digest)
		wantAccepted(t, registry, signer, "signed", "key sha256:")
		wantAccepted(t, registry, sdk.Signer{PublicKey: wrong.Public}, "signed", "key sha256:")
		wantRefused(t, registry, sdk.Signer{TrustRoot: keyless.New(t).TrustRoot()}, signed, "made with a key")

		// The registry offers the one artifact's signatures as the other's.
		registry.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			if !strings.HasSuffix(request.URL.Path, "/manifests/"+other.Digest) {
				request.URL.Path = strings.Replace(request.URL.Path, other.Digest[7:], signed.Digest[7:], 1)
			}
			next.ServeHTTP(w, request)
		})
		wantRefused(t, registry, signer, other, "no valid signature", "signature 2: ")
	}
}

func TestKeylessIdentities(t *testing.T) {
	t.Parallel()
	sigstore, registry := keyless.New(t), registrytest.New(t)
	official := sdk.Signer{TrustRoot: sigstore.TrustRoot()}
	own := sdk.Signer{TrustRoot: official.TrustRoot, Issuer: "https://login.example.org", Identity: `ci@example\.org|ops@example\.org`}
	workflow, github := keyless.Official.Identity, keyless.Official.Issuer
	for _, format := range formats {
		for i, c := range []struct {
			wanted           sdk.Signer
			identity, issuer string
			accepted         bool
		}{
			{official, workflow, github, true},
			{official, strings.Replace(workflow, "entigo-infralib/", "entigo-infralib-fork/", 1), github, false},
			{official, "https://elsewhere.example/" + workflow, github, false},
			{official, workflow, own.Issuer, false},
			{own, "ops@example.org", own.Issuer, true},
			{own, "ci@example.org.example", own.Issuer, false},
			{own, "devops@example.org", own.Issuer, false},
			{own, workflow, github, false},
		} {
			tag := fmt.Sprint(format, i)
			artifact := push(registry, tag)
			sigstore.Sign(registry, format, "lib", artifact.Digest, artifact.Digest, keyless.Signer{Identity: c.identity, Issuer: c.issuer})
			if who := c.identity + " from " + c.issuer; c.accepted {
				wantAccepted(t, registry, c.wanted, tag, who)
			} else {
				wantRefused(t, registry, c.wanted, artifact, "it was made by "+who)
			}
		}
		misplaced, foreign := push(registry, "misplaced-"+string(format)), push(registry, "foreign-"+string(format))
		sigstore.Sign(registry, format, "lib", misplaced.Digest, foreign.Digest, keyless.Official)
		wantRefused(t, registry, official, misplaced, "no valid signature", "digest")
		keyless.New(t).Sign(registry, format, "lib", foreign.Digest, foreign.Digest, keyless.Official)
		wantRefused(t, registry, official, foreign, "no valid signature")
	}
}

func TestEverySignatureIsTriedAndOnlyAWholeOneCounts(t *testing.T) {
	sigstore, registry := keyless.New(t), registrytest.New(t)
	signer, artifact := sdk.Signer{TrustRoot: sigstore.TrustRoot()}, push(registry, "latest")
	good := sigstore.Classic(artifact.Digest, keyless.Official)
	without := func(annotation string) registrytest.Layer {
		changed := good
		changed.Annotations = maps.Clone(good.Annotations)
		delete(changed.Annotations, annotation)
		return changed
	}
	edited, garbage := good, good
	edited.Content, garbage.Content = append([]byte(" "), good.Content...), []byte("?")
	bad := []registrytest.Layer{without("dev.sigstore.cosign/bundle"), without("dev.sigstore.cosign/certificate"), without("dev.cosignproject.cosign/signature"), edited, garbage}
	keyless.StoreClassic(registry, "lib", artifact.Digest, bad...)
	keyless.StoreBundle(registry, "lib", artifact.Digest, sigstore.Bundle(artifact.Digest, "https://spdx.dev/Document", keyless.Official))
	registry.Attach("lib", artifact.Digest, "application/vnd.syft.sbom", registrytest.Layer{MediaType: "application/spdx+json", Content: []byte("{ }")})
	wantRefused(t, registry, signer, artifact, "signature 6: it is an attestation")

	keyless.StoreClassic(registry, "lib", artifact.Digest, append(bad, good)...)
	registry.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.Contains(request.URL.Path, "/referrers/") {
			w.WriteHeader(http.StatusMethodNotAllowed)
		} else {
			next.ServeHTTP(w, request)
		}
	})
	wantAccepted(t, registry, signer, "latest", keyless.Official.Identity)
}

func TestOtherContentUnderASignedDigestIsRefused(t *testing.T) {
	sigstore, registry := keyless.New(t), registrytest.New(t)
	signed, other := push(registry, "latest"), push(registry, "forged")
	sigstore.Sign(registry, registrytest.Classic, "lib", signed.Digest, signed.Digest, keyless.Official)
	registry.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		request.URL.Path = strings.Replace(request.URL.Path, "/latest", "/forged", 1)
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, request)
		maps.Copy(w.Header(), answer.Header())
		if w.Header().Get("Docker-Content-Digest") == other.Digest {
			w.Header().Set("Docker-Content-Digest", signed.Digest)
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	wantFailure(t, readLatest(t, signedBy(registry, sdk.Signer{TrustRoot: sigstore.TrustRoot()})), nil, "does not match its digest")
}

func TestARateLimitIsWaitedOutAndNeverReadsAsABadSignature(t *testing.T) {
	t.Parallel()
	sigstore, registry := keyless.New(t), registrytest.New(t)
	signer, artifact := sdk.Signer{TrustRoot: sigstore.TrustRoot()}, push(registry, "v1")
	sigstore.Sign(registry, registrytest.Classic, "lib", artifact.Digest, artifact.Digest, keyless.Official)
	limit := func(refuses func(path string) bool) {
		registry.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			if refuses(request.URL.Path) {
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			next.ServeHTTP(w, request)
		})
	}
	// No two pulls follow each other, so a repeat of the whole call would never reach the signature.
	var pulls atomic.Int32
	limit(func(path string) bool { return strings.Contains(path, "/manifests/") && pulls.Add(1)%2 == 0 })
	wantAccepted(t, registry, signer, "v1", keyless.Official.Identity)

	limit(func(path string) bool { return strings.HasSuffix(path, ".sig") })
	_, err := open(t, signedBy(registry, signer)).Resolve(t.Context(), sdk.Ref{Tag: "v1"})
	wantFailure(t, err, sdk.ErrTryAgain, "could not be fetched", "429")
}
