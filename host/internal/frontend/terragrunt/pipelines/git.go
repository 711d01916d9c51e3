package pipelines

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

const fetchAdvice = "fetch the whole history: `fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` on GitLab, or `git fetch --unshallow`"

// clone is a git work tree, which is read through the git program.
type clone struct {
	top string
	env []string
}

// output runs a program. Its error holds what the program complained of.
func output(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &complaints
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, bytes.TrimSpace(complaints.Bytes()))
	}
	return string(printed), nil
}

// openClone also returns the path of dir within the clone.
func openClone(ctx context.Context, dir string, env []string) (c clone, within string, err error) {
	c = clone{top: dir, env: env}
	found, err := c.git(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return c, "", diag.Errorf(diag.Pos{}, "run this in a clone of the Terragrunt repository, with git installed", "%v", err)
	}
	c.top, within, _ = strings.Cut(found, "\n")
	return c, within, nil
}

func (c clone) git(ctx context.Context, args ...string) (string, error) {
	printed, err := output(ctx, c.top, c.env, "git", args...)
	return strings.TrimSuffix(printed, "\n"), err
}

// commit returns "" for a name that leads to no commit of this clone.
func (c clone) commit(ctx context.Context, name string) string {
	id, _ := c.git(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
	return id
}

// branch prefers the remote's branch to the local one.
func (c clone) branch(ctx context.Context, name string) string {
	return cmp.Or(c.commit(ctx, "refs/remotes/origin/"+name), c.commit(ctx, "refs/heads/"+name))
}

// remoteBranch asks origin, and returns "" if that cannot be done.
func (c clone) remoteBranch(ctx context.Context, name string) string {
	listed, _ := c.git(ctx, "ls-remote", "--end-of-options", "origin", "refs/heads/"+name)
	for line := range strings.Lines(listed) {
		if id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t"); ref == "refs/heads/"+name {
			return id
		}
	}
	return ""
}

func (c clone) shallow(ctx context.Context) bool {
	answer, _ := c.git(ctx, "rev-parse", "--is-shallow-repository")
	return answer == "true"
}

// lacks is the error for something that is not in the history.
func (c clone) lacks(ctx context.Context, what, fix string) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.shallow(ctx):
		return diag.Errorf(diag.Pos{}, fetchAdvice, "this clone is shallow, and lacks %s", what)
	}
	return diag.Errorf(diag.Pos{}, fix, "this clone lacks %s", what)
}

// contains says whether older is newer itself or one of its ancestors.
func (c clone) contains(ctx context.Context, newer, older string) bool {
	_, err := c.git(ctx, "merge-base", "--is-ancestor", "--end-of-options", older, newer)
	return err == nil
}

func (c clone) mergeBase(ctx context.Context, a, b string) (string, error) {
	base, err := c.git(ctx, "merge-base", a, b)
	if err != nil {
		return "", c.lacks(ctx, fmt.Sprintf("a commit that %s and %s share", Short(a), Short(b)), "name a base on the same history")
	}
	return base, nil
}

// changedFiles names them from the top. With no base, it names every file.
func (c clone) changedFiles(ctx context.Context, base, head string) ([]string, error) {
	args := []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", base, head}
	if base == "" {
		args = []string{"ls-tree", "-r", "-z", "--name-only", head}
	}
	listed, err := c.git(ctx, args...)
	return strings.FieldsFunc(listed, func(r rune) bool { return r == 0 }), err
}

// renames maps the old names of files to their new ones, as git guesses them.
func (c clone) renames(ctx context.Context, base, head string) (map[string]string, error) {
	listed, err := c.git(ctx, "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R", base, head)
	renamed := map[string]string{}
	for fields := range slices.Chunk(strings.Split(listed, "\x00"), 3) {
		if len(fields) == 3 {
			renamed[fields[1]] = fields[2]
		}
	}
	return renamed, err
}

// Short abbreviates a commit's id.
func Short(commit string) string { return commit[:min(len(commit), 10)] }

// has says whether a commit has a file, which is named from the top.
func (c clone) has(ctx context.Context, commit, file string) bool {
	_, err := c.git(ctx, "cat-file", "-e", commit+":"+file)
	return err == nil
}
