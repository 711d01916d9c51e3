package oracletest

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

var (
	s3          = service{name: Namespace + ".compat.objectstorage"}
	v4Signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/\S+, SignedHeaders=(\S+), Signature=\w+$`)
)

// s3Routes serve the same buckets as the native API, in path style only.
func (c *Cloud) s3Routes() {
	c.onBucket(s3, "GET /{bucket}", "inspect objects", func(x *exchange, b *bucket) (err error) {
		type entry struct{ Key string }
		var listing struct {
			XMLName  xml.Name `xml:"ListBucketResult"`
			Contents []entry
		}
		for _, key := range b.keys(x.query("prefix")) {
			if _, exists := b.current(key); exists {
				listing.Contents = append(listing.Contents, entry{key})
			}
		}
		x.answer, err = xml.Marshal(listing)
		return err
	})
	c.onBucket(s3, "GET /{bucket}/{key...}", "read objects", func(x *exchange, b *bucket) error {
		return getObject(x, b, refusal{http.StatusNotFound, "NoSuchKey", errNoObject.Message})
	})
	c.onBucket(s3, "PUT /{bucket}/{key...}", "manage objects", c.putObject)
}

// verifyV4 also refuses what the service lacks of S3.
func (c *Cloud) verifyV4(x *exchange) (principal, error) {
	payload := x.Header.Get("X-Amz-Content-Sha256")
	unsupported := x.ContentLength < 0 || strings.HasPrefix(payload, "STREAMING-") || strings.Contains(x.Header.Get("Content-Encoding"), "aws-chunked")
	for name := range x.Header {
		unsupported = unsupported || strings.HasPrefix(name, "X-Amz-Checksum-Crc") || name == "X-Amz-Trailer"
	}
	if unsupported {
		return principal{}, refusal{http.StatusNotImplemented, "NotImplemented", "AWS chunked encoding and CRC checksums are not supported."}
	}
	wrong := refusal{http.StatusForbidden, "SignatureDoesNotMatch", "The secret key required to complete authentication could not be found."}
	said := v4Signature.FindStringSubmatch(x.Header.Get("Authorization"))
	if said == nil || !c.byID(said[1]).live() || payload != "UNSIGNED-PAYLOAD" && payload != fmt.Sprintf("%x", sha256.Sum256(x.body)) {
		return principal{}, wrong
	}
	key := c.byID(said[1])
	// A new key flickers while it spreads.
	key.timesUsed++
	if key.timesUsed == 3 {
		return principal{}, wrong
	}
	again := x.Clone(x.Context())
	again.Header = http.Header{}
	for name := range strings.SplitSeq(said[2], ";") {
		if name != "host" && name != "content-length" {
			again.Header[http.CanonicalHeaderKey(name)] = x.Header.Values(name)
		}
	}
	signed, _ := time.Parse("20060102T150405Z", x.Header.Get("X-Amz-Date"))
	err := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }).
		SignHTTP(x.Context(), aws.Credentials{AccessKeyID: key.ID, SecretAccessKey: key.secretKey}, again, payload, "s3", Region, signed)
	if err != nil || again.Header.Get("Authorization") != said[0] {
		return principal{}, wrong
	}
	return principal{id: key.User}, nil
}
