package awstest

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/jobtest"
)

// container stands for a build's: a shell that has only the build's variables.
type container struct {
	*jobtest.Container
	program string
	env     []string

	// shell is nil before the first command, and after one that ended it.
	shell    *shell
	commands int
}

func newContainer() (*container, error) {
	box, err := jobtest.NewContainer()
	if err != nil {
		return nil, err
	}
	return &container{Container: box}, nil
}

func (box *container) say(format string, args ...any) {
	fmt.Fprintf(box.Log, "[Container] %s %s\n", time.Now().UTC().Format("2006/01/02 15:04:05.000000"), fmt.Sprintf(format, args...))
}

// run returns a command's exit status. All commands share one shell, unless one ends it.
func (box *container) run(ctx context.Context, command string) (status int, err error) {
	box.commands++
	script := box.Path(fmt.Sprintf("command-%d.sh", box.commands))
	if err := os.WriteFile(script, []byte(command+"\n"), 0o600); err != nil {
		return 0, err
	}
	if box.shell == nil {
		if box.shell, err = box.startShell(); err != nil {
			return 0, err
		}
	}
	fmt.Fprintf(box.shell.input, ". %s </dev/null 9>&-; echo $? >&9\n", quote(script))
	select {
	case status = <-box.shell.statuses:
	case status = <-box.shell.exited:
		box.shell = nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return status, err
}

type shell struct {
	pid              int
	input            io.Writer
	statuses, exited chan int
}

func (box *container) startShell() (*shell, error) {
	statuses, statusWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer statusWriter.Close()
	cmd := box.Command(box.env, box.program, "-s")
	// Descriptor 9 leaves the low ones to the commands.
	cmd.ExtraFiles = []*os.File{9 - 3: statusWriter}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		statuses.Close()
		return nil, err
	}
	started := &shell{pid: cmd.Process.Pid, input: input, statuses: make(chan int, 1), exited: make(chan int, 1)}
	go func() {
		for status := 0; ; started.statuses <- status {
			if _, err := fmt.Fscanln(statuses, &status); err != nil {
				return
			}
		}
	}()
	go func() {
		status := jobtest.Wait(cmd)
		statuses.Close()
		started.exited <- status
	}()
	return started, nil
}

// kill ends every process of the build at once, as the end of a container does.
func (box *container) kill() {
	if box.shell == nil {
		box.Kill(0)
		return
	}
	box.Kill(box.shell.pid)
	<-box.shell.exited
}
