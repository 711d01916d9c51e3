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

// pollPause is the time between two looks at the server.
const pollPause = 75 * time.Millisecond

// Processes are servers that start in one folder, and stop together.
type Processes struct {
	Dir     string
	running []*process
}

type process struct {
	name   string
	tether io.Closer
	output bytes.Buffer
	done   chan struct{}
}

// Run starts a program with an empty environment.
func (all *Processes) Run(program string, args ...string) (err error) {
	p := &process{name: program, done: make(chan struct{})}
	cmd := exec.Command("sh", append([]string{"-c", tethered, "sh", program}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = all.Dir, []string{"PATH=/usr/bin:/bin"}, &p.output, &p.output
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
	all.running = append(all.running, p)
	return nil
}

// Stop ends all, and waits for that.
func (all *Processes) Stop() {
	for _, p := range all.running {
		p.tether.Close()
		<-p.done
	}
}

// Ended returns the output of a process that no longer runs, as an error.
func (all *Processes) Ended() error {
	for _, p := range all.running {
		select {
		case <-p.done:
			return fmt.Errorf("%s ended:\n%s", p.name, &p.output)
		default:
		}
	}
	return nil
}

// Until waits for a condition, unless a process ends first.
func (all *Processes) Until(condition func() bool) error {
	for !condition() {
		if err := all.Ended(); err != nil {
			return err
		}
		time.Sleep(pollPause)
	}
	return nil
}

// FreePorts returns ports of 127.0.0.1 on which nothing listens now.
func FreePorts(count int) ([]string, error) {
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
