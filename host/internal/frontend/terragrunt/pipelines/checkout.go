package pipelines

import (
	"context"
	"errors"
	"os"
)

// checkOut makes a work tree, and not a copy, because Terragrunt asks git for the repository's top.
func (c clone) checkOut(ctx context.Context, commit, dir string) error {
	plain := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.sparseCheckout=false"}
	if _, err := c.git(ctx, append(plain, "worktree", "add", "--quiet", "--force", "--force", "--detach", dir, commit)...); err != nil {
		return err
	}
	if !isFile(dir + "/.gitmodules") {
		return nil
	}
	gitDir, err := c.git(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	return clone{top: dir, env: c.env}.checkOutSubmodules(ctx, gitDir, nil)
}

func (c clone) removeCheckout(ctx context.Context, dir string) error {
	_, err := c.git(context.WithoutCancel(ctx), "worktree", "remove", "--force", "--force", dir)
	if err != nil && isDir(dir) {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}
