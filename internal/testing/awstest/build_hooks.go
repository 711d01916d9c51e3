package awstest

import (
	"slices"
	"sync"
)

// Build is what a test sees of a CodeBuild build.
type Build struct {
	ID, Project string
	// Status is QUEUED, IN_PROGRESS, SUCCEEDED, FAILED, STOPPED or TIMED_OUT.
	Status string
	// Env has the variables of the project and the request as written: a
	// secret's name, and not its value.
	Env              map[string]string
	Buildspec, Image string
	VPC              VPC
	TimeoutMinutes   int
	// Log is the output so far, and whole once the build has ended.
	Log string
}

func (b *build) view() Build {
	status := b.Status
	if b.Phase == "QUEUED" {
		status = b.Phase
	}
	return Build{
		ID: b.ID, Project: b.Project, Status: status, Env: b.Environment.asWritten(), Buildspec: b.Source.Buildspec,
		Image: b.Environment.Image, VPC: b.VPC, TimeoutMinutes: b.Timeout, Log: string(b.log),
	}
}

// Builds returns every build, the oldest first.
func (c *Cloud) Builds() (all []Build) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.builds {
		all = append(all, b.view())
	}
	return all
}

// SetBuildQuota limits how many builds may be queued or running. With 0 none
// can start, and a negative number lifts the limit.
func (c *Cloud) SetBuildQuota(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buildQuota = n
}

// HoldBuilds keeps the builds that start from now on in the queue, until release.
func (c *Cloud) HoldBuilds() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hold := make(chan struct{})
	c.hold = hold
	return sync.OnceFunc(func() { close(hold) })
}

// AwaitBuilds returns once no build is queued or running.
func (c *Cloud) AwaitBuilds() {
	for b := c.liveBuild(); b != nil; b = c.liveBuild() {
		<-b.done
	}
}

func (c *Cloud) stopBuilds() {
	for b := c.liveBuild(); b != nil; b = c.liveBuild() {
		b.stop(errStopped)
		<-b.done
	}
}

func (c *Cloud) liveBuild() *build {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.builds, func(b *build) bool { return !b.Complete }); i >= 0 {
		return c.builds[i]
	}
	return nil
}
