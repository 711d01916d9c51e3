package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout/gate"
	"github.com/terrace-iac/terrace/internal/clock"
)

const (
	approvalPoll  = 2 * time.Second
	atTheTerminal = "answered at the terminal"
)

// passGate returns the approval that the plan needed, if any. It returns a *Stop if the plan may not be applied.
func (t *applyTask) passGate(ctx context.Context) (granted *approval.Record, err error) {
	switch t.decision.Verdict {
	case approval.Apply:
		return nil, nil
	case approval.Refuse:
		return nil, t.rejected(t.result.Reason)
	case approval.Ask:
	}
	answer, err := t.findAnswer(ctx)
	if err != nil {
		return nil, err
	}
	switch t.standing(answer) {
	case approval.Approved:
		t.result.ApprovedBy, t.result.ApproveCommand, t.approvalReason = answer.By, "", answer.Reason
		t.publish(event.ApprovalGiven)
		return answer, nil
	case approval.Rejected:
		t.result.ApproveCommand = ""
		return nil, t.rejected(gate.DescribeRejection(answer))
	default:
		t.showHowToApprove()
		return nil, &Stop{Status: event.Waiting, Reason: t.result.Reason}
	}
}

func (t *applyTask) rejected(reason string) *Stop {
	return &Stop{Status: event.Rejected, Reason: reason, Change: func(next *ledger.StepRecord) {
		t.noteLast(next, event.Rejected)
		next.Waiting = nil
	}}
}

func (t *applyTask) standing(answer *approval.Record) approval.Standing {
	return t.rollout.Gate().Standing(answer, t.record())
}

func (t *applyTask) lastAnswer(ctx context.Context) (*approval.Record, error) {
	return t.locked.Writer.LastAnswer(ctx, t.info.Name, t.decision.Digest)
}

// findAnswer takes a stored approval, or the command's own, or else seeks one. It returns nil if there is none.
func (t *applyTask) findAnswer(ctx context.Context) (*approval.Record, error) {
	if t.decision.Digest == "" {
		return nil, nil // Nobody can approve a plan without a digest.
	}
	if t.info.Recording == NoRecord {
		return t.answerAtOnce(ctx)
	}
	stored, err := t.lastAnswer(ctx)
	if err != nil {
		return nil, err
	}
	overruled := t.decision.RejectionBeatsGrant && t.standing(stored) == approval.Rejected
	switch {
	case t.standing(stored) == approval.Approved:
		return stored, nil
	case t.decision.Grant != "" && !overruled:
		return t.locked.storeAnswer(ctx, t.info.Name, t.decision.Digest, true, t.decision.Grant)
	case !t.rollout.Request.Kind.Resumes():
		// A destroy neither waits nor takes the place of the plan that waits in a run.
		return nil, nil
	}
	if err := t.recordWaiting(ctx, stored); err != nil {
		return nil, err
	}
	t.publish(event.ApprovalNeeded)
	return t.seekAnswer(ctx, stored)
}

// answerAtOnce is for a step with no record that it could wait in. Only the command or a person at the terminal can answer.
func (t *applyTask) answerAtOnce(ctx context.Context) (*approval.Record, error) {
	r := t.rollout
	given := r.Request.Approvals.Digests[t.info.Name]
	if slices.Contains(given, t.decision.Digest) {
		return r.newAnswer(t.info.Name, t.decision.Digest, true, r.ApprovalSource()), nil
	}
	if len(given) > 0 {
		t.result.Reason += "; --approve is for another commit, or for a plan that removes other resources"
	}
	t.publish(event.ApprovalNeeded)
	if r.Ask == nil {
		return nil, nil
	}
	yes, err := t.ask(ctx)
	return r.newAnswer(t.info.Name, t.decision.Digest, yes, atTheTerminal), err
}

// recordWaiting stores the plan for an approver. earlier is the last answer to it, or nil.
func (t *applyTask) recordWaiting(ctx context.Context, earlier *approval.Record) error {
	r := t.rollout
	waiting := ledger.Waiting{
		Digest: t.decision.Digest, ContentKey: t.prepared.ContentKey, PlanID: t.prepared.PlanID, Command: r.Request.Args(), Flags: r.Flags,
		Release: t.sources, Reason: t.result.Reason, Plan: t.result.Plan, Run: r.RunID, Since: time.Now().UTC(),
	}
	if r.Wait > 0 {
		waiting.WatchedUntil = waiting.Since.Add(r.Wait)
	}
	switch old := t.record().Waiting; {
	case t.standing(earlier) == approval.Rejected:
		waiting.Overruled = earlier.ID
		t.result.Reason += "; earlier, " + gate.DescribeRejection(earlier)
	case t.standing(earlier) == approval.Expired:
		t.result.Reason += "; the approval of " + earlier.By + " has expired"
	case r.Request.Kind.Stored(old) && old.Digest != waiting.Digest:
		t.result.Reason += "; the plan is no longer the one that waited as " + old.Digest
	}
	spent, err := t.spendOutdated(ctx, true)
	if err != nil {
		return err
	}
	change, err := t.checkpoint(ctx, BeforeWait)
	if err != nil {
		return err
	}
	return t.update(ctx, func(next *ledger.StepRecord) {
		next.Type, next.Waiting, next.Spent, next.Last = t.info.Type, &waiting, spent, t.last(event.Waiting)
		next.SpentPlanID = cmp.Or(t.decision.SpendsPlanID, next.SpentPlanID)
		// The run that applies the plan has to choose the same providers.
		if next.Receipt == nil {
			next.ProviderLock = t.session.providerLock
		}
		change.applyTo(next)
	})
}

// seekAnswer waits for an answer or asks a person, without a slot. It returns nil if none comes.
func (t *applyTask) seekAnswer(ctx context.Context, earlier *approval.Record) (answer *approval.Record, err error) {
	if t.rollout.Wait == 0 && t.rollout.Ask == nil {
		return nil, nil
	}
	t.claim.Release()
	t.session.phase("waiting for approval")
	if t.rollout.Wait > 0 {
		answer, err = t.awaitAnswer(ctx, earlier)
	} else {
		answer, err = t.askPerson(ctx)
	}
	if err != nil {
		return nil, err
	}
	if t.standing(answer) != approval.Approved {
		return answer, nil
	}
	t.session.phase("waiting for its turn")
	if err := t.acquireSlot(ctx, t.rank); err != nil {
		return nil, err
	}
	// The wait for a slot can be long enough for a rejection.
	return t.lastAnswer(ctx)
}

func (t *applyTask) ask(ctx context.Context) (yes bool, err error) {
	about := t.result
	return t.rollout.Ask(ctx, Question{Text: fmt.Sprintf("Apply these changes to %s?", t.info.Name), About: &about})
}

func (t *applyTask) askPerson(ctx context.Context) (*approval.Record, error) {
	yes, err := t.ask(ctx)
	if err != nil {
		return nil, err
	}
	return t.locked.storeAnswer(ctx, t.info.Name, t.decision.Digest, yes, atTheTerminal)
}

// awaitAnswer returns nil if the time runs out.
func (t *applyTask) awaitAnswer(ctx context.Context, earlier *approval.Record) (*approval.Record, error) {
	for deadline := time.Now().Add(t.rollout.Wait); time.Now().Before(deadline); {
		if err := clock.Pause(ctx, min(approvalPoll, time.Until(deadline))); err != nil {
			return nil, err
		}
		answer, err := t.lastAnswer(ctx)
		if err != nil {
			return nil, err
		}
		standing := t.standing(answer)
		if standing == approval.Approved || standing == approval.Rejected && (earlier == nil || earlier.ID != answer.ID) {
			return answer, nil
		}
	}
	return nil, nil
}

// spendOutdated returns the spent approvals, with that of a plan which waited under another digest.
// With ownKindOnly it leaves alone the plan of another kind of command.
func (t *applyTask) spendOutdated(ctx context.Context, ownKindOnly bool) ([]approval.Spent, error) {
	spent, old := t.record().Spent, t.record().Waiting
	if old == nil || old.Digest == t.decision.Digest || ownKindOnly && !t.rollout.Request.Kind.Stored(old) {
		return spent, nil
	}
	outdated, err := t.locked.Writer.LastAnswer(ctx, t.info.Name, old.Digest)
	if err != nil {
		return nil, err
	}
	if t.standing(outdated) != approval.Approved {
		return spent, nil
	}
	return approval.Spend(spent, outdated, time.Now()), nil
}
