package rollout

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
)

// storeApprovals records the approvals that came with the command.
func (r *Rollout) storeApprovals(ctx context.Context) error {
	for step, digests := range r.Approvals {
		for _, digest := range digests {
			if _, err := r.answer(ctx, step, digest, true, r.approvalSource()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rollout) approvalSource() string {
	return r.env.Secrets.String(cmp.Or(r.Units.ApprovalSource, "given with --approve"))
}

// answer stores one that was given to this command. An approval then counts for no other command, even if this one is killed.
func (r *Rollout) answer(ctx context.Context, step, digest string, approved bool, reason string) (*approval.Record, error) {
	now := time.Now().UTC()
	record := approval.Record{ID: ledger.NewID(now), Step: step, Digest: digest, Approved: approved, By: r.summary.Environment.Principal, At: now, Reason: reason}
	if r.Units.Approver != "" && reason == r.approvalSource() {
		// The name is only the caller's word, so the caller stays on record.
		record.By = fmt.Sprintf("%s (by way of %s)", r.Units.Approver, record.By)
	}
	if approved {
		record.Expires, record.Run = now.Add(approval.DefaultLifetime), r.Run
	}
	return &record, r.writer.Answer(ctx, record)
}
