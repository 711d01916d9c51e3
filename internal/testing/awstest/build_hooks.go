package awstest

import (
	"slices"
	"sync"
	"time"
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

// codeBuildQuirks are what CodeBuild does at times, or may do.
type codeBuildQuirks struct {
	// mostMinutes, if set, cuts the timeout of builds, and spent is how much of it is gone when they begin.
	mostMinutes  int
	spent        time.Duration
	deniedBuilds int
	lateVPC      bool
}

// CapBuilds cuts the timeout of builds as in a new account, whatever they ask
// for. Each begins as if spent had passed already.
func (c *Cloud) CapBuilds(minutes int, spent time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mostMinutes, c.spent = minutes, spent
}

// DenyBuilds fails the next builds in the queue, as while the policies of a new role spread.
func (c *Cloud) DenyBuilds(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deniedBuilds = n
}

// ShowVPCLate leaves the network out of the records of builds that are queued.
func (c *Cloud) ShowVPCLate(late bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lateVPC = late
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
