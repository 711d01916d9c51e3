// Package jobtest runs the jobs of test clouds on this machine.
package jobtest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// Container stands for a job's: a new folder with an empty home, and a log.
type Container struct {
	dir string
	// Log takes the output of the job's processes.
	Log *os.File
}

// NewContainer makes the folders home, tmp and src.
func NewContainer() (*Container, error) {
	// TMPDIR may be too long to hold the sockets of plugins.
	dir, err := os.MkdirTemp("/tmp", "job")
	if err != nil {
		return nil, err
	}
	box := &Container{dir: dir}
	for _, name := range []string{"home", "tmp", "src"} {
		err = errors.Join(err, os.Mkdir(box.Path(name), 0o700))
	}
	if err == nil {
		box.Log, err = os.OpenFile(box.Path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	}
	if err != nil {
		os.RemoveAll(dir)
		return nil, err
	}
	return box, nil
}

// Path returns the place of a file or folder in the container.
func (box *Container) Path(name string) string { return filepath.Join(box.dir, name) }

// Command returns a process in a session of its own, with only HOME, TMPDIR, testkit.ShortRun and env.
func (box *Container) Command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = box.Path("src"), box.Log, box.Log
	cmd.Env = slices.Concat([]string{"HOME=" + box.Path("home"), "TMPDIR=" + box.Path("tmp")}, testkit.ShortRun, env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Run runs the container's one program, and returns its exit status. When it
// or ctx ends, so does every process of the container.
func (box *Container) Run(ctx context.Context, env []string, program string, args ...string) (status int, err error) {
	cmd := box.Command(env, program, args...)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	exited := make(chan int, 1)
	go func() { exited <- Wait(cmd) }()
	select {
	case status = <-exited:
		box.Kill(0)
		return status, nil
	case <-ctx.Done():
		box.Kill(cmd.Process.Pid)
		return <-exited, context.Cause(ctx)
	}
}

// Wait returns a process's exit status as a shell would give it.
func Wait(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Kill ends every process of the container at once. first is the process of
// [Container.Command], or 0 if that has ended.
func (box *Container) Kill(first int) { killAll(box.dir, first) }

// Output returns what the log holds so far.
func (box *Container) Output() string {
	content, _ := os.ReadFile(box.Log.Name())
	return string(content)
}

// Remove deletes the folder.
func (box *Container) Remove() {
	box.Log.Close()
	os.RemoveAll(box.dir)
}
