package signature

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/verify"
)

// The annotations of a classic signature's layer. The chain is left unread: the trust root has it.
const (
	signatureAnnotation   = "dev.cosignproject.cosign/signature"
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	logAnnotation         = "dev.sigstore.cosign/bundle"
)

// checkClassic does not compare the payload's repository, so that a mirror can copy a signature.
func (p *Policy) checkClassic(payload []byte, annotations map[string]string, subject digest.Digest) (string, error) {
	var claim struct {
		Critical struct {
			Image struct {
				Digest digest.Digest `json:"docker-manifest-digest"`
			} `json:"image"`
		} `json:"critical"`
	}
	if err := json.Unmarshal(payload, &claim); err != nil {
		return "", fmt.Errorf("its payload is malformed: %w", err)
	}
	if claimed := claim.Critical.Image.Digest; claimed != subject {
		return "", fmt.Errorf("it is for another digest, %q", claimed)
	}
	signed, err := classicBundle(payload, annotations)
	if err != nil {
		return "", fmt.Errorf("its annotations are malformed: %w", err)
	}
	who, _, err := p.signer.check(signed, func() verify.ArtifactPolicyOption { return verify.WithArtifact(bytes.NewReader(payload)) })
	return who, err
}

// classicBundle uses version 0.1, the last to take a log's promise without its proof.
func classicBundle(payload []byte, annotations map[string]string) (*protobundle.Bundle, error) {
	signature, err := base64.StdEncoding.DecodeString(annotations[signatureAnnotation])
	if err != nil {
		return nil, err
	}
	material, err := classicMaterial(annotations)
	sum := sha256.Sum256(payload)
	return &protobundle.Bundle{
		MediaType:            bundleType + "+json;version=0.1",
		VerificationMaterial: material,
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]},
			Signature:     signature,
		}},
	}, err
}

func classicMaterial(annotations map[string]string) (*protobundle.VerificationMaterial, error) {
	if annotations[certificateAnnotation] == "" {
		return byKey(), nil
	}
	certificate, _ := pem.Decode([]byte(annotations[certificateAnnotation]))
	if certificate == nil {
		return nil, errors.New("the certificate is not in PEM form")
	}
	material := &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_X509CertificateChain{
		X509CertificateChain: &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: certificate.Bytes}}},
	}}
	if annotations[logAnnotation] == "" {
		return material, nil
	}
	entry, err := classicLogEntry(annotations[logAnnotation])
	material.TlogEntries = []*protorekor.TransparencyLogEntry{entry}
	return material, err
}

func classicLogEntry(annotation string) (*protorekor.TransparencyLogEntry, error) {
	var promise struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	if err := json.Unmarshal([]byte(annotation), &promise); err != nil {
		return nil, err
	}
	var body struct{ Kind, APIVersion string }
	logID, err := hex.DecodeString(promise.Payload.LogID)
	if err := errors.Join(err, json.Unmarshal(promise.Payload.Body, &body)); err != nil {
		return nil, err
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex:          promise.Payload.LogIndex,
		LogId:             &protocommon.LogId{KeyId: logID},
		KindVersion:       &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion},
		IntegratedTime:    promise.Payload.IntegratedTime,
		InclusionPromise:  &protorekor.InclusionPromise{SignedEntryTimestamp: promise.SignedEntryTimestamp},
		CanonicalizedBody: promise.Payload.Body,
	}, nil
}
