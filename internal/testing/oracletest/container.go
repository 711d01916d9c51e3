package oracletest

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/internal/testing/jobtest"
)

// run starts an instance's container with its variables and a resource principal, and nothing else of the test's.
func (c *Cloud) run(x *exchange, r *resource) {
	spec := &r.Containers[0]
	spec.ID = r.ID + "-container"
	spec.ExitCode = new(0) // The service shows this before the container has exited.
	if c.withoutHost > 0 {
		c.withoutHost--
		c.startWork(x, r, "FAILED").failure = "Out of host capacity."
		r.passes("CREATING", "FAILED")
		return
	}
	if strings.Contains(spec.Image, "missing") || !c.reachesOut(r.VNICs[0]) {
		c.startWork(x, r, "FAILED").failure = "The image " + spec.Image + " could not be pulled."
		r.passes("CREATING", "FAILED")
		return
	}
	c.startWork(x, r, "SUCCEEDED")
	box, err := jobtest.NewContainer()
	if err != nil {
		c.t.Error(err)
		return
	}
	c.write(box.Path("rpst"), c.issue(principal{r.ID, "computecontainerinstance"}, &resourceKey().PublicKey))
	c.write(box.Path("private.pem"), privatePEM(resourceKey()))
	env := slices.Concat(c.fence(), []string{
		"PATH=" + os.Getenv("PATH"), "OCI_RESOURCE_PRINCIPAL_VERSION=2.2", "OCI_RESOURCE_PRINCIPAL_REGION=" + Region,
		"OCI_RESOURCE_PRINCIPAL_RPST=" + box.Path("rpst"), "OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM=" + box.Path("private.pem"),
	}, c.ImageEnv)
	for name, value := range spec.Variables {
		env = append(env, name+"="+value)
	}
	command := slices.Concat(spec.Command, spec.Arguments)
	ctx, kill := context.WithCancel(context.Background())
	r.kill = kill
	c.running++
	go func() {
		defer kill()
		status, _ := box.Run(ctx, env, command[0], command[1:]...) // The only error is that of being killed.
		log := box.Output()
		box.Remove()
		c.mu.Lock()
		defer c.mu.Unlock()
		r.log, r.kill, spec.ExitCode = log, nil, &status
		if r.State == "DELETING" {
			r.next = "DELETED"
		} else {
			r.passes("INACTIVE", "")
		}
		c.running--
		c.ended.Broadcast()
	}()
}

// AwaitInstances returns once no container runs.
func (c *Cloud) AwaitInstances() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.running > 0 {
		c.ended.Wait()
	}
}

func (c *Cloud) stopInstances() {
	c.mu.Lock()
	c.room = 0
	for _, r := range c.resources {
		if r.kill != nil {
			r.kill()
		}
	}
	c.mu.Unlock()
	c.AwaitInstances()
}
