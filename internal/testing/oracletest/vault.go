package oracletest

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

var (
	kms     = service{"kms", "/20180608"}
	secrets = service{"vaults", "/20180608"}
	bundles = service{"secrets.vaults", "/20190301"}
	// management is a vault's own endpoint.
	management = service{"management", "/{vault}/20180608"}
)

const (
	day          = 24 * time.Hour
	mostVersions = 30
)

type vaultFields struct {
	VaultType  string `json:"vaultType,omitempty"`
	Management string `json:"managementEndpoint,omitempty"`
	Vault      string `json:"vaultId,omitempty"`
	KeyID      string `json:"keyId,omitempty"`
	KeyShape   struct {
		Algorithm string `json:"algorithm"`
		Length    int    `json:"length"`
	} `json:"keyShape,omitzero"`
	SecretName    string         `json:"secretName,omitempty"`
	SecretContent *secretContent `json:"secretContent,omitempty"`

	versions []*secretVersion
}

type secretContent struct {
	Type    string `json:"contentType"`
	Content []byte `json:"content"`
}

type secretVersion struct {
	Number   int       `json:"versionNumber"`
	Stages   []string  `json:"stages"`
	Deletion time.Time `json:"timeOfDeletion,omitzero"`
	content  *secretContent
}

var isSecretName = regexp.MustCompile(`^[\w.-]{1,255}$`).MatchString

func (c *Cloud) vaultRoutes() {
	vaults := kind{kms, "vaults", "vaults", "ACTIVE", "DELETED", func(_ *exchange, r *resource) error {
		if r.VaultType != "DEFAULT" {
			return invalid("vaultType is %q", r.VaultType)
		}
		r.Management = c.url + "/management/" + Region + "/ocid1.vault.oc1..r" + strconv.Itoa(c.serial+1)
		return nil
	}}
	c.serve(vaults, "manage vaults")
	c.delayedDeletion(vaults, 7*day)
	c.route(kms, "GET /vaults/{id}/usage", "read vaults", func(x *exchange) error {
		count := 0
		for _, r := range c.resources {
			if r.kind == "keys" && r.Vault == x.PathValue("id") && r.State != "DELETED" {
				count++
			}
		}
		return reply(x, map[string]int{"keyCount": count, "keyVersionCount": count})
	})
	c.serve(kind{management, "keys", "keys", "ENABLED", "DELETED", func(x *exchange, r *resource) error {
		r.Vault = x.PathValue("vault")
		if c.byID(r.Vault).seen().State != "ACTIVE" {
			return errState
		}
		if r.KeyShape.Algorithm != "AES" || r.KeyShape.Length != 32 {
			return invalid("the key's shape is %v", r.KeyShape)
		}
		return nil
	}}, "manage keys")
	c.secretRoutes()
}

func deletionTime(x *exchange, least time.Duration) (time.Time, error) {
	asked, err := parse[struct{ TimeOfDeletion time.Time }](x)
	if wait := time.Until(asked.TimeOfDeletion); err == nil && (wait < least || wait > 30*day) {
		err = invalid("the deletion must be from %s to 30 days ahead", least)
	}
	return asked.TimeOfDeletion, err
}

func (c *Cloud) delayedDeletion(k kind, least time.Duration) {
	c.change(k, http.MethodPost, "/actions/scheduleDeletion", "ACTIVE", func(x *exchange, r *resource) error {
		_, err := deletionTime(x, least)
		if err == nil {
			r.passes("SCHEDULING_DELETION", "PENDING_DELETION")
		}
		return err
	})
	c.change(k, http.MethodPost, "/actions/cancelDeletion", "PENDING_DELETION", func(_ *exchange, r *resource) error {
		r.passes("CANCELLING_DELETION", "ACTIVE")
		return nil
	})
}

func (c *Cloud) usable(key string) bool {
	found := c.byID(key)
	return found != nil && found.State == "ENABLED" && c.byID(found.Vault).live()
}

func (c *Cloud) secretRoutes() {
	k := kind{secrets, "secrets", "secrets", "ACTIVE", "DELETED", func(_ *exchange, r *resource) error {
		if !c.usable(r.KeyID) || c.byID(r.KeyID).Vault != r.Vault || !isSecretName(r.SecretName) {
			return invalid("a secret needs a name, and a key of its vault")
		}
		if slices.ContainsFunc(c.resources, func(other *resource) bool { return other.SecretName == r.SecretName && other.Vault == r.Vault }) {
			return refusal{http.StatusConflict, "Conflict", "The name is taken."}
		}
		content := r.SecretContent
		r.SecretContent = nil
		return r.addVersion(content)
	}}
	c.serve(k, "manage secrets, use vaults, use keys")
	c.delayedDeletion(k, day)
	c.change(k, http.MethodPut, "", "ACTIVE", func(x *exchange, r *resource) error {
		asked, err := parse[resource](x)
		if err == nil {
			r.passes("UPDATING", "ACTIVE")
			err = r.addVersion(asked.SecretContent)
		}
		return err
	})
	c.route(secrets, "GET /secrets/{id}/versions", "inspect secret-versions", func(x *exchange) error {
		return reply(x, paged(x, c.byID(x.PathValue("id")).versions, 10))
	})
	c.change(k, http.MethodPost, "/version/{number}/actions/scheduleDeletion", "ACTIVE", func(x *exchange, r *resource) (err error) {
		number, _ := strconv.Atoi(x.PathValue("number"))
		if number < 1 || number > len(r.versions)-2 {
			return invalid("only a deprecated version can be deleted")
		}
		r.versions[number-1].Deletion, err = deletionTime(x, day)
		return err
	})
	c.route(bundles, "GET /secretbundles/{id}", "read secret-bundles", func(x *exchange) error {
		r := c.byID(x.PathValue("id"))
		if !r.live() || r.State == "CREATING" || !c.usable(r.KeyID) {
			return errHidden
		}
		return reply(x, map[string]*secretContent{"secretBundleContent": r.versions[len(r.versions)-1].content})
	})
}

func (r *resource) addVersion(content *secretContent) error {
	if content == nil || content.Type != "BASE64" || len(content.Content) == 0 || len(content.Content)*4/3 > 25<<10 {
		return invalid("the content is missing or too large")
	}
	if len(slices.DeleteFunc(slices.Clone(r.versions), func(v *secretVersion) bool { return !v.Deletion.IsZero() })) >= mostVersions {
		return refusal{http.StatusBadRequest, "LimitExceeded", "The secret has too many versions."}
	}
	r.versions = append(r.versions, &secretVersion{Number: len(r.versions) + 1, content: content})
	for i, version := range r.versions {
		version.Stages = []string{[]string{"CURRENT", "PREVIOUS", "DEPRECATED"}[min(len(r.versions)-1-i, 2)]}
	}
	return nil
}

// AgeSecret gives a secret further versions of its value.
func (c *Cloud) AgeSecret(name string, versions int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.live("secrets") {
		for r.SecretName == name && len(r.versions) < versions && r.addVersion(r.versions[0].content) == nil {
			continue
		}
	}
}

// AddKey makes a key that terrace did not.
func (c *Cloud) AddKey(vault, compartment, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add("keys", "key", &resource{Compartment: compartment, DisplayName: name, State: "ENABLED", vaultFields: vaultFields{Vault: vault}})
}

// Pass puts a resource in a state that gives way to the next once a caller has met it.
func (c *Cloud) Pass(id, now, next string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byID(id).passes(now, next)
}
