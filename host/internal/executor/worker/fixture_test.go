package worker_test

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

const localBackend = "terraform {\n  backend \"local\" {}\n}\n"

// tree maps paths to content. "-> X" is a link to X, and "#!" starts an executable.
type tree map[string]string

func (tr tree) archive(w io.Writer) error {
	out := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(tr)) {
		header, content := &tar.Header{Name: name, Mode: 0o644}, tr[name]
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			header.Typeflag, header.Linkname, content = tar.TypeSymlink, target, ""
		} else if strings.HasPrefix(content, "#!") {
			header.Mode = 0o755
		}
		header.Size = int64(len(content))
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(out, content); err != nil {
			return err
		}
	}
	return out.Close()
}

func (tr tree) module(name, source, dir string) bundle.Module {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", map[string]string(tr)))
	return bundle.Module{Name: name, Source: source, Dir: dir, Digest: fmt.Sprintf("%x", digest), Archive: tr.archive}
}

func (tr tree) write(t *testing.T, dir string) string {
	t.Helper()
	for name, content := range tr {
		path := filepath.Join(dir, name)
		expect.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			expect.OK(t, os.Symlink(target, path))
		} else {
			expect.OK(t, os.WriteFile(path, []byte(content), 0o755))
		}
	}
	return dir
}

// repository commits the tree, tags it v1, and returns its URL.
func (tr tree) repository(t *testing.T) string {
	t.Helper()
	dir := tr.write(t, t.TempDir())
	runIn(t, dir, "sh", "-c", "git init -q && git add . && git commit -qm first && git tag v1")
	return "git::file://" + dir
}

// step is a step under test, with its own state and work folder.
type step struct {
	t    *testing.T
	job  worker.Job
	spec bundle.Spec
	// home is for the test's own files.
	home  string
	state string

	mu     sync.Mutex
	log    strings.Builder
	phases []string
}

func bothTools(t *testing.T, test func(t *testing.T, s *step)) {
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			s := newStep(t)
			s.job.Terraform = tool == "terraform"
			test(t, s)
		})
	}
}

func newStep(t *testing.T) *step {
	for _, pair := range testkit.TofuEnv(t) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	// A module that is cloned by mistake fails without reaching any host.
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	s := &step{t: t, home: t.TempDir(), spec: bundle.Spec{Prefix: "dev", Step: "net", Type: "terraform"}}
	s.state = filepath.Join(s.home, "bucket", "net", "terraform.tfstate")
	s.job = worker.Job{
		Dir:      filepath.Join(s.home, "work"),
		CacheDir: filepath.Join(s.home, "cache"),
		State:    sdk.StateAccess{Config: map[string]string{"path": s.state}},
		Secrets:  mask.New(),
		Log:      s,
		Phase: func(phase string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.phases = append(s.phases, phase)
		},
	}
	return s
}

func (s *step) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.IndexByte(string(line), '\n') != len(line)-1 {
		s.t.Errorf("the log got %q, which is not one whole line", line)
	}
	return s.log.Write(line)
}

func (s *step) tool() string {
	if s.job.Terraform {
		return "terraform"
	}
	return "tofu"
}

// set gives the step a main.tf, a backend block and a block for each module.
func (s *step) set(main string, modules ...bundle.Module) {
	for _, module := range modules {
		main += fmt.Sprintf("\nmodule %q {\n  source = %q\n}\n", module.Name, module.Source)
	}
	s.spec.Modules = modules
	s.spec.Files = bundle.Files{"main.tf": {Content: []byte(main)}, "provider.tf": {Content: []byte(localBackend)}}
}

func (s *step) include(name, content string) {
	s.spec.Files[name] = bundle.File{Content: []byte(content)}
}

func (s *step) bundled() worker.Job {
	s.t.Helper()
	job := s.job
	var err error
	job.Bundle, err = bundle.Write(filepath.Join(s.t.TempDir(), "bundle.tar.gz"), s.spec)
	expect.OK(s.t, err)
	return job
}

func (s *step) tryOpen() (*worker.Session, error) {
	s.t.Helper()
	s.phases = nil
	session, err := worker.Open(s.t.Context(), s.bundled())
	if err == nil {
		s.t.Cleanup(func() { expect.OK(s.t, session.Close()) })
	}
	return session, err
}

func (s *step) open() *worker.Session {
	s.t.Helper()
	session, err := s.tryOpen()
	expect.OK(s.t, err)
	return session
}

// planned opens the step and plans it.
func (s *step) planned() (*worker.Session, *plan.Plan) {
	s.t.Helper()
	session := s.open()
	result, err := session.Plan(s.t.Context(), worker.PlanOptions{})
	expect.OK(s.t, err)
	return session, result
}

// plan plans the step as a whole run would, and keeps its provider lock.
func (s *step) plan() *plan.Plan {
	s.t.Helper()
	session, result := s.planned()
	s.job.ProviderLock = session.ProviderLock()
	expect.OK(s.t, session.Close())
	return result
}

// apply plans and applies the step as a whole run would.
func (s *step) apply() plan.Outputs {
	s.t.Helper()
	session, _ := s.planned()
	outputs, err := session.Apply(s.t.Context())
	expect.OK(s.t, err)
	s.job.ProviderLock = session.ProviderLock()
	expect.OK(s.t, session.Close())
	return outputs
}

func (s *step) wantInit(want bool) {
	s.t.Helper()
	if got := slices.Contains(s.phases, worker.PhaseInit); got != want {
		s.t.Errorf("init ran: %t, want %t\n%s", got, want, s.log.String())
	}
}

func (s *step) path(name string) string { return filepath.Join(s.job.Dir, name) }

// gate makes a named pipe, at which a script and the test wait for each other.
func (s *step) gate(name string) string {
	s.t.Helper()
	path := filepath.Join(s.home, name)
	expect.OK(s.t, syscall.Mkfifo(path, 0o600))
	// Frees a script that a failed test left waiting.
	s.t.Cleanup(func() {
		if pipe, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
			pipe.Close()
		}
	})
	return path
}

// wrapTool puts a shell script before the tool, in which $REAL is the tool.
func (s *step) wrapTool(script string) {
	s.t.Helper()
	text := fmt.Sprintf("#!/bin/sh\nREAL=%q\n%s\nexec \"$REAL\" \"$@\"\n", testkit.Program(s.t, s.tool()), script)
	dir := tree{s.tool(): text}.write(s.t, s.t.TempDir())
	s.t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// recordCommands returns a function that gives the command lines since its last call.
func (s *step) recordCommands() func() []string {
	file := filepath.Join(s.home, "commands")
	s.wrapTool(fmt.Sprintf(`echo "$*" >> %q`, file))
	return func() []string {
		defer os.Remove(file)
		raw, _ := os.ReadFile(file)
		return strings.FieldsFunc(string(raw), func(r rune) bool { return r == '\n' })
	}
}

func subcommands(commands []string) string {
	var names []string
	for _, command := range commands {
		names = append(names, strings.Fields(command)[0])
	}
	return strings.Join(names, " ")
}

func provisioned(name, script string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  provisioner \"local-exec\" {\n    command = %q\n  }\n}\n", name, script)
}

func runIn(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	expect.OK(t, err)
	return string(content)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// filesHolding lists the regular files below dir that hold text.
func filesHolding(t *testing.T, dir, text string) []string {
	t.Helper()
	var found []string
	expect.OK(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(read(t, path), text) {
			found = append(found, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	}))
	return found
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("found %q in:\n%s", part, text)
		}
	}
}
