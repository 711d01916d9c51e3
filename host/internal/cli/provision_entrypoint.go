package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// stragglerLimit is how long output is read from what the entrypoint leaves running.
const stragglerLimit = 30 * time.Second

// runEntrypoint echoes the entrypoint's output, and hands each line of it to follow.
func (c *invocation) runEntrypoint(ctx context.Context, follow func(line string)) (exitCode int, err error) {
	if ctx.Err() != nil {
		return -1, context.Cause(ctx)
	}
	stdout, stderr := c.secrets.Writer(echo{c.app.Stdout, follow}), c.secrets.Writer(echo{c.app.Stderr, follow})
	defer stdout.Close()
	defer stderr.Close()
	child := exec.Command(c.text("entrypoint"))
	child.Stdout, child.Stderr, child.WaitDelay = stdout, stderr, stragglerLimit
	// In a group of its own, a script and the OpenTofu that it runs get exactly one signal.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := child.Start(); err != nil {
		return -1, diag.Errorf(diag.Pos{}, "name an executable file with --entrypoint", "the entrypoint cannot be started: %v", err)
	}
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-child.Process.Pid, syscall.SIGTERM) })()
	if err := child.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return child.ProcessState.ExitCode(), fmt.Errorf("the entrypoint failed: %w", err)
	}
	return 0, nil
}

// echo takes one line with each write.
type echo struct {
	to     io.Writer
	follow func(line string)
}

// Write never fails: a reader that has left must not end an apply.
func (e echo) Write(line []byte) (int, error) {
	_, _ = e.to.Write(line)
	e.follow(strings.TrimRight(string(line), "\r\n"))
	return len(line), nil
}
