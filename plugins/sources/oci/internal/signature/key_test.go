package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func TestLargerCurvesMayHaveSignedWithSHA256(t *testing.T) {
	subject := digest.FromString("a manifest")
	payload := fmt.Appendf(nil, `{"critical": {"image": {"docker-manifest-digest": %q}}}`, subject)
	for curve, own := range map[elliptic.Curve]crypto.Hash{elliptic.P384(): crypto.SHA384, elliptic.P521(): crypto.SHA512} {
		pair, err := ecdsa.GenerateKey(curve, rand.Reader)
		expect.OK(t, err)
		public, err := cryptoutils.MarshalPublicKeyToPEM(pair.Public())
		expect.OK(t, err)
		policy, err := NewPolicy(sdk.Signer{PublicKey: public}, t.TempDir())
		expect.OK(t, err)
		check := func(hash crypto.Hash, signed []byte) error {
			sum := hash.New()
			sum.Write(signed)
			signature, err := ecdsa.SignASN1(rand.Reader, pair, sum.Sum(nil))
			expect.OK(t, err)
			_, err = policy.checkClassic(payload, map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(signature)}, subject)
			return err
		}
		expect.OK(t, check(own, payload))
		expect.OK(t, check(crypto.SHA256, payload))
		expect.Error(t, check(crypto.SHA256, nil), "not this key's signature")
	}
}
