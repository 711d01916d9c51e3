package signature

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"fmt"
	"time"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/terrace-iac/terrace/sdk"
)

// key needs no transparency log: the user's key is the whole of the trust.
type key struct {
	name string
	// verifiers has one for each hash that cosign has used with such a key.
	verifiers []*verify.Verifier
}

func newKey(wanted sdk.Signer) (*key, error) {
	const fix = "give the content of cosign.pub, not its path"
	if wanted.Issuer != "" || wanted.Identity != "" {
		return nil, problem("public_key", "a signer is either a public key or an issuer with an identity", "keep one of the two")
	}
	public, err := cryptoutils.UnmarshalPEMToPublicKey(wanted.PublicKey)
	if err != nil {
		return nil, problem("public_key", "this is no public key in PEM form", fix)
	}
	encoded, err := cryptoutils.MarshalPublicKeyToDER(public)
	if err != nil {
		return nil, problem("public_key", err.Error(), fix)
	}
	loaded, err := signature.LoadDefaultVerifier(public)
	if err != nil {
		return nil, problem("public_key", err.Error(), fix)
	}
	algorithms := []signature.Verifier{loaded}
	if curve, isECDSA := public.(*ecdsa.PublicKey); isECDSA && curve.Curve != elliptic.P256() {
		// Up to 2.5, cosign hashed with SHA-256 whatever the curve.
		older, err := signature.LoadECDSAVerifier(curve, crypto.SHA256)
		if err != nil {
			return nil, problem("public_key", err.Error(), fix)
		}
		algorithms = append(algorithms, older)
	}
	made := &key{name: fmt.Sprintf("key sha256:%x", sha256.Sum256(encoded))}
	for _, algorithm := range algorithms {
		trusted := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(algorithm, time.Time{}, time.Time{}), nil
		})
		verifier, err := verify.NewVerifier(trusted, verify.WithNoObserverTimestamps())
		if err != nil {
			return nil, err
		}
		made.verifiers = append(made.verifiers, verifier)
	}
	return made, nil
}

func (k *key) String() string { return k.name }

func (*key) prepare(context.Context) error { return nil }

func (k *key) check(signed *protobundle.Bundle, artifact signedContent) (string, *verify.VerificationResult, error) {
	entity, err := bundle.NewBundle(&protobundle.Bundle{MediaType: signed.GetMediaType(), Content: signed.GetContent(), VerificationMaterial: byKey()})
	if err != nil {
		return "", nil, err
	}
	var refusal error
	for _, verifier := range k.verifiers {
		result, err := verifier.Verify(entity, verify.NewPolicy(artifact(), verify.WithKey()))
		if err == nil {
			return k.name, result, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return "", nil, fmt.Errorf("it is not this key's signature of this digest (%w)", refusal)
}

// byKey is the material of a signature that brings no certificate.
func byKey() *protobundle.VerificationMaterial {
	return &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{}}}
}
