package oracletest

import (
	"crypto/rand"
	"encoding/pem"
	"net/http"
	"slices"
	"strings"
)

var identity = service{"identity", "/20160918"}

type iamFields struct {
	Email       string   `json:"email,omitempty"`
	Rule        string   `json:"matchingRule,omitempty"`
	Statements  []string `json:"statements,omitempty"`
	User        string   `json:"userId,omitempty"`
	Group       string   `json:"groupId,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"`
	Key         string   `json:"key,omitempty"`

	secretKey string
	// timesUsed counts a customer secret key's requests, of which early ones fail.
	timesUsed int
}

func (c *Cloud) iamRoutes() {
	c.route(identity, "GET /tenancies/"+Tenancy+"/regionSubscriptions", "inspect tenancies", func(x *exchange) error {
		x.answer = []byte(`[{"regionName":"` + Region + `","isHomeRegion":false},{"regionName":"` + HomeRegion + `","isHomeRegion":true}]`)
		return nil
	})
	c.route(identity, "GET /availabilityDomains", "inspect compartments", func(x *exchange) error {
		return reply(x, []resource{{Name: fullDomain}, {Name: "test:AD-2"}})
	})
	for name, policyType := range map[string]string{"users": "users", "groups": "groups", "dynamicGroups": "dynamic-groups", "policies": "policies", "userGroupMemberships": "groups"} {
		k := kind{identity, name, policyType, "ACTIVE", "DELETED", func(_ *exchange, r *resource) error { return c.checkEntity(name, r) }}
		c.serve(k, "manage "+policyType)
		c.deletable(k)
	}
	c.change(kind{service: identity, name: "policies", policyType: "policies", ended: "DELETED"}, http.MethodPut, "", "ACTIVE", func(x *exchange, policy *resource) error {
		asked, err := parse[resource](x)
		if err == nil {
			err = checkStatements(asked.Statements)
		}
		if err == nil {
			policy.Statements = asked.Statements
		}
		return err
	})
	c.credentialRoutes()
}

func (c *Cloud) checkEntity(kind string, r *resource) error {
	for _, other := range c.live(kind) {
		if other.Name == r.Name && other.User == r.User && other.Group == r.Group {
			return refusal{http.StatusConflict, "AlreadyExists", "It exists."}
		}
	}
	switch {
	case kind == "userGroupMemberships" && c.byID(r.User).live() && c.byID(r.Group).live():
		r.Compartment = Tenancy
	case r.Compartment != Tenancy || r.Name == "" || r.Description == "" || kind == "users" && r.Email == "":
		return invalid("it needs the tenancy, a name, a description, and for a user an address")
	case kind == "policies":
		return checkStatements(r.Statements)
	}
	return nil
}

func checkStatements(statements []string) error {
	if len(statements) == 0 || slices.ContainsFunc(statements, func(text string) bool { return !statement.MatchString(text) }) {
		return invalid("the statements do not parse: %q", statements)
	}
	return nil
}

func (c *Cloud) credentialRoutes() {
	held := func(x *exchange) []*resource {
		return slices.DeleteFunc(c.live(x.PathValue("kind")), func(r *resource) bool { return r.User != x.PathValue("id") })
	}
	c.route(identity, "GET /users/{id}/{kind}", "read users", func(x *exchange) error { return reply(x, append([]*resource{}, held(x)...)) })
	c.route(identity, "DELETE /users/{id}/{kind}/{credential}", "manage users", func(x *exchange) error {
		for _, r := range held(x) {
			if r.ID+r.Fingerprint == x.PathValue("credential") {
				r.State = "DELETED"
				return nil
			}
		}
		return errHidden
	})
	c.route(identity, "POST /users/{id}/{kind}", "manage users", func(x *exchange) error {
		asked, err := parse[resource](x)
		if err != nil {
			return err
		}
		kind := x.PathValue("kind")
		if len(held(x)) >= map[string]int{"apiKeys": 3, "customerSecretKeys": 2}[kind] {
			return refusal{http.StatusBadRequest, "LimitExceeded", "The user has too many " + kind}
		}
		r := &resource{DisplayName: asked.DisplayName, State: "ACTIVE", iamFields: iamFields{User: x.PathValue("id")}}
		if kind == "customerSecretKeys" {
			r.secretKey = "state-secret-" + strings.ToLower(rand.Text())
			shown := *c.add(kind, "credential", r)
			shown.Key = r.secretKey
			return reply(x, shown)
		}
		block, _ := pem.Decode([]byte(asked.Key))
		if block == nil {
			return invalid("the key is not PEM")
		}
		if r.public, err = parsePublicKey(block.Bytes); err != nil {
			return err
		}
		c.add(kind, "credential", r).ID, r.Fingerprint = "", fingerprint(r.public)
		return reply(x, r)
	})
}

// Untag removes a tag from everything, as if another tool had made it.
func (c *Cloud) Untag(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.resources {
		delete(r.Tags, name)
	}
}

// RevokeSecretKeys deletes every customer secret key, as a person might.
func (c *Cloud) RevokeSecretKeys() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.live("customerSecretKeys") {
		key.State = "DELETED"
	}
}
