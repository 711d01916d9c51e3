package testkit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// TofuSpy is a tofu that notes each of its runs, and then becomes the real one.
type TofuSpy struct {
	// Dir belongs first on the PATH.
	Dir string
	t   testing.TB
}

// NewTofuSpy returns a spy that has seen nothing yet.
func NewTofuSpy(t testing.TB) TofuSpy {
	t.Helper()
	spy := TofuSpy{Dir: t.TempDir(), t: t}
	WriteScript(t, filepath.Join(spy.Dir, "tofu"), fmt.Sprintf("echo \"${PWD##*/} $*\" >>'%s'\nexport %s\nexec '%s' \"$@\"\n",
		spy.Log(), strings.Join(ShortRun, " "), Program(t, "tofu")))
	return spy
}

// Log is the file with a line for each run: the name of its folder, and its arguments.
func (s TofuSpy) Log() string { return filepath.Join(s.Dir, "calls") }

// Runs returns, by command, the folders in which tofu ran since the last call, sorted.
func (s TofuSpy) Runs() map[string][]string {
	s.t.Helper()
	content, err := os.ReadFile(s.Log())
	if err == nil {
		err = os.Remove(s.Log())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.t.Fatal(err)
	}
	runs := map[string][]string{}
	for line := range strings.Lines(string(content)) {
		words := strings.Fields(line)
		runs[words[1]] = append(runs[words[1]], words[0])
		slices.Sort(runs[words[1]])
	}
	return runs
}

// WriteScript writes an executable for sh.
func WriteScript(t testing.TB, path, body string) {
	t.Helper()
	// A child forked while the script is open for writing would make it fail as "text file busy".
	syscall.ForkLock.Lock()
	err := os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o755)
	syscall.ForkLock.Unlock()
	if err != nil {
		t.Fatal(err)
	}
}

// PrependPath returns an environment with a folder first on its PATH.
func PrependPath(env []string, dir string) []string {
	env = slices.Clone(env)
	for i, variable := range env {
		if path, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			env[i] = "PATH=" + dir + string(os.PathListSeparator) + path
		}
	}
	return env
}
