package signature

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/terrace-iac/terrace/sdk"
)

// Who signs Infralib's official releases.
const (
	officialIssuer   = "https://token.actions.githubusercontent.com"
	officialIdentity = `https://github\.com/entigolabs/entigo-infralib/\.github/workflows/[^/@]+@refs/.+`
)

// identity is the holder of a short-lived certificate, whose signature a transparency log saw in time.
type identity struct {
	issuer, pattern string
	matcher         verify.CertificateIdentity
	// trusted is nil until the public root is fetched.
	trusted *root.TrustedRoot
	public  publicRoot
}

func newIdentity(wanted sdk.Signer, cacheDir string) (*identity, error) {
	switch {
	case wanted.Issuer == "" && wanted.Identity == "":
		wanted.Issuer, wanted.Identity = officialIssuer, officialIdentity
	case wanted.Issuer == "":
		return nil, problem("identity", "identity is set without issuer", "add the issuer, such as "+officialIssuer)
	case wanted.Identity == "":
		return nil, problem("issuer", "issuer is set without identity", "add a regular expression for the signer's address or workflow")
	}
	i := &identity{issuer: wanted.Issuer, pattern: wanted.Identity, public: newPublicRoot(cacheDir)}
	// Alone first, or a stray bracket could undo the anchors.
	_, err := regexp.Compile(i.pattern)
	if err == nil {
		i.matcher, err = verify.NewShortCertificateIdentity(i.issuer, "", "", `^(?:`+i.pattern+`)$`)
	}
	if err != nil {
		return nil, problem("identity", err.Error(), "write a regular expression that matches the whole identity")
	}
	if len(wanted.TrustRoot) > 0 {
		if i.trusted, err = root.NewTrustedRootFromJSON(wanted.TrustRoot); err != nil {
			return nil, fmt.Errorf("the offline trust bundle is no Sigstore trusted root (%w); give a trusted_root.json", err)
		}
	}
	return i, nil
}

func (i *identity) String() string { return i.pattern + " from " + i.issuer }

func (i *identity) prepare(ctx context.Context) (err error) {
	if i.trusted == nil {
		i.trusted, err = i.public.fetch(ctx)
	}
	return err
}

func (i *identity) check(signed *protobundle.Bundle, artifact signedContent) (string, *verify.VerificationResult, error) {
	if signed.GetVerificationMaterial().GetPublicKey() != nil {
		return "", nil, errors.New("it was made with a key, and the source names no public_key")
	}
	entity, err := bundle.NewBundle(signed)
	if err != nil {
		return "", nil, err
	}
	verifier, err := verify.NewVerifier(i.trusted, verify.WithTransparencyLog(1), verify.WithObserverTimestamps(1))
	if err != nil {
		return "", nil, err
	}
	result, err := verifier.Verify(entity, verify.NewPolicy(artifact(), verify.WithCertificateIdentity(i.matcher)))
	if err != nil {
		return "", nil, i.refusal(entity, err)
	}
	return holder(*result.Signature.Certificate), result, nil
}

// refusal names the signer, if the certificate is sound but somebody else's.
func (i *identity) refusal(entity *bundle.Bundle, cause error) error {
	if _, other := errors.AsType[*verify.ErrNoMatchingCertificateIdentity](cause); !other {
		return cause
	}
	material, err := entity.VerificationContent()
	if err != nil {
		return cause
	}
	summary, err := certificate.SummarizeCertificate(material.Certificate())
	if err != nil {
		return cause
	}
	return fmt.Errorf("it was made by %s", holder(summary))
}

func holder(summary certificate.Summary) string {
	return summary.SubjectAlternativeName + " from " + summary.Issuer
}
