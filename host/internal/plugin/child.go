package plugin

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/terrace-iac/terrace/internal/protocol"
)

const (
	// stopGrace is how long a plugin has to exit once its lifeline is closed.
	stopGrace = 3 * time.Second
	// outputGrace is how long a dead plugin's children may keep its output open.
	outputGrace = 200 * time.Millisecond
)

// command is how to run a plugin's binary.
type command struct {
	path           string
	args, env      []string
	stdout, stderr io.Writer
	// privateDir, if set, is removed with the process.
	privateDir string
}

// child is a running binary, in a process group that ends with it and with the host.
type child struct {
	pid      int
	lifeline *os.File
	group    *group
	// done closes once the whole group is gone. Then exit is set.
	done chan struct{}
	exit error
}

// spawn gives the child no standard input, which may carry an approval.
func (c *children) spawn(how command) (_ *child, err error) {
	disown, err := c.trackChild()
	if err != nil {
		return nil, err
	}
	watched, lifeline, err := os.Pipe()
	if err != nil {
		disown()
		return nil, err
	}
	defer watched.Close()
	running := &child{lifeline: lifeline, group: newGroup(watched, how.privateDir), done: make(chan struct{})}
	cleanUp := func() {
		running.group.end()
		_ = lifeline.Close()
		if how.privateDir != "" {
			_ = os.RemoveAll(how.privateDir)
		}
		close(running.done)
		disown()
	}
	cmd, err := running.start(how, watched)
	if err != nil {
		cleanUp()
		return nil, err
	}
	running.pid = cmd.Process.Pid
	forget := context.AfterFunc(c.lifetime, running.stop)
	go func() {
		if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			running.exit = err
		}
		forget()
		cleanUp()
	}()
	return running, nil
}

func (c *child) start(how command, lifeline *os.File) (*exec.Cmd, error) {
	for attempt := 1; ; attempt++ {
		cmd := exec.Command(how.path, how.args...)
		cmd.Env = append(slices.Clip(how.env), protocol.LifelineEnv+"=3")
		cmd.ExtraFiles = []*os.File{lifeline}
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = how.stdout, how.stderr, outputGrace
		err := c.group.start(cmd)
		// A binary that was just installed is busy for as long as a fork by
		// another goroutine holds a copy of the descriptor that wrote it.
		if errors.Is(err, syscall.ETXTBSY) && attempt < 50 {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return cmd, err
	}
}

// stop asks the child to exit, and kills it if it does not.
func (c *child) stop() {
	_ = c.lifeline.Close()
	if !c.exitsWithin(stopGrace) {
		c.kill()
	}
}

func (c *child) kill() {
	c.group.kill()
	<-c.done
}

func (c *child) exitsWithin(limit time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (c *child) exited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// howItEnded may be called once the child has exited.
func (c *child) howItEnded() string {
	if c.exit == nil {
		return "exit status 0"
	}
	return c.exit.Error()
}
