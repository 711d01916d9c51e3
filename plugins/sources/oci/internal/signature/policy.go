// Package signature checks the signatures that cosign stores beside an artifact.
package signature

import (
	"context"
	"fmt"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/terrace-iac/terrace/sdk"
)

// signer is whose signature counts: a key or an identity.
type signer interface {
	fmt.Stringer
	// prepare fetches what check needs.
	prepare(ctx context.Context) error
	check(signed *protobundle.Bundle, artifact signedContent) (who string, result *verify.VerificationResult, err error)
}

// Policy accepts the artifacts of one signer. It is not safe for concurrent use.
type Policy struct{ signer signer }

// NewPolicy returns [sdk.Problems] for mistakes. cacheDir keeps Sigstore's public trust root.
func NewPolicy(wanted sdk.Signer, cacheDir string) (*Policy, error) {
	var policy Policy
	var err error
	if len(wanted.PublicKey) > 0 {
		policy.signer, err = newKey(wanted)
	} else {
		policy.signer, err = newIdentity(wanted, cacheDir)
	}
	return &policy, err
}

func problem(key, message, fix string) error {
	return sdk.Problems{{Path: []string{"signature", key}, Message: message, Fix: fix}}
}

// signedContent says what was signed. It is asked anew for each check, since a check uses its reader up.
type signedContent func() verify.ArtifactPolicyOption
