package identity_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/identity"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@localhost", "-c", "commit.gpgsign=false"}, args...)...)
	cmd.Dir = dir
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, said)
	}
}

func newRepository(t *testing.T) string {
	dir := t.TempDir()
	git(t, dir, "init")
	git(t, dir, "commit", "--allow-empty", "-m", dir)
	return dir
}

func cloneOf(t *testing.T, origin string, flags ...string) string {
	dir := t.TempDir()
	git(t, dir, append([]string{"clone", "file://" + origin, "."}, flags...)...)
	return dir
}

func copyAt(worktree, content string) identity.Copy {
	return identity.Copy{Root: worktree, Worktree: worktree, Content: func() string { return content }, HoldsRival: func(string) bool { return false }}
}

func TestAProjectIsKnownWhereverItGoes(t *testing.T) {
	origin := newRepository(t)
	recorded := copyAt(cloneOf(t, origin), "first").Describe(t.Context())
	for range 3 {
		git(t, origin, "commit", "--allow-empty", "-m", "later")
	}
	sameAddress := cloneOf(t, origin, "--depth=1")
	renamed := filepath.Join(t.TempDir(), "renamed")
	expect.OK(t, os.Rename(origin, renamed))

	moved := copyAt(cloneOf(t, renamed), "first")
	moved.Root = filepath.Join(moved.Worktree, "infra")
	otherBranch := copyAt(sameAddress, "changed")
	otherBranch.Root = filepath.Join(sameAddress, "infra")
	fork := cloneOf(t, renamed)
	git(t, fork, "config", "remote.origin.url", "https://example.org/new.git")
	neighbour := moved
	neighbour.HoldsRival = func(dir string) bool { return dir == "." }
	for name, test := range map[string]struct {
		copy identity.Copy
		same identity.Match
	}{
		"a shallow clone":                         {copyAt(sameAddress, "changed"), identity.Yes},
		"a renamed repository":                    {copyAt(cloneOf(t, renamed), "changed"), identity.Yes},
		"a shallow clone of a renamed repository": {copyAt(cloneOf(t, renamed, "--depth=1"), "changed"), identity.Yes},
		"moved within its repository":             {moved, identity.Yes},
		"an export with the same units":           {copyAt(t.TempDir(), "first"), identity.Yes},
		"an export with other units":              {copyAt(t.TempDir(), "changed"), identity.No},
		"another project of the repository":       {neighbour, identity.No},
		"another folder, with other units":        {otherBranch, identity.No},
		"the same history at a new address":       {copyAt(fork, "changed"), identity.Likely},
		"another repository with the same units":  {copyAt(newRepository(t), "first"), identity.No},
		"a shallow clone of another":              {copyAt(cloneOf(t, newRepository(t), "--depth=1"), "first"), identity.No},
	} {
		expect.Equal(t, name, test.copy.Match(t.Context(), test.copy.Describe(t.Context()), recorded), test.same)
	}
}

func TestANameDecidesWhereBothHaveOne(t *testing.T) {
	here := copyAt(t.TempDir(), "same")
	here.Name = "shop"
	mine := here.Describe(t.Context())
	expect.Equal(t, "the same name", here.Match(t.Context(), mine, identity.Project{Name: "shop"}), identity.Yes)
	other := mine
	other.Name = "billing"
	expect.Equal(t, "another name", here.Match(t.Context(), mine, other), identity.No)
}

func TestAnAddressIsRecordedWithoutItsLoginOrProtocol(t *testing.T) {
	dir := newRepository(t)
	for _, address := range []string{"https://ci:a-token@Example.org/acme/infra.git", "git@example.org:acme/infra.git", "ssh://git@example.org:22/acme/infra/"} {
		git(t, dir, "config", "remote.origin.url", address)
		expect.Equal(t, address, copyAt(dir, "").Describe(t.Context()).Repositories, []string{"example.org/acme/infra"})
	}
}
