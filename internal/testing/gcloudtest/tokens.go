package gcloudtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// privateKey is in every key, since nothing here checks a signature.
var privateKey = sync.OnceValue(func() string {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // Neither fails with these arguments.
	encoded, _ := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
})

// Key returns a new key file of an account.
func (c *Cloud) Key(email string) (text string) {
	c.With(func(*State) { text = c.newKey(email) })
	return text
}

func (c *Cloud) newKey(email string) string {
	id := fmt.Sprint("key", c.next())
	c.accounts[email].keys = append(c.accounts[email].keys, id)
	text, _ := json.MarshalIndent(map[string]string{
		"type": "service_account", "project_id": Project, "private_key_id": id, "private_key": privateKey(), "client_email": email, "token_uri": c.URL + "/token",
	}, "", "  ")
	return string(text)
}

// signerOf returns the account whose key signed a JWT, or "".
func (c *Cloud) signerOf(jwt string) string {
	var said struct{ Kid, Iss string }
	for part := range strings.SplitSeq(jwt, ".") {
		decoded, _ := base64.RawURLEncoding.DecodeString(part)
		_ = json.Unmarshal(decoded, &said) // The signature is no JSON.
	}
	if signer := c.accounts[said.Iss]; signer != nil && slices.Contains(signer.keys, said.Kid) {
		return said.Iss
	}
	return ""
}

func (c *Cloud) callerOf(r *http.Request) string {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if caller := c.tokens[token]; caller != "" {
		return caller
	}
	return c.signerOf(token)
}

type token struct {
	AccessToken string `json:"access_token"`
	ExpiresIn   int    `json:"expires_in"`
	TokenType   string `json:"token_type"`
}

func (c *Cloud) issue(email string) token {
	text := "ya29." + rand.Text()
	c.tokens[text] = email
	return token{text, 3600, "Bearer"}
}

// SignIn stands for a permission in [Cloud.Fail], and names the token service.
const SignIn = "token"

func (c *Cloud) serveTokens(w http.ResponseWriter, r *http.Request) (served bool) {
	if r.URL.Path != "/token" && r.URL.Path != "/tokeninfo" {
		return false
	}
	assertion := r.FormValue("assertion")
	c.With(func(*State) {
		if err := c.takeFault(SignIn, false); err != nil {
			reply(w, nil, err)
		} else if r.URL.Path == "/tokeninfo" {
			reply(w, map[string]string{"email": c.callerOf(r)}, nil)
		} else if email := c.signerOf(assertion); email != "" {
			reply(w, c.issue(email), nil)
		} else {
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		}
	})
	return true
}

// metadataServer is that of a machine or a job that runs as an account.
func (c *Cloud) metadataServer(email string) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := strings.TrimPrefix(r.URL.Path, "/computeMetadata/v1/"); {
		case r.Header.Get("Metadata-Flavor") != "Google":
			w.WriteHeader(http.StatusForbidden)
		case path == "instance/service-accounts/default/token":
			c.With(func(*State) { reply(w, c.issue(email), nil) })
		case path == "instance/service-accounts/default/email":
			fmt.Fprint(w, email)
		case path == "project/project-id":
			fmt.Fprint(w, Project)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
}
