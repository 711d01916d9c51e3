package jobtest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// untilInputEnds ends the server, and removes its home, with the test's process too, however that dies.
const untilInputEnds = `exec 3<&0
home=$(mktemp -d) || exit
HOME=$home TMPDIR=$home "$0" "$@" >&2 &
server=$!
exec >/dev/null 2>&1
read -r _ <&3
kill -9 $server
wait
rm -rf "$home"`

// Server is an emulator, which ends with the test's process at the latest.
type Server struct {
	// Announced is the rest of the line in which it said that it is ready.
	Announced string

	cmd   *exec.Cmd
	input io.Closer
}

// Serve starts an emulator in an empty home, and waits for a line of its output that holds ready.
func Serve(env []string, ready, program string, args ...string) (*Server, error) {
	return ServeAs(nil, env, ready, program, args...)
}

// ServeAs is [Serve] as another user. With nil, it is this process's.
func ServeAs(user *syscall.Credential, env []string, ready, program string, args ...string) (*Server, error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", untilInputEnds, program}, args...)...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	if user != nil {
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: user}
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	server := &Server{cmd: cmd, input: input}
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, rest, found := strings.Cut(lines.Text(), ready); found {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			server.Announced = strings.TrimSpace(rest)
			return server, nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	server.Stop()
	return nil, fmt.Errorf("%s did not start:\n%s", program, &said)
}

// Stop returns once the emulator has ended.
func (s *Server) Stop() {
	s.input.Close()
	_ = s.cmd.Wait()
}

// FreePorts returns different ports on loopback, for a server that cannot choose its own.
func FreePorts(count int) (ports []string, err error) {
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
