package jobtest

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
)

// untilInputEnds ends the server with the test's process too, however that dies.
const untilInputEnds = `exec 3<&0
"$0" "$@" >&2 &
server=$!
exec >/dev/null 2>&1
read -r _ <&3
kill -9 $server
wait`

// Serve starts an emulator for the length of a test. It returns the rest of
// the first line of its output that holds ready.
func Serve(t testing.TB, env []string, ready, program string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command("/bin/sh", append([]string{"-c", untilInputEnds, program}, args...)...)
	cmd.Env = env
	input, err := cmd.StdinPipe()
	if err != nil {
		return "", err
	}
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, rest, found := strings.Cut(lines.Text(), ready); found {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return strings.TrimSpace(rest), nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	return "", fmt.Errorf("%s did not start:\n%s", program, &said)
}
