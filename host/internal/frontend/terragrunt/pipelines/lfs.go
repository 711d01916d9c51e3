package pipelines

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// findPointers notes the files that git checked out as Git LFS pointers, as it does without git-lfs.
func (t *tree) findPointers(ctx context.Context, env []string) error {
	listed, err := clone{t.top, env}.git(ctx, "ls-files", "-z", ":(attr:filter=lfs)")
	for name := range strings.SplitSeq(listed, "\x00") {
		file := filepath.Join(t.top, name)
		if info, err := os.Stat(file); err != nil || info.Size() > bundle.LargestPointer {
			continue
		}
		if content, _ := os.ReadFile(file); bundle.IsPointer(content) {
			t.pointers = append(t.pointers, t.name(file))
		}
	}
	return err
}

// checkPointers refuses a unit that would read a pointer in place of a file.
func (t *tree) checkPointers(unit string) (diags diag.List) {
	for _, file := range t.pointers {
		if cause := causeOf(file, unit, t, t); cause != "" && cause != MayRead {
			diags.Add(diag.Pos{File: file}, "this file of "+unit+" is a Git LFS pointer", "install git-lfs and run `git lfs install`, so that git fetches its content")
		}
	}
	return diags
}
