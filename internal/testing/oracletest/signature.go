package oracletest

import (
	"crypto"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// principal is a user, or a member of dynamic groups.
type principal struct {
	id string
	// resourceType is what matching rules call it, and empty for a user.
	resourceType string
}

var adminKey, resourceKey = sync.OnceValue(newKey), sync.OnceValue(newKey)

func newKey() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
}

func privatePEM(key *rsa.PrivateKey) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func fingerprint(key *rsa.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // It knows RSA.
	return strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(der)), " ", ":")
}

func parsePublicKey(der []byte) (*rsa.PublicKey, error) {
	parsed, _ := x509.ParsePKIXPublicKey(der)
	if key, ok := parsed.(*rsa.PublicKey); ok {
		return key, nil
	}
	return nil, invalid("the key is no public RSA key")
}

var signatureField = regexp.MustCompile(`(\w+)="([^"]*)"`)

func unauthenticated(why string) error {
	return refusal{http.StatusUnauthorized, "NotAuthenticated", why}
}

// verify checks a signature of the native APIs. Only an object's body may go unsigned.
func (c *Cloud) verify(x *exchange, isObject bool) (principal, error) {
	fields := map[string]string{}
	for _, match := range signatureField.FindAllStringSubmatch(x.Header.Get("Authorization"), -1) {
		fields[match[1]] = match[2]
	}
	signer, key := c.keyOf(fields["keyId"])
	if key == nil || fields["algorithm"] != "rsa-sha256" || fields["version"] != "1" {
		return signer, unauthenticated("the key is not known")
	}
	if date, _ := http.ParseTime(x.Header.Get("Date")); time.Since(date).Abs() > 5*time.Minute {
		return signer, unauthenticated("the date is off")
	}
	signed, needed := strings.Fields(fields["headers"]), []string{"date", "(request-target)", "host"}
	if (x.Method == http.MethodPost || x.Method == http.MethodPut) && !isObject {
		needed = append(needed, "content-length", "content-type", "x-content-sha256")
		if sum := sha256.Sum256(x.body); x.Header.Get("X-Content-Sha256") != base64.StdEncoding.EncodeToString(sum[:]) {
			return signer, unauthenticated("the body has another digest")
		}
	}
	if slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(signed, name) }) {
		return signer, unauthenticated("a header is not signed")
	}
	values := map[string]string{"(request-target)": strings.ToLower(x.Method) + " " + x.RequestURI, "host": x.Host}
	for i, name := range signed {
		signed[i] = name + ": " + values[name] + x.Header.Get(name)
	}
	digest := sha256.Sum256([]byte(strings.Join(signed, "\n")))
	signature, _ := base64.StdEncoding.DecodeString(fields["signature"])
	if rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) != nil {
		return signer, unauthenticated("the signature is wrong")
	}
	return signer, nil
}

func (c *Cloud) keyOf(keyID string) (principal, *rsa.PublicKey) {
	if token, isToken := strings.CutPrefix(keyID, "ST$"); isToken {
		return c.sessions[token].principal, c.sessions[token].key
	}
	if admin := &adminKey().PublicKey; keyID == Tenancy+"/"+Admin+"/"+fingerprint(admin) {
		return principal{id: Admin}, admin
	}
	for _, key := range c.live("apiKeys") {
		if keyID == Tenancy+"/"+key.User+"/"+key.Fingerprint {
			return principal{id: key.User}, key.public
		}
	}
	return principal{}, nil
}
