package signature

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/terrace-iac/terrace/plugins/sources/oci/internal/registry"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	bundleType          = "application/vnd.dev.sigstore.bundle"
	classicType         = "application/vnd.dev.cosign.simplesigning.v1+json"
	classicArtifactType = "application/vnd.dev.cosign.artifact.sig.v1+json"
	// signPredicate tells `cosign sign` from an attestation, which only says something about an artifact.
	signPredicate = "https://sigstore.dev/cosign/sign/v1"
)

// Verify returns who signed a manifest, once any one of its signatures holds.
// It never returns [sdk.ErrNotFound], which would read as "no such release".
func (p *Policy) Verify(ctx context.Context, repo *registry.Repository, subject ocispec.Descriptor) (string, error) {
	layers, reasons := find(ctx, repo, subject)
	if len(layers) == 0 && len(reasons) == 0 {
		return "", fmt.Errorf("%s@%s has no signature, and must have one by %s; sign that digest with cosign, or copy its signatures along with it", repo, subject.Digest, p.signer)
	}
	if len(layers) > 0 {
		if err := p.signer.prepare(ctx); err != nil {
			return "", fmt.Errorf("the signature of %s@%s cannot be checked: %w", repo, subject.Digest, err)
		}
	}
	for i, layer := range layers {
		who, err := p.checkLayer(ctx, repo, layer, subject.Digest)
		if err == nil {
			return who, nil
		}
		reasons = append(reasons, fmt.Errorf("signature %d: %w", i+1, err))
	}
	if i := slices.IndexFunc(reasons, wasNotFetched); i >= 0 {
		return "", fmt.Errorf("the signature of %s@%s could not be fetched, so it is not checked yet: %w", repo, subject.Digest, reasons[i])
	}
	for i, reason := range reasons {
		reasons[i] = fmt.Errorf("  %w", reason)
	}
	return "", fmt.Errorf("%s@%s has no valid signature by %s; check who published it, and the source's signature:\n%w", repo, subject.Digest, p.signer, errors.Join(reasons...))
}

// wasNotFetched tells trouble with the registry, which says nothing about a signature.
func wasNotFetched(err error) bool {
	_, unreachable := errors.AsType[*net.OpError](err)
	return unreachable || errors.Is(err, sdk.ErrTryAgain)
}

// find lists the layers that hold signatures: under cosign's classic tag, and
// in referrers. Trouble with one place does not hide the others.
func find(ctx context.Context, repo *registry.Repository, subject ocispec.Descriptor) (layers []ocispec.Descriptor, troubles []error) {
	references := []string{strings.Replace(subject.Digest.String(), ":", "-", 1) + ".sig"}
	referrers, err := repo.Referrers(ctx, subject)
	if err != nil {
		troubles = append(troubles, err)
	}
	for _, referrer := range referrers {
		if maySign(referrer.ArtifactType) && registry.IsDigest(referrer.Digest.String()) {
			references = append(references, referrer.Digest.String())
		}
	}
	for _, reference := range references {
		manifest, err := repo.Manifest(ctx, reference)
		if err == nil {
			layers = append(layers, manifest.Layers...)
		} else if !errors.Is(err, sdk.ErrNotFound) {
			troubles = append(troubles, err)
		}
	}
	return slices.DeleteFunc(layers, func(layer ocispec.Descriptor) bool {
		return layer.MediaType != classicType && !strings.HasPrefix(layer.MediaType, bundleType)
	}), troubles
}

// maySign allows for registries that list a referrer under the type of its config, or under none.
func maySign(artifactType string) bool {
	return strings.HasPrefix(artifactType, bundleType) || slices.Contains([]string{classicArtifactType, ocispec.MediaTypeEmptyJSON, ""}, artifactType)
}

func (p *Policy) checkLayer(ctx context.Context, repo *registry.Repository, layer ocispec.Descriptor, subject digest.Digest) (string, error) {
	blob, err := repo.SmallBlob(ctx, layer)
	if err != nil {
		return "", err
	}
	if layer.MediaType == classicType {
		return p.checkClassic(blob, layer.Annotations, subject)
	}
	return p.checkBundle(blob, subject)
}

func (p *Policy) checkBundle(blob []byte, subject digest.Digest) (string, error) {
	var signed protobundle.Bundle
	if err := protojson.Unmarshal(blob, &signed); err != nil {
		return "", fmt.Errorf("it is no Sigstore bundle: %w", err)
	}
	sum, err := hex.DecodeString(subject.Encoded())
	if err != nil {
		return "", err
	}
	who, result, err := p.signer.check(&signed, func() verify.ArtifactPolicyOption {
		return verify.WithArtifactDigest(subject.Algorithm().String(), sum)
	})
	if err != nil {
		return "", err
	}
	if result.Statement != nil && result.Statement.GetPredicateType() != signPredicate {
		return "", fmt.Errorf("it is an attestation of the type %q, not a signature", result.Statement.GetPredicateType())
	}
	return who, nil
}
