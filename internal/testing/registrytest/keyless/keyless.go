// Package keyless signs as cosign does without a key, with sigstore-go's
// offline certificate authority and transparency log in place of the public ones.
package keyless

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/terrace-iac/terrace/internal/testing/registrytest"
)

// Signer is who a certificate is made out to.
type Signer struct{ Identity, Issuer string }

// Official is the workflow that signs Infralib's releases.
var Official = Signer{"https://github.com/entigolabs/entigo-infralib/.github/workflows/agent_release.yaml@refs/heads/main", "https://token.actions.githubusercontent.com"}

// SignPredicate is the type of statement that `cosign sign` puts in a bundle.
const SignPredicate = "https://sigstore.dev/cosign/sign/v1"

const bundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"

// Sigstore is a certificate authority, a log and a timestamp authority.
type Sigstore struct {
	t       testing.TB
	virtual *ca.VirtualSigstore
}

// New makes all their keys.
func New(t testing.TB) *Sigstore {
	virtual, err := ca.NewVirtualSigstore()
	s := &Sigstore{t, virtual}
	s.check(err)
	return s
}

// TrustRoot returns the content of a trusted_root.json.
func (s *Sigstore) TrustRoot() []byte {
	logs := s.virtual.RekorLogs()
	for id, log := range logs {
		var err error
		log.ID, err = hex.DecodeString(id)
		s.check(err)
	}
	trusted, err := root.NewTrustedRoot(root.TrustedRootMediaType01, s.virtual.FulcioCertificateAuthorities(), nil, s.virtual.TimestampingAuthorities(), logs)
	s.check(err)
	encoded, err := trusted.MarshalJSON()
	s.check(err)
	return encoded
}

// Sign stores a signature of the digest signed beside the manifest subject. An honest signer gives one digest for both.
func (s *Sigstore) Sign(registry *registrytest.Registry, format registrytest.Format, repository, subject, signed string, by Signer) {
	if format == registrytest.Classic {
		StoreClassic(registry, repository, subject, s.Classic(signed, by))
	} else {
		StoreBundle(registry, repository, subject, s.Bundle(signed, SignPredicate, by))
	}
}

// StoreClassic puts signatures under cosign's tag for the subject.
func StoreClassic(registry *registrytest.Registry, repository, subject string, signatures ...registrytest.Layer) {
	registry.PushLayers(repository, strings.Replace(subject, ":", "-", 1)+".sig", "application/vnd.oci.image.config.v1+json", signatures...)
}

// StoreBundle attaches a bundle to the subject.
func StoreBundle(registry *registrytest.Registry, repository, subject string, bundle registrytest.Layer) {
	registry.Attach(repository, subject, bundleType, bundle)
}

// Classic makes a signature that was made for another repository, as a copied one is.
func (s *Sigstore) Classic(digest string, by Signer) registrytest.Layer {
	payload := fmt.Appendf(nil, `{"critical":{"identity":{"docker-reference":"origin.example/index"},"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"},"optional":null}`, digest)
	entity, err := s.virtual.Sign(by.Identity, by.Issuer, payload)
	s.check(err)
	certificate, signed, entry := s.parts(entity)
	logged := tlog.RekorPayload{Body: entry.Body(), IntegratedTime: entry.IntegratedTime().Unix(), LogIndex: entry.LogIndex(), LogID: hex.EncodeToString([]byte(entry.LogKeyID()))}
	stamp, err := s.virtual.RekorSignPayload(logged)
	s.check(err)
	promise, err := json.Marshal(map[string]any{"SignedEntryTimestamp": stamp, "Payload": logged})
	s.check(err)
	return registrytest.Layer{MediaType: "application/vnd.dev.cosign.simplesigning.v1+json", Content: payload, Annotations: map[string]string{
		"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(signed),
		"dev.sigstore.cosign/certificate":    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})),
		"dev.sigstore.cosign/bundle":         string(promise),
	}}
}

// Bundle makes a statement about a digest, with the log's proof and a signed timestamp.
func (s *Sigstore) Bundle(digest, predicateType string, by Signer) registrytest.Layer {
	statement := fmt.Appendf(nil, `{"_type":"https://in-toto.io/Statement/v1","subject":[{"digest":{"sha256":%q}}],"predicateType":%q,"predicate":{}}`, strings.TrimPrefix(digest, "sha256:"), predicateType)
	entity, err := s.virtual.AttestHashedRekordV2(by.Identity, by.Issuer, statement)
	s.check(err)
	certificate, signed, entry := s.parts(entity)
	stamp, err := s.virtual.TimestampResponse(signed)
	s.check(err)
	encoded, err := protojson.Marshal(&protobundle.Bundle{
		MediaType: bundleType,
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content:                   &protobundle.VerificationMaterial_Certificate{Certificate: &protocommon.X509Certificate{RawBytes: certificate.Raw}},
			TlogEntries:               []*protorekor.TransparencyLogEntry{entry.TransparencyLogEntry()},
			TimestampVerificationData: &protobundle.TimestampVerificationData{Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: stamp}}},
		},
		Content: &protobundle.Bundle_DsseEnvelope{DsseEnvelope: &protodsse.Envelope{
			Payload: statement, PayloadType: "application/vnd.in-toto+json", Signatures: []*protodsse.Signature{{Sig: signed}},
		}},
	})
	s.check(err)
	return registrytest.Layer{MediaType: bundleType, Content: encoded}
}

func (s *Sigstore) parts(entity *ca.TestEntity) (*x509.Certificate, []byte, *tlog.Entry) {
	material, err := entity.VerificationContent()
	s.check(err)
	signed, err := entity.SignatureContent()
	s.check(err)
	entries, err := entity.TlogEntries()
	s.check(err)
	return material.Certificate(), signed.Signature(), entries[0]
}

func (s *Sigstore) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
