package git

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/terrace-iac/terrace/plugins/internal/spool"
	"github.com/terrace-iac/terrace/sdk"
)

func (r *remote) refs(ctx context.Context) (refs, error) {
	session, err := r.connect(ctx)
	if err != nil {
		return refs{}, err
	}
	session.close()
	return session.refs, nil
}

// push moves a branch from the draft's base to its tip, and never by force. It
// returns sdk.ErrConflict if somebody else has moved the branch.
func (r *remote) push(ctx context.Context, branch string, d *draft) error {
	var pack bytes.Buffer
	if _, err := packfile.NewEncoder(&pack, d.store.storage, false).Encode(d.created, 0); err != nil {
		return err
	}
	receiving, advertised, err := listRefs(ctx, r, r.transport.NewReceivePackSession)
	if err != nil {
		return err
	}
	defer receiving.Close()
	if refsOf(advertised).branch(branch) != d.base {
		return r.lostRace(branch)
	}
	request := packp.NewReferenceUpdateRequestFromCapabilities(advertised.Capabilities)
	request.Commands = []*packp.Command{{Name: plumbing.NewBranchReferenceName(branch), Old: d.base, New: d.tip}}
	request.Packfile = io.NopCloser(spool.Beating(ctx, &pack))
	report, err := receiving.ReceivePack(ctx, request)
	switch {
	case err == nil:
		return nil
	case report != nil && report.Error() != nil:
		err = fmt.Errorf("%s refused the push (%w); let this login push to the branch %s without a review", r.address, report.Error(), branch)
	default:
		err = r.explain(ctx, err)
	}
	return r.explainRefusal(ctx, branch, d.base, err)
}

// explainRefusal tells a lost race from other failures by looking at the branch, since
// every server words it differently.
func (r *remote) explainRefusal(ctx context.Context, branch string, expected plumbing.Hash, err error) error {
	if now, lookErr := r.refs(ctx); lookErr == nil && now.branch(branch) != expected {
		return r.lostRace(branch)
	}
	return err
}

func (r *remote) lostRace(branch string) error {
	return fmt.Errorf("%w: others keep pushing to the branch %s of %s", sdk.ErrConflict, branch, r.address)
}
