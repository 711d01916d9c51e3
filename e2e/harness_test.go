// Package e2e runs the built terrace with its real plugins, real git and real OpenTofu.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// world is a user's machine: a config folder, a home and a module source.
type world struct {
	t *testing.T
	// dir holds config.yaml, and commands run in it.
	dir  string
	home string
	// buckets is the local backend's folder, which several machines share.
	buckets string
	env     []string
	repo    *gittest.Repo
	url     string
	// cloud is the backend that configure names.
	cloud string
	// spy is the tofu on the PATH.
	spy testkit.TofuSpy
}

// newWorld returns a world whose source has the modules test/app and test/other at v1.0.0.
func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t, repo: gittest.New(t), buckets: t.TempDir(), cloud: "local"}
	w.repo.Write(map[string]string{
		"providers/base.tf":             baseFile,
		"modules/test/app/main.tf":      appModule,
		"modules/test/app/outputs.tf":   appOutputs,
		"modules/test/other/main.tf":    appModule,
		"modules/test/other/outputs.tf": appOutputs,
	})
	w.repo.Release("v1.0.0")
	w.url = w.repo.ServeHTTP()
	w.setUpMachine()
	return w
}

// otherMachine shares the bucket and the source, and nothing else.
func (w *world) otherMachine() *world {
	other := *w
	other.setUpMachine()
	return &other
}

func (w *world) setUpMachine() {
	t := w.t
	w.dir, w.home = t.TempDir(), filepath.Join(t.TempDir(), "home")
	w.spy = testkit.NewTofuSpy(t)
	var plugins []string
	for _, pkg := range []string{"./plugins/local/cmd/terrace-plugin-local", "./plugins/sources/git/cmd/terrace-plugin-git"} {
		plugins = append(plugins, filepath.Dir(testkit.Build(t, pkg)))
	}
	w.env = testkit.PrependPath(testkit.TofuEnv(t), w.spy.Dir)
	w.env = append(w.env, "TERRACE_HOME="+w.home, "TERRACE_PLUGIN_PATH="+strings.Join(plugins, ":"), "LOCAL_DIR="+w.buckets, "TERRACE_JOBS=4", "TERRACE_RETRY_TIME=2s")
	// Collections are a good part of what a short process costs.
	w.env = append(w.env, "GOGC=400")
	// A host with the race detector would sleep for a second as it exits.
	w.env = append(w.env, "GORACE=atexit_sleep_ms=0")
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// write puts a file in the config's folder.
func (w *world) write(name, content string) {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	w.check(os.MkdirAll(filepath.Dir(path), 0o755))
	w.check(os.WriteFile(path, []byte(content), 0o644))
}

// configure writes config.yaml for the environment dev, with these steps.
func (w *world) configure(steps ...string) {
	w.t.Helper()
	w.configureWith("", steps...)
}

// configureWith adds text right after the source's url.
func (w *world) configureWith(more string, steps ...string) {
	w.t.Helper()
	w.write("config.yaml", fmt.Sprintf("prefix: dev\ncloud: %s\nsources:\n  - url: %s\n%s\nsteps:\n%s", w.cloud, w.url, more, strings.Join(steps, "")))
}

// step returns a step with one module called m. Its inputs and its further keys are in flow style.
func step(name, module, inputs string, keys ...string) string {
	keys = append([]string{"name: " + name, "type: terraform"}, keys...)
	return fmt.Sprintf("  - {%s, modules: [{name: m, source: test/%s, inputs: {%s}}]}\n", strings.Join(keys, ", "), module, inputs)
}

// release publishes changed files as a new version.
func (w *world) release(tag string, files map[string]string) {
	w.t.Helper()
	w.repo.Write(files)
	w.repo.Release(tag)
}

// result is how a command ended.
type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	code           int
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Build(w.t, "./host/cmd/terrace"), args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

// process is a command that runs in the background, in a process group of its own.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{}
	// drained, if set, is closed once all output has been read.
	drained chan struct{}
}

func (w *world) start(args ...string) *process {
	w.t.Helper()
	return w.launch(w.command(args...))
}

func (w *world) launch(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{t: w.t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &p.stdout, &p.stderr, &syscall.SysProcAttr{Setpgid: true}
	}
	w.check(cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // The exit status is read from ProcessState.
	}()
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.done
	})
	return p
}

func (p *process) wait() result {
	<-p.done
	if p.drained != nil {
		<-p.drained
	}
	return result{t: p.t, args: p.cmd.Args[1:], stdout: p.stdout.String(), stderr: p.stderr.String(), code: p.cmd.ProcessState.ExitCode()}
}

// until waits for a condition, and fails if the process ends first.
func (p *process) until(what string, condition func() bool) {
	p.t.Helper()
	for !condition() {
		select {
		case <-p.done:
			if !condition() {
				p.t.Fatalf("terrace ended before %s:\n%s%s", what, p.stdout.String(), p.stderr.String())
			}
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (p *process) untilSaid(text string) {
	p.t.Helper()
	p.until("it said "+text, func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), text) })
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// exits runs a command, which must end with this status.
func (w *world) exits(code int, args ...string) result {
	w.t.Helper()
	return w.start(args...).wait().exited(code)
}

// ok runs a command, which must succeed.
func (w *world) ok(args ...string) result {
	w.t.Helper()
	return w.exits(0, args...)
}

func (r result) exited(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("terrace %s: exit status %d, want %d\n%s%s", strings.Join(r.args, " "), r.code, code, r.stdout, r.stderr)
	}
	return r
}

// says wants each phrase on one of the two streams.
func (r result) says(phrases ...string) result {
	r.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(r.stdout+r.stderr, phrase) {
			r.t.Errorf("terrace %s does not say %q:\n%s%s", strings.Join(r.args, " "), phrase, r.stdout, r.stderr)
		}
	}
	return r
}

// omits wants each phrase on neither stream.
func (r result) omits(phrases ...string) result {
	r.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.stdout+r.stderr, phrase) {
			r.t.Errorf("terrace %s says %q:\n%s%s", strings.Join(r.args, " "), phrase, r.stdout, r.stderr)
		}
	}
	return r
}

func decode[T any](r result) T {
	r.t.Helper()
	var decoded T
	if err := json.Unmarshal([]byte(r.stdout), &decoded); err != nil {
		r.t.Fatalf("terrace %s printed no JSON: %v\n%s", strings.Join(r.args, " "), err, r.stdout)
	}
	return decoded
}

// tofuRuns returns the steps in which tofu ran a command since the last call, sorted.
func (w *world) tofuRuns() map[string][]string {
	w.t.Helper()
	return w.spy.Runs()
}

// object returns the path of an object in dev's bucket.
func (w *world) object(key string) string { return filepath.Join(w.buckets, "buckets", "dev", key) }

func (w *world) read(path string) string {
	w.t.Helper()
	content, err := os.ReadFile(path)
	w.check(err)
	return string(content)
}

// tree returns every file below a folder, by its relative path.
func (w *world) tree(root string) map[string]string {
	w.t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[strings.TrimPrefix(path, root+"/")] = w.read(path)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		w.check(err)
	}
	return files
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
