package cloudjob

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/memory"
	"github.com/terrace-iac/terrace/sdk"
)

const engineName = "charts"

func TestMain(m *testing.M) {
	if err := os.Setenv(retry.LimitEnv, "500ms"); err != nil {
		panic(err)
	}
	m.Run()
}

// cloud runs each job in a goroutine, with an environment and a home of its own.
type cloud struct {
	sdk.Environment
	sdk.Secrets
	t      *testing.T
	bucket *memory.Backend
	engine *engine
	// onStart, if set, takes the place of starting a job. serve does the job's work.
	onStart func(id sdk.JobID, serve func() error) error
	// onStatus, if set, is told of each question about a job that the cloud does not list.
	onStatus func(sdk.JobID)
	// hidden has the names of files whose next read fails.
	hidden sync.Map

	mu       sync.Mutex
	statuses map[sdk.JobID]sdk.JobStatus
	running  sync.WaitGroup
}

func newCloud(t *testing.T) *cloud {
	c := &cloud{t: t, bucket: memory.New(), engine: &engine{}, statuses: map[sdk.JobID]sdk.JobStatus{}}
	c.Environment = c.bucket
	c.bucket.Capabilities = []sdk.Capability{sdk.CanRunJobs}
	c.bucket.Extend = func(sdk.Environment) sdk.Environment { return c }
	return c
}

func (c *cloud) open() *environment.Environment {
	path := filepath.Join(c.t.TempDir(), "config.yaml")
	expect.OK(c.t, os.WriteFile(path, []byte("prefix: dev\ncloud: memory\nsources: [{url: 'https://example.org/modules'}]\nsteps: []\n"), 0o600))
	env, err := environment.Open(c.t.Context(), environment.Options{
		ConfigPath: path, Home: c.t.TempDir(), Secrets: mask.New(),
		Cloud:     environment.Selection{Getenv: func(string) string { return "" }},
		InProcess: map[string]sdk.Plugin{"memory": {Backend: c.bucket}, engineName: {Engine: c.engine}, "kubernetes": {Store: rebuiltCluster{}}},
	})
	expect.OK(c.t, err)
	c.t.Cleanup(func() {
		c.running.Wait()
		env.Close()
	})
	return env
}

func (*cloud) PrepareJobs(context.Context, sdk.Setup) error { return nil }

func (*cloud) EndJob(context.Context, sdk.JobID) error { return nil }

func (c *cloud) StartJob(_ context.Context, id sdk.JobID, job sdk.Job) error {
	env := c.open()
	// The arguments end with STEP ID SHA256 --leased=BOOL.
	last := len(job.Args) - 1
	ticket := Ticket{JobID: id, Request: job.Args[last-1], Leased: job.Args[last] == "--leased=true"}
	serve := func() error {
		c.setStatus(id, sdk.JobStatus{URL: "https://example.org/" + id.ID})
		defer c.setStatus(id, sdk.JobStatus{Ended: true})
		return Serve(context.Background(), env, ticket, io.Discard)
	}
	if c.onStart != nil {
		return c.onStart(id, serve)
	}
	c.setStatus(id, sdk.JobStatus{URL: "https://example.org/" + id.ID})
	c.running.Go(func() { _ = serve() }) // The host reads a failure from the job's result.
	return nil
}

func (c *cloud) setStatus(id sdk.JobID, status sdk.JobStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.statuses[id] = status
}

func (c *cloud) JobStatus(_ context.Context, id sdk.JobID) (sdk.JobStatus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	status, found := c.statuses[id]
	if found {
		return status, nil
	}
	if c.onStatus != nil {
		c.onStatus(id)
	}
	return status, sdk.ErrNotFound
}

func (c *cloud) hideOnce(names ...string) {
	for _, name := range names {
		c.hidden.Store(name, true)
	}
}

func (c *cloud) Get(ctx context.Context, key string) (io.ReadCloser, sdk.Object, error) {
	if _, hidden := c.hidden.LoadAndDelete(filepath.Base(key)); hidden {
		return nil, sdk.Object{}, sdk.ErrNotFound
	}
	return c.Environment.Get(ctx, key)
}

// jobFiles lists what jobs have in the bucket.
func (c *cloud) jobFiles() (keys []string) {
	for key := range c.bucket.Objects() {
		if strings.HasPrefix(key, sdk.JobFolder) {
			keys = append(keys, key)
		}
	}
	return keys
}

// tamper changes each of the jobs' files of that name.
func (c *cloud) tamper(name string) {
	for _, key := range c.jobFiles() {
		if strings.HasSuffix(key, "/"+name) {
			c.bucket.Set(key, c.bucket.Objects()[key]+" ")
		}
	}
}

// engine plans one addition, and has a secret output.
type engine struct {
	sdk.Engine
	// duringApply, if set, gives the apply's error.
	duringApply func(context.Context) error

	mu    sync.Mutex
	calls []string
}

func (e *engine) note(call string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = append(e.calls, call)
}

func (e *engine) called() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.calls)
}

func (e *engine) Plan(_ context.Context, _ sdk.Step, log io.Writer) (sdk.Plan, error) {
	e.note("plan")
	_, err := io.WriteString(log, "logging in with hunter22\n")
	return sdk.Plan{Changes: []sdk.Change{{Address: "app", Action: sdk.ActionAdd, After: []byte("1")}}, Private: []byte("the saved plan")}, err
}

func (e *engine) Apply(ctx context.Context, _ sdk.Step, saved sdk.Plan, _ io.Writer) (map[string]sdk.Output, error) {
	e.note("apply " + string(saved.Private))
	if e.duringApply != nil {
		if err := e.duringApply(ctx); err != nil {
			return nil, err
		}
	}
	return map[string]sdk.Output{"token": {Value: []byte(`"fresh-token"`), Sensitive: true}}, nil
}

// host is a command that has opened the step net.
type host struct {
	executor.Session
	runner   *Runner
	log      bytes.Buffer
	phases   []string
	warnings []string
}

func (c *cloud) newRunner() *Runner {
	runner := NewRunner(c.open(), Options{Limit: time.Hour, Notice: func(string) {}})
	empty := program{SHA256: digest(nil), open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil }}
	for _, stepType := range []string{engineName, config.TypeUnit} {
		_, err := runner.programs.Get(stepType, func() (programs, error) { return programs{Terrace: empty, Backend: empty}, nil })
		expect.OK(c.t, err)
	}
	return runner
}

func (c *cloud) newHost() *host {
	h := &host{runner: c.newRunner()}
	spec := bundle.Spec{Prefix: "dev", Step: "net", Type: engineName, Secrets: []string{"hunter22"}}
	packed, err := bundle.Write(filepath.Join(c.t.TempDir(), "bundle"), spec)
	expect.OK(c.t, err)
	watcher := executor.Watcher{
		Log:   &h.log,
		Phase: func(name string) { h.phases = append(h.phases, name) },
		Link:  func(string) {},
		Warn:  func(text string) { h.warnings = append(h.warnings, text) },
	}
	h.Session, err = h.runner.Open(c.t.Context(), executor.Work{Watcher: watcher, Step: "net", Bundle: packed})
	expect.OK(c.t, err)
	return h
}
