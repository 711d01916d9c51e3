// Package gittest builds repositories with the real git, and serves them on loopback.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// Repo is a repository with a work tree, on the branch main.
type Repo struct {
	Dir string

	t        testing.TB
	git      string
	releases int
	requests atomic.Int64
}

// New makes an empty repository that lasts as long as the test.
func New(t testing.TB) *Repo {
	t.Helper()
	repo := &Repo{Dir: filepath.Join(t.TempDir(), "modules"), t: t, git: testkit.Program(t, "git")}
	repo.check(os.Mkdir(repo.Dir, 0o755))
	repo.Git("init", "--quiet", "--initial-branch=main")
	return repo
}

// NewWritable is New for a repository that takes pushes, and checks their objects.
func NewWritable(t testing.TB) *Repo {
	t.Helper()
	repo := New(t)
	for key, value := range map[string]string{"http.receivepack": "true", "receive.fsckObjects": "true", "receive.denyNonFastForwards": "true"} {
		repo.Git("config", key, value)
	}
	return repo
}

// Files returns what a revision holds below a folder, by path from the top.
func (r *Repo) Files(revision, dir string) map[string][]byte {
	r.t.Helper()
	files := map[string][]byte{}
	for name := range strings.SplitSeq(r.Git("ls-tree", "-r", "-z", "--name-only", revision, dir), "\x00") {
		if name != "" {
			files[name] = r.output("show", revision+":"+name)
		}
	}
	return files
}

// Write puts files in the work tree. One that starts with #! is executable.
func (r *Repo) Write(files map[string]string) {
	r.t.Helper()
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		r.check(os.WriteFile(r.clear(name), []byte(content), mode))
	}
}

// Remove takes files and folders out of the work tree.
func (r *Repo) Remove(paths ...string) {
	r.t.Helper()
	for _, name := range paths {
		r.check(os.RemoveAll(filepath.Join(r.Dir, name)))
	}
}

// Symlink puts a link at path.
func (r *Repo) Symlink(path, target string) {
	r.t.Helper()
	r.check(os.Symlink(target, r.clear(path)))
}

// Release commits the work tree and tags it. Every second tag is annotated.
func (r *Repo) Release(tag string) {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", tag)
	r.releases++
	if r.releases%2 == 0 {
		r.Git("tag", "--message", tag, tag)
	} else {
		r.Git("tag", tag)
	}
}

// Git runs git in the work tree, and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return strings.TrimSpace(string(r.output(args...)))
}

func (r *Repo) output(args ...string) []byte {
	r.t.Helper()
	cmd := exec.Command(r.git, args...)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = r.Dir, isolatedEnv(), &complaints
	output, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &complaints)
	}
	return output
}

// isolatedEnv keeps out the user's settings, and the repository of a git hook.
func isolatedEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.org",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.org",
		"GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=gc.auto", "GIT_CONFIG_VALUE_0=0",
		"GIT_CONFIG_KEY_1=maintenance.auto", "GIT_CONFIG_VALUE_1=false",
	}
}

// clear makes room for a new file, and returns its path.
func (r *Repo) clear(name string) string {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	r.check(os.RemoveAll(path))
	r.check(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (r *Repo) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
