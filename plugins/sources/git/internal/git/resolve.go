package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/terrace-iac/terrace/plugins/internal/tagrange"
	"github.com/terrace-iac/terrace/sdk"
)

const headLabel = "HEAD"

// refs is what a repository's names pointed to at one moment.
type refs struct {
	// head is zero when there is no default branch.
	head plumbing.Hash
	// headBranch is empty for a detached HEAD.
	headBranch string
	byName     map[plumbing.ReferenceName]plumbing.Hash
	// former has what the tags pointed to at the fetch before.
	former map[plumbing.ReferenceName]plumbing.Hash
}

// target is what a ref names: a full ref, or else a commit by its first digits.
type target struct {
	label  string
	name   plumbing.ReferenceName
	commit string
}

func (r *repository) Versions(ctx context.Context) (tags []string, err error) {
	err = r.read(ctx, func(*objects) error {
		tags = r.refs.tags()
		return nil
	})
	return tags, err
}

func (r refs) tags() (tags []string) {
	for _, name := range slices.Sorted(maps.Keys(r.byName)) {
		if tag, isTag := strings.CutPrefix(name.String(), "refs/tags/"); isTag {
			tags = append(tags, tag)
		}
	}
	return tags
}

func (r *repository) Resolve(ctx context.Context, ref sdk.Ref) (revision sdk.Revision, err error) {
	err = r.read(ctx, func(store *objects) error {
		found, err := r.refs.find(ref)
		if err != nil {
			return fmt.Errorf("%s: %w", r.address, err)
		}
		hash := r.refs.byName[found.name]
		if !isKept(found.name) {
			// What no branch or tag reaches is fetched when it is missed.
			if hash, err = store.expand(cmp.Or(found.commit, hash.String())); err != nil {
				return err
			}
		}
		commit, err := store.peel(hash)
		revision = sdk.Revision{ID: commit.String(), Label: found.label + "@sha1:" + commit.String()}
		if former, known := r.refs.former[found.name]; known && former != hash && found.name.IsTag() {
			// A cache that was built anew may lack the old object.
			former, _ = store.peel(former)
			if former != commit {
				revision.Warnings = []string{fmt.Sprintf("the tag %s of %s has moved from %s to %s since it was last fetched", found.name.Short(), r.address, former, commit)}
			}
		}
		return err
	})
	return revision, err
}

// isKept reports the refs that every fetch takes.
func isKept(name plumbing.ReferenceName) bool { return name.IsBranch() || name.IsTag() }

func (r refs) find(ref sdk.Ref) (target, error) {
	switch {
	case ref.Commit != "" && !isCommitPrefix(ref.Commit):
		return target{}, fmt.Errorf("%q is no commit; give 7 to 40 hexadecimal digits", ref.Commit)
	case ref.Commit != "":
		return target{label: cmp.Or(ref.Branch, headLabel), commit: ref.Commit}, nil
	case ref.Digest != "":
		return target{}, fmt.Errorf("%w: git has no ref by digest; give a commit", sdk.ErrUnsupported)
	case ref.Name != "":
		return r.named("ref", ref.Name, "")
	case ref.Semver != "":
		tag, err := tagrange.Highest(r.tags(), ref.Semver)
		return target{label: tag, name: plumbing.NewTagReferenceName(tag)}, err
	case ref.Tag != "":
		return r.named("tag", ref.Tag, "refs/tags/")
	case ref.Branch != "":
		return r.named("branch", ref.Branch, "refs/heads/")
	case ref.Any != "" && ref.Any != headLabel:
		// A tag wins over a branch of the same name, as in git.
		found, err := r.named("tag or branch", ref.Any, "", "refs/", "refs/tags/", "refs/heads/")
		if err != nil && isCommitPrefix(ref.Any) {
			return target{label: headLabel, commit: ref.Any}, nil
		}
		return found, err
	case r.head.IsZero():
		return target{}, fmt.Errorf("there is no default branch: %w", sdk.ErrNotFound)
	}
	return target{label: cmp.Or(r.headBranch, headLabel), commit: r.head.String()}, nil
}

func (r refs) named(kind, short string, prefixes ...string) (target, error) {
	for _, prefix := range prefixes {
		if name := plumbing.ReferenceName(prefix + short); !r.byName[name].IsZero() {
			return target{label: short, name: name}, nil
		}
	}
	return target{}, fmt.Errorf("there is no %s %s: %w", kind, short, sdk.ErrNotFound)
}
