package pipelines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// stackManifest is Terragrunt's note of the files that it has copied.
const stackManifest = ".terragrunt-stack-manifest"

// generateStacks writes their units into the checkout. It takes the stacks' credentials only if it fails without.
func (d discovery) generateStacks(ctx context.Context) error {
	files, err := clone{d.top, d.env}.git(ctx, "ls-files", "--recurse-submodules", "--", "*"+stackFile)
	if err != nil || files == "" {
		return err
	}
	// Before any are generated, so that it lists only those that the commit has.
	found, err := d.find(ctx, d.env)
	if err != nil {
		return err
	}
	if _, _, err := d.terragrunt(ctx, d.root, d.env, "stack", "generate"); err == nil {
		return nil
	}
	var stacks []string
	for _, entry := range found.entries {
		if entry.Type == "stack" {
			stacks = append(stacks, entry.Path)
		}
	}
	refusal, failure := d.withCredentials(ctx, stacks, func(credentials, stacks []string) error {
		for _, stack := range stacks {
			if _, _, err := d.terragrunt(ctx, filepath.Join(d.root, stack), slices.Concat(d.env, credentials), "stack", "generate"); err != nil {
				return fmt.Errorf("the stack %s of commit %s cannot be generated: %w", stack, Short(d.commit), err)
			}
		}
		return nil
	})
	if failure != nil {
		d.ungenerated = errors.Join(failure, refusal)
	}
	return context.Cause(ctx)
}

// changedInStacks names the files below stacks that differ between two commits. Git does not know those that are generated.
func changedInStacks(head, base *tree) ([]string, error) {
	seen := map[string]bool{}
	var changed []string
	for _, t := range []*tree{head, base} {
		for _, stack := range t.stacks {
			err := fs.WalkDir(os.DirFS(t.root), stack, func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() || seen[name] || entry.Name() == stackManifest || entry.Name() == ".git" {
					return err
				}
				seen[name] = true
				now, isThere := head.content(name)
				before, wasThere := base.content(name)
				if isThere != wasThere || !bytes.Equal(now, before) {
					changed = append(changed, name)
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return changed, nil
}

// content leaves out the checkout's own path, which a stack's values can hold.
func (t *tree) content(name string) (_ []byte, exists bool) {
	content, err := os.ReadFile(filepath.Join(t.root, name))
	return bytes.ReplaceAll(content, []byte(t.top), nil), err == nil
}
