package pipelines

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// refsWorld is an origin with three commits.
type refsWorld struct {
	t       *testing.T
	origin  *gittest.Repo
	commits []string
}

func newRefsWorld(t *testing.T) refsWorld {
	w := refsWorld{t: t, origin: gittest.New(t)}
	for _, tag := range []string{"one", "two", "three"} {
		w.origin.Release(tag)
		w.commits = append(w.commits, w.origin.Git("rev-parse", "HEAD"))
	}
	return w
}

// job reads the refs in a fresh clone.
func (w refsWorld) job(head, within string) *Refs {
	dir := w.t.TempDir()
	w.origin.Git("clone", "--quiet", "--no-local", "--no-tags", w.origin.Dir, dir)
	return w.in(dir, head, within)
}

func (w refsWorld) in(dir, head, within string) *Refs {
	p := &Project{Within: within, clone: clone{dir, testkit.TofuEnv(w.t)}, head: &tree{commit: head}}
	refs, err := p.Refs(w.t.Context())
	expect.OK(w.t, err)
	return refs
}

func (w refsWorld) recorded(refs *Refs) []string {
	commits, err := refs.Commits(w.t.Context())
	expect.OK(w.t, err)
	return commits
}

func TestRefsCarryTheProgressToTheNextJob(t *testing.T) {
	w, ctx := newRefsWorld(t), t.Context()
	one, two, three := w.commits[0], w.commits[1], w.commits[2]
	first := w.job(three, ".")
	expect.Equal(t, "before a first apply", w.recorded(first), nil)
	expect.OK(t, first.SaveCommits(ctx, "", three, two))
	expect.Equal(t, "another configuration's", w.recorded(w.job(three, "a b/.c")), nil)

	// A forced push drops the commits that were begun.
	w.origin.Git("reset", "--quiet", "--hard", one)
	second := w.job(one, ".")
	expect.Equal(t, "the begun commits, in their order", w.recorded(second), []string{"", three, two})
	expect.Equal(t, "one that no branch has", second.clone.commit(ctx, three), three)
	expect.OK(t, second.SaveCommits(ctx, one))
	expect.Equal(t, "in the clone that has no origin", w.recorded(w.in(w.origin.Dir, one, ".")), []string{one})
}

func TestOfTwoAppliesAtOnceNoneIsLost(t *testing.T) {
	w, ctx := newRefsWorld(t), t.Context()
	one, two, three := w.commits[0], w.commits[1], w.commits[2]
	older, late := w.job(two, "."), w.job(one, ".")
	expect.OK(t, older.SaveCommits(ctx, one, two))
	expect.OK(t, older.Confirm(ctx))
	expect.Error(t, late.SaveCommits(ctx, one), "another apply has started")

	expect.OK(t, w.job(three, ".").SaveCommits(ctx, three))
	expect.Error(t, older.SaveCommits(ctx, two), "another apply has started")
	expect.Equal(t, "the mark, and the commit that may have undone a part of it", w.recorded(w.job(three, ".")), []string{three, two})
}

func TestAnOriginThatTakesNoRefsIsRefusedWithBothWaysOut(t *testing.T) {
	w := newRefsWorld(t)
	expect.OK(t, os.MkdirAll(filepath.Join(w.origin.Dir, ".git/hooks"), 0o700))
	expect.OK(t, os.WriteFile(filepath.Join(w.origin.Dir, ".git/hooks/pre-receive"), []byte("#!/bin/sh\necho read only; exit 1\n"), 0o700))
	expect.Error(t, w.job(w.commits[2], ".").SaveCommits(t.Context(), w.commits[1]), "read only", "contents: write", "--prefix")
}

func TestAnyUnitCanBeForgottenInRefs(t *testing.T) {
	w, ctx := newRefsWorld(t), t.Context()
	units := []string{".", "live", "live/.terragrunt-stack/db.lock", "live/a b/ü%+", "live/db"}
	expect.OK(t, w.job(w.commits[2], ".").PutUnits(ctx, ledger.Forgotten, true, units...))
	expect.OK(t, w.job(w.commits[2], ".").PutUnits(ctx, ledger.Forgotten, false, "live/db", "never"))
	refs := w.job(w.commits[2], ".")
	forgotten, err := refs.Units(ctx, ledger.Forgotten)
	expect.OK(t, err)
	expect.Equal(t, "the units", strings.Join(slices.Sorted(slices.Values(forgotten)), "|"), strings.Join(units[:4], "|"))
	expect.Equal(t, "the commits", w.recorded(refs), nil)
}

func TestTheMessagesOfMergedPullRequests(t *testing.T) {
	for message, want := range map[string]bool{
		"Merge pull request #12 from acme/x\n\nDrop db": true, "Drop db (#12)": true, "Drop db (#12)\n\n* one": true,
		"Merge branch 'x' into 'main'\n\nSee merge request acme/infra!12": true, `Revert "Drop db (#12)"`: false, "Drop db\n\nAs in (#12)": false,
	} {
		expect.Equal(t, message, forgeMessage.MatchString(message), want)
	}
}
