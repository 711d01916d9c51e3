package awstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// runBuild takes a build from the queue to its end.
func (c *Cloud) runBuild(ctx context.Context, b *build, hold <-chan struct{}) {
	defer close(b.done)
	if hold != nil {
		select {
		case <-hold:
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil && c.BeforeBuild != nil {
		c.mu.Lock()
		view := b.view()
		c.mu.Unlock()
		c.BeforeBuild(view)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(b.Timeout)*time.Minute-b.spent, errTimedOut)
	defer cancel()
	err := c.inPhase(ctx, b, "QUEUED", func() error {
		if b.denied {
			return &apiError{code: "ACCESS_DENIED", message: "The service role may not call logs:CreateLogStream"}
		}
		return nil
	})
	if err == nil {
		err = c.execute(ctx, b)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	b.Status, b.Complete, b.Ended = statusOf(err), true, now()
	b.Phase, b.Phases = "COMPLETED", append(b.Phases, phase{Type: "COMPLETED"})
}

func statusOf(err error) string {
	switch {
	case err == nil:
		return succeeded
	case errors.Is(err, errStopped):
		return stopped
	case errors.Is(err, errTimedOut):
		return timedOut
	}
	return failed
}

// inPhase records work as a phase of the build.
func (c *Cloud) inPhase(ctx context.Context, b *build, name string, work func() error) error {
	c.mu.Lock()
	if b.Phase != name {
		b.Phase, b.Phases = name, append(b.Phases, phase{Type: name, Started: now() - b.spent.Seconds()})
	}
	c.mu.Unlock()
	err := context.Cause(ctx)
	if err == nil {
		err = work()
		err = cmp.Or(context.Cause(ctx), err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	current := &b.Phases[len(b.Phases)-1]
	current.Status = statusOf(err)
	if current.Status == failed {
		reason := &apiError{code: "CLIENT_ERROR", message: err.Error()}
		errors.As(err, &reason)
		current.Contexts = []phaseContext{{reason.code, reason.message}}
	}
	return err
}

func (c *Cloud) execute(ctx context.Context, b *build) error {
	var box *container
	if err := c.inPhase(ctx, b, "PROVISIONING", func() (err error) {
		box, err = c.provision(b)
		return err
	}); box == nil {
		return err
	}
	defer box.Remove()
	defer c.shipLog(b, box.Log.Name())()
	defer box.kill()

	var spec buildspec
	if err := c.inPhase(ctx, b, "DOWNLOAD_SOURCE", func() (err error) {
		spec, err = parseBuildspec(b.Source.Buildspec)
		if err == nil {
			err = c.furnish(box, b, spec)
		}
		return err
	}); err != nil {
		box.say("Phase DOWNLOAD_SOURCE failed: %v", err)
		return err
	}
	var failure error
	for _, name := range phaseNames {
		steps, label := spec.Phases[name], strings.ToUpper(name)
		err := c.inPhase(ctx, b, label, func() error { return box.runPhase(ctx, label, steps) })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		failure = cmp.Or(failure, err)
		// Unless told otherwise, only a failed build phase is followed by the next.
		if err != nil && steps.OnFailure != "CONTINUE" && (name != "build" || steps.OnFailure == "ABORT") {
			break
		}
	}
	return failure
}

func (box *container) runPhase(ctx context.Context, label string, steps buildPhase) error {
	if len(steps.Commands)+len(steps.Finally) == 0 {
		return nil
	}
	box.say("Entering phase %s", label)
	err := box.runAll(ctx, steps.Commands)
	err = cmp.Or(err, box.runAll(ctx, steps.Finally))
	if ctx.Err() == nil {
		box.say("Phase complete: %s State: %s", label, statusOf(err))
	}
	return err
}

func (box *container) runAll(ctx context.Context, commands []string) error {
	for _, command := range commands {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		box.say("Running command %s", command)
		status, err := box.run(ctx, command)
		if err != nil {
			return err
		}
		if status != 0 {
			box.say("Command did not exit successfully %s exit status %d", command, status)
			message := fmt.Sprintf("Error while executing command: %s. Reason: exit status %d", command, status)
			return &apiError{code: "COMMAND_EXECUTION_ERROR", message: message}
		}
	}
	return nil
}
