package oracletest

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

var containers = service{"compute-containers", "/20210415"}

const (
	// fullDomain is an availability domain without capacity.
	fullDomain    = "test:AD-1"
	mostVariables = 64 << 10
	retrievedLog  = 256 << 10
)

// VNIC is an instance's place in a network.
type VNIC struct {
	Subnet string   `json:"subnetId"`
	Public bool     `json:"isPublicIpAssigned"`
	Groups []string `json:"nsgIds,omitempty"`
}

type container struct {
	ID        string            `json:"containerId"`
	Image     string            `json:"imageUrl,omitempty"`
	Command   []string          `json:"command,omitempty"`
	Arguments []string          `json:"arguments,omitempty"`
	Variables map[string]string `json:"environmentVariables,omitempty"`
	ExitCode  *int              `json:"exitCode,omitempty"`
}

type instanceFields struct {
	Shape      string      `json:"shape,omitempty"`
	Containers []container `json:"containers,omitempty"`
	VNICs      []VNIC      `json:"vnics,omitempty"`
	Restart    string      `json:"containerRestartPolicy,omitempty"`
	// Status is a work request's, as are subject and failure.
	Status           string `json:"status,omitempty"`
	subject, failure string

	log string
	// kill is nil unless the container runs.
	kill context.CancelFunc
}

func (c *Cloud) instanceRoutes() {
	const manage = "manage compute-container-instances, manage compute-containers, use vnics, use subnets"
	c.serve(kind{containers, "containerInstances", "compute-container-instances", "ACTIVE", "DELETED", c.checkInstance}, manage)
	c.route(containers, "DELETE /containerInstances/{id}", manage, c.deleteInstance)
	onContainer := func(route, right string, handle func(*exchange, *resource) error) {
		c.route(containers, route, right, func(x *exchange) error {
			if r := c.byID(strings.TrimSuffix(x.PathValue("id"), "-container")); r.live() {
				return handle(x, r)
			}
			return errHidden
		})
	}
	onContainer("GET /containers/{id}", "read compute-containers", func(x *exchange, r *resource) error { return reply(x, r.Containers[0]) })
	onContainer("POST /containers/{id}/actions/retrieveLogs", "use compute-containers", func(x *exchange, r *resource) error {
		if r.kill == nil {
			return errState // Only a container that is active has a log.
		}
		x.answer = []byte(r.log[max(0, len(r.log)-retrievedLog):])
		return nil
	})
	const read = "read compute-container-instances"
	c.route(containers, "GET /workRequests", read, func(x *exchange) error { return c.list(x, kind{service: containers, name: "workRequests"}) })
	c.route(containers, "GET /workRequests/{id}", read, func(x *exchange) error {
		work := c.byID(x.PathValue("id"))
		if c.byID(work.subject).seen().State == "DELETED" {
			work.Status = "SUCCEEDED"
		}
		return reply(x, work)
	})
	c.route(containers, "GET /workRequests/{id}/errors", read, func(x *exchange) error {
		return reply(x, collection[refusal]{[]refusal{{Code: "InternalError", Message: c.byID(x.PathValue("id")).failure}}})
	})
}

func (c *Cloud) checkInstance(_ *exchange, r *resource) error {
	if len(r.Containers) != 1 || len(r.VNICs) != 1 || r.Domain == "" || !strings.HasPrefix(r.Shape, "CI.Standard.") || r.Restart != "NEVER" {
		return invalid("a job needs one container and VNIC, a domain, a shape, and no restart")
	}
	size := 0
	for name, value := range r.Containers[0].Variables {
		size += len(name) + len(value)
	}
	switch subnet := c.byID(r.VNICs[0].Subnet); {
	case size > mostVariables:
		return invalid("the variables are too large")
	case !subnet.live():
		return errHidden
	case subnet.Private && r.VNICs[0].Public:
		return invalid("the subnet prohibits public addresses")
	case r.Domain == fullDomain:
		return refusal{http.StatusInternalServerError, "InternalError", "Out of host capacity."}
	case len(c.live("containerInstances")) >= c.room:
		return refusal{http.StatusBadRequest, "LimitExceeded", "The following service limits were exceeded: standard-e4-core-count."}
	}
	return nil
}

func (c *Cloud) startWork(x *exchange, on *resource, status string) *resource {
	work := c.add("workRequests", "workrequest", &resource{Compartment: Compartment, instanceFields: instanceFields{Status: status, subject: on.ID}})
	x.header.Set("opc-work-request-id", work.ID)
	return work
}

func (c *Cloud) deleteInstance(x *exchange) error {
	r := c.byID(x.PathValue("id"))
	if r == nil || r.State == "DELETED" {
		return errHidden
	}
	if slices.Contains([]string{"CREATING", "DELETING"}, r.seen().State) {
		return errState
	}
	c.startWork(x, r, "IN_PROGRESS")
	r.passes("DELETING", "DELETED")
	if r.kill != nil {
		r.next = ""
		r.kill()
	}
	return nil
}

// SetRoom limits how many instances may exist, stopped ones included.
func (c *Cloud) SetRoom(instances int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room = instances
}

// RunOutOfCapacity has the next instances fail for that in their work requests, after they were accepted.
func (c *Cloud) RunOutOfCapacity(instances int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withoutHost = instances
}

// ListInstances says whether lists show instances, which they do late for a new one.
func (c *Cloud) ListInstances(shown bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unlisted = !shown
}

// PurgeInstances forgets the deleted ones, as the service does after a while.
func (c *Cloud) PurgeInstances() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resources = slices.DeleteFunc(c.resources, func(r *resource) bool { return r.kind == "containerInstances" && !r.live() })
}

// Instance is a job that was started.
type Instance struct {
	Name, Image string
	VNIC        VNIC
	// Log is whole, once the container has ended.
	Log string
}

// Instances returns all, deleted ones too, the oldest first.
func (c *Cloud) Instances() (all []Instance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.resources {
		if r.kind == "containerInstances" {
			all = append(all, Instance{r.DisplayName, r.Containers[0].Image, r.VNICs[0], r.log})
		}
	}
	return all
}
