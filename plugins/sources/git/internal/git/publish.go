package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// firstBranch is made in an empty repository.
	firstBranch = "master"
	readme      = "terrace keeps each step's rendered files here, with their secrets masked.\n\n" +
		"The branch `plan` has what was rendered last, and `apply` what was applied last.\n"

	raceAttempts = 10
	racePause    = 50 * time.Millisecond
)

// stages are the names of the branches.
var stages = []string{"plan", "apply"}

// publisher commits in memory, on top of a branch's tip alone.
type publisher struct {
	remote *remote
	author author
	// stores holds the objects of each branch's last known tip.
	stores map[string]*objects
}

func (p *publisher) Check(ctx context.Context) error {
	return retry.Do(ctx, func() error {
		receiving, _, err := listRefs(ctx, p.remote, p.remote.transport.NewReceivePackSession)
		if err == nil {
			_ = receiving.Close()
		}
		return err
	})
}

// Publish starts afresh on whatever another writer has pushed meanwhile.
func (p *publisher) Publish(ctx context.Context, stage string, folders []sdk.Folder) error {
	if err := plumbing.NewBranchReferenceName(stage).Validate(); err != nil {
		return fmt.Errorf("%w: there is no stage %q", sdk.ErrUnsupported, stage)
	}
	for attempt := 1; ; attempt++ {
		// A repeat reads the branch first, so it adds nothing to a push whose reply was lost.
		err := retry.Do(ctx, func() error {
			if err := p.makeBranches(ctx, stage); err != nil {
				return err
			}
			return p.advance(ctx, stage, folders)
		})
		if !errors.Is(err, sdk.ErrConflict) || attempt == raceAttempts {
			return err
		}
		if err := settle.Sleep(ctx, rand.N(racePause*time.Duration(attempt*attempt))); err != nil {
			return err
		}
	}
}

// makeBranches starts all missing stages from one commit, so that they can be
// compared from the first push on. It has nothing to do for a known branch.
func (p *publisher) makeBranches(ctx context.Context, stage string) error {
	if p.stores[stage] != nil {
		return nil
	}
	known, err := p.remote.refs(ctx)
	if err != nil {
		return err
	}
	// A server's HEAD may name a branch that nobody has made.
	base := cmp.Or(known.head, known.branch("main"), known.branch(firstBranch), known.branch("apply"), known.branch("plan"))
	if base.IsZero() {
		first := newDraft(newObjects(memfs.New()), p.author, plumbing.ZeroHash)
		if err := first.begin(sdk.File{Path: "README.md", Content: []byte(readme)}); err != nil {
			return err
		}
		if err := p.remote.push(ctx, firstBranch, first); err != nil {
			return err
		}
		base = first.tip
	}
	for _, branch := range stages {
		if known.branch(branch).IsZero() {
			if err := p.remote.push(ctx, branch, &draft{store: newObjects(memfs.New()), tip: base}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *publisher) advance(ctx context.Context, branch string, folders []sdk.Folder) error {
	tip, err := p.fetch(ctx, branch)
	if err != nil {
		return err
	}
	next := newDraft(p.stores[branch], p.author, tip)
	for _, folder := range folders {
		if err := next.mirror(folder); err != nil {
			return fmt.Errorf("%s: commit %s: %w", p.remote.address, folder.Path, err)
		}
		sdk.Heartbeat(ctx)
	}
	if next.tip == tip {
		return nil
	}
	return p.remote.push(ctx, branch, next)
}

// fetch returns a branch's tip, and has its objects in the branch's store.
func (p *publisher) fetch(ctx context.Context, branch string) (plumbing.Hash, error) {
	session, err := p.remote.connect(ctx)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer session.close()
	tip, store := session.refs.branch(branch), p.stores[branch]
	if store != nil && store.has(tip) {
		return tip, nil
	}
	delete(p.stores, branch)
	if tip.IsZero() {
		return tip, fmt.Errorf("%w: %s has no branch %s", sdk.ErrConflict, p.remote.address, branch)
	}
	store = newObjects(memfs.New())
	if err := session.fetchTip(ctx, store, tip); err != nil {
		return tip, p.remote.explainRefusal(ctx, branch, tip, err)
	}
	p.stores[branch] = store
	return tip, nil
}

func (r refs) branch(name string) plumbing.Hash {
	return r.byName[plumbing.NewBranchReferenceName(name)]
}
