package oracletest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"time"
)

const (
	metadataPath = "/opc/v2"
	// Machine is the compute instance whose metadata the cloud serves.
	Machine = "ocid1.instance.oc1..machine"
	// MachineGroup is a dynamic group that holds it, and has no policy.
	MachineGroup = "ocid1.dynamicgroup.oc1..machines"
)

type session struct {
	principal
	key *rsa.PublicKey
}

// issue returns a session token for the holder of a key.
func (c *Cloud) issue(to principal, key *rsa.PublicKey) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"res_type":%q,"res_tenant":%q,"res_compartment":%q,"exp":%d}`, to.id, to.resourceType, Tenancy, Compartment, time.Now().Add(time.Hour).Unix())
	token := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(claims) + "." + rand.Text()
	c.sessions[token] = session{to, key}
	return token
}

// metadataRoutes are what the SDK asks for an instance principal.
func (c *Cloud) metadataRoutes() {
	c.mux.HandleFunc("GET "+metadataPath+"/instance/region", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, Region) })
	c.mux.HandleFunc("GET "+metadataPath+"/identity/{file}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("file") == "key.pem" {
			fmt.Fprint(w, privatePEM(resourceKey()))
			return
		}
		template := &x509.Certificate{Subject: pkix.Name{CommonName: Machine, OrganizationalUnit: []string{"opc-tenant:" + Tenancy}}, NotAfter: time.Now().Add(time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, &resourceKey().PublicKey, resourceKey())
		if err != nil || pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: der}) != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	c.mux.HandleFunc("POST /v1/x509", func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ PublicKey []byte }
		_ = json.NewDecoder(r.Body).Decode(&asked) // A bad body holds no key.
		key, err := parsePublicKey(asked.PublicKey)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		fmt.Fprintf(w, `{"token":%q}`, c.issue(principal{Machine, "instance"}, key))
	})
}
