package plugin

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// hostEnv turns the test binary into a host, which a test can signal.
	hostEnv = "PLUGIN_TEST_HOST"
	// shortTimeout is for tests of a hang. It leaves a busy machine time to start a process.
	shortTimeout = 2 * time.Second
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(hostEnv); dir != "" {
		if err := actAsHost(dir); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Unsetenv(PathEnv)    //nolint:errcheck // Fails only on a malformed name.
	os.Unsetenv(TimeoutEnv) //nolint:errcheck // Likewise.
	os.Exit(m.Run())
}

// actAsHost makes a call, waits for a signal, makes another, and prints its input.
func actAsHost(dir string) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	ctx := context.Background()
	host, err := NewHost(Options{Dirs: []string{dir}})
	if err != nil {
		return err
	}
	defer host.Close()
	backend, err := host.Backend(ctx, "faulty")
	if err != nil {
		return err
	}
	environment, err := backend.Open(ctx, sdk.BackendConfig{Prefix: "dev"})
	if err != nil {
		return err
	}
	if err := environment.Prepare(ctx, sdk.Setup{}); err != nil {
		return err
	}
	<-signals
	if _, err := environment.Identity(ctx); err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, os.Stdin)
	return err
}

func wantMessage(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q:\n%v", phrase, err)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func newHost(t *testing.T, options Options) *Host {
	t.Helper()
	host, err := NewHost(options)
	expect.OK(t, err)
	t.Cleanup(host.Close)
	return host
}

// faulty steers the plugin in testdata, and checks at the end of the test that
// it left no process or socket.
type faulty struct {
	*testing.T
	dir, sockets, binDir string
}

func newFaulty(t *testing.T) faulty {
	binary := testkit.Build(t, "./host/internal/plugin/testdata/terrace-plugin-faulty")
	sockets, err := os.MkdirTemp("/tmp", "sockets")
	expect.OK(t, err)
	f := faulty{t, t.TempDir(), sockets, filepath.Dir(binary)}
	t.Setenv("FAULTY_DIR", f.dir)
	t.Setenv("TMPDIR", sockets)
	t.Cleanup(func() {
		defer os.RemoveAll(sockets)
		eventually(t, "every plugin process is gone", func() bool { return len(f.survivors()) == 0 })
		if left, _ := os.ReadDir(sockets); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
	return f
}

func (f faulty) host(options Options) *Host {
	options.Dirs = append(options.Dirs, f.binDir)
	options.Mask = strings.NewReplacer("s3cret", "***").Replace
	return newHost(f.T, options)
}

func (f faulty) open(host *Host) sdk.Environment {
	f.Helper()
	backend, err := host.Backend(f.Context(), "faulty")
	expect.OK(f.T, err)
	environment, err := backend.Open(f.Context(), sdk.BackendConfig{Prefix: "dev"})
	expect.OK(f.T, err)
	return environment
}

func (f faulty) order(call, fault string) {
	expect.OK(f.T, os.WriteFile(filepath.Join(f.dir, call), []byte(fault), 0o600))
}

// journal returns each line's event, process and group.
func (f faulty) journal() (lines [][]string) {
	content, _ := os.ReadFile(filepath.Join(f.dir, "journal"))
	for line := range strings.Lines(string(content)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func (f faulty) events() (events []string) {
	for _, line := range f.journal() {
		events = append(events, line[0])
	}
	return events
}

func (f faulty) wantEvents(want string) {
	f.Helper()
	if got := strings.Join(f.events(), " "); got != want {
		f.Errorf("the plugin saw %q, want %q", got, want)
	}
}

func (f faulty) await(event string) {
	f.Helper()
	eventually(f.T, "the plugin sees "+event, func() bool { return slices.Contains(f.events(), event) })
}

// survivors lists the live members of every group that the plugin was in.
func (f faulty) survivors() (alive []string) {
	table, err := exec.Command("ps", "-A", "-o", "pgid=,stat=,args=").Output()
	expect.OK(f.T, err)
	journal := f.journal()
	for row := range strings.Lines(string(table)) {
		columns := strings.Fields(row)
		if !strings.HasPrefix(columns[1], "Z") && slices.ContainsFunc(journal, func(line []string) bool { return line[2] == columns[0] }) {
			alive = append(alive, row)
		}
	}
	return alive
}
