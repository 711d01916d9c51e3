package apiserver

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"time"
)

// tethered runs a program until its standard input ends, which it does even if the test is killed.
const tethered = `exec 3<&0; (read _ <&3; kill -9 $$) >/dev/null 2>&1 & exec "$@"`

// PollPause is the time between two looks at the server.
const PollPause = 25 * time.Millisecond

type process struct {
	name   string
	tether io.Closer
	output bytes.Buffer
	done   chan struct{}
}

func (c *Cluster) run(program string, args ...string) (err error) {
	p := &process{name: program, done: make(chan struct{})}
	cmd := exec.Command("sh", append([]string{"-c", tethered, "sh", program}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.dir, []string{"PATH=/usr/bin:/bin"}, &p.output, &p.output
	if p.tether, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Its output says more than its status.
	}()
	c.processes = append(c.processes, p)
	return nil
}

func (p *process) stop() {
	p.tether.Close()
	<-p.done
}

// Until waits for a condition, unless a process ends first.
func (c *Cluster) Until(condition func() bool) error {
	for !condition() {
		for _, p := range c.processes {
			select {
			case <-p.done:
				return fmt.Errorf("%s ended:\n%s", p.name, &p.output)
			case <-time.After(PollPause):
			}
		}
	}
	return nil
}

func freePorts(count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
