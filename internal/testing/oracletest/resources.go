package oracletest

import (
	"crypto/rsa"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// resource has the fields of every kind, under the APIs' names.
type resource struct {
	ID          string            `json:"id,omitempty"`
	Compartment string            `json:"compartmentId,omitempty"`
	Name        string            `json:"name,omitempty"`
	DisplayName string            `json:"displayName,omitempty"`
	Description string            `json:"description,omitempty"`
	State       string            `json:"lifecycleState,omitempty"`
	Tags        map[string]string `json:"freeformTags,omitempty"`
	Created     time.Time         `json:"timeCreated,omitzero"`
	Updated     time.Time         `json:"timeUpdated,omitzero"`
	vaultFields
	iamFields
	networkFields
	instanceFields
	Project string `json:"projectId,omitempty"`

	kind string
	// next is the state that follows once a caller has met this one.
	next   string
	public *rsa.PublicKey
}

func (r *resource) passes(now, next string) { r.State, r.next, r.Updated = now, next, time.Now() }

// seen returns the resource as it is, and moves it on.
func (r *resource) seen() resource {
	was := *r
	if r.next != "" {
		r.passes(r.next, "")
	}
	return was
}

func (r *resource) live() bool {
	ends := []string{"DELETED", "TERMINATED", "PENDING_DELETION"}
	return r != nil && !slices.Contains(ends, r.State) && !slices.Contains(ends, r.next)
}

func (c *Cloud) live(kind string) (all []*resource) {
	for _, r := range c.resources {
		if r.kind == kind && r.live() {
			all = append(all, r)
		}
	}
	return all
}

func (c *Cloud) byID(id string) *resource {
	for _, r := range c.resources {
		if r.ID == id && id != "" {
			return r
		}
	}
	return nil
}

func (c *Cloud) add(kind, ocidType string, r *resource) *resource {
	c.serial++
	r.kind, r.ID, r.Created = kind, fmt.Sprintf("ocid1.%s.oc1..r%d", ocidType, c.serial), time.Now()
	c.resources = append(c.resources, r)
	return r
}

// kind is a sort of resource, named as in its paths.
type kind struct {
	service
	// policyType is its name in policies.
	name, policyType string
	// ready and ended are its states, and check refuses a bad request for one.
	ready, ended string
	check        func(*exchange, *resource) error
}

// serve adds the calls that list, read and create a kind.
func (c *Cloud) serve(k kind, createRight string) {
	c.route(k.service, "GET /"+k.name, "inspect "+k.policyType, func(x *exchange) error { return c.list(x, k) })
	c.route(k.service, "GET /"+k.name+"/{id}", "inspect "+k.policyType, func(x *exchange) error {
		if r := c.byID(x.PathValue("id")); r != nil && r.kind == k.name {
			return reply(x, r.seen())
		}
		return errHidden
	})
	c.route(k.service, "POST /"+k.name, createRight, func(x *exchange) error { return c.create(x, k) })
}

func (c *Cloud) list(x *exchange, k kind) error {
	if x.query("compartmentId")+x.query("projectId") == "" {
		return invalid("compartmentId is missing")
	}
	var all []*resource
	for _, r := range slices.Backward(c.resources) {
		matches := r.kind == k.name && (k.name != "keys" || r.Vault == x.PathValue("vault")) && (k.name != "containerInstances" || !c.unlisted)
		for name, value := range map[string]string{
			"compartmentId": r.Compartment, "name": r.Name + r.SecretName, "displayName": r.DisplayName, "lifecycleState": r.State,
			"vaultId": r.Vault, "vcnId": r.VCN, "userId": r.User, "projectId": r.Project, "resourceId": r.subject, "status": r.Status,
		} {
			matches = matches && (x.query(name) == "" || x.query(name) == value)
		}
		if matches {
			all = append(all, r)
		}
	}
	page := []resource{}
	for _, r := range paged(x, all, pageSize) {
		summary := r.seen()
		summary.Containers = nil
		page = append(page, summary)
	}
	if k.service == containers || k.service == devOps {
		return reply(x, collection[resource]{page})
	}
	return reply(x, page)
}

func (c *Cloud) create(x *exchange, k kind) error {
	token := x.Header.Get("opc-retry-token")
	if earlier := c.tokens[token]; earlier.live() {
		return reply(x, earlier)
	} else if earlier != nil {
		return refusal{http.StatusConflict, "InvalidatedRetryToken", "The token's resource was deleted."}
	}
	r, err := parse[*resource](x)
	if err != nil {
		return err
	}
	if k.service != identity && r.Compartment != Compartment {
		return errHidden
	}
	if err := k.check(x, r); err != nil {
		return err
	}
	ocidType := strings.ReplaceAll(strings.TrimSuffix(k.policyType, "s"), "-", "")
	c.add(k.name, ocidType, r).passes(map[bool]string{true: "PROVISIONING", false: "CREATING"}[k.service == network], k.ready)
	if token != "" {
		c.tokens[token] = r
	}
	if k.service == containers {
		c.run(x, r)
	}
	return reply(x, r)
}

// change adds a call on one resource, which must be in this state.
func (c *Cloud) change(k kind, method, suffix, state string, apply func(*exchange, *resource) error) {
	c.route(k.service, method+" /"+k.name+"/{id}"+suffix, "manage "+k.policyType, func(x *exchange) error {
		r := c.byID(x.PathValue("id"))
		if r == nil || r.kind != k.name || r.State == k.ended {
			return errHidden
		}
		if r.seen().State != state {
			return errState
		}
		if err := apply(x, r); err != nil {
			return err
		}
		if method == http.MethodDelete {
			return nil
		}
		return reply(x, r)
	})
}

// deletable adds the call that deletes a resource which no other uses.
func (c *Cloud) deletable(k kind) {
	c.change(k, http.MethodDelete, "", k.ready, func(_ *exchange, r *resource) error {
		for _, other := range c.resources {
			if other.State != "DELETED" && other.State != "TERMINATED" && other.uses(r.ID) {
				return refusal{http.StatusConflict, "Conflict", "It is in use by " + other.ID}
			}
		}
		r.passes("TERMINATING", k.ended)
		if k.service == identity {
			r.passes(k.ended, "")
		}
		return nil
	})
}

func (r *resource) uses(id string) bool {
	return r.VCN == id || r.User == id || r.Group == id ||
		slices.ContainsFunc(r.routes, func(rule routeRule) bool { return rule.NetworkEntityID == id }) ||
		slices.ContainsFunc(r.VNICs, func(port VNIC) bool { return port.Subnet == id })
}
