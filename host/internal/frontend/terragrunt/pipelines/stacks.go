package pipelines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// stackManifest is Terragrunt's note of the files that it has copied.
	stackManifest = ".terragrunt-stack-manifest"
	// stackFolder is where it puts them, unless the stack says otherwise.
	stackFolder = ".terragrunt-stack"
	valuesFile  = "terragrunt.values.hcl"
)

// generateStacks writes their units into the checkout. It takes the stacks' credentials only if it fails without.
func (d discovery) generateStacks(ctx context.Context) error {
	// Not from `find`, since a filter may leave out a stack and keep its units.
	files, err := clone{d.root, d.env}.git(ctx, "ls-files", "-z", "--recurse-submodules", "--", "*"+stackFile)
	if err != nil {
		return err
	}
	for file := range strings.SplitSeq(files, "\x00") {
		if path.Base(file) == stackFile {
			d.stacks = append(d.stacks, path.Dir(file))
		}
	}
	if len(d.stacks) == 0 {
		return nil
	}
	_, _, failure := d.terragrunt(ctx, d.root, d.env, "stack", "generate")
	if failure == nil {
		return nil
	}
	return d.generateWithCredentials(ctx, failure)
}

// generateWithCredentials takes one stack at a time, after all together have failed.
func (d discovery) generateWithCredentials(ctx context.Context, together error) error {
	found, err := d.find(ctx, d.env)
	if err != nil {
		return err
	}
	// Terragrunt also generates a stack that is not listed, unless the filter has type=stack.
	stacks := slices.DeleteFunc(slices.Clone(d.stacks), func(stack string) bool {
		isListed := slices.ContainsFunc(found.entries, func(entry *unit) bool { return entry.Path == stack })
		wasBegun := isDir(filepath.Join(d.root, stack, stackFolder)) || strings.Contains(together.Error(), stack+"/")
		return !isListed && !wasBegun
	})
	if len(stacks) == 0 {
		d.ungenerated = fmt.Errorf("the stacks of commit %s cannot be generated: %w", Short(d.commit), together)
		return nil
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
			err := filepath.WalkDir(filepath.Join(t.root, stack), func(file string, entry fs.DirEntry, err error) error {
				name := t.name(file)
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
