package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/clock"
)

const approvalPoll = 2 * time.Second

// ruling is the gate's decision on a plan, and what an approval of it binds.
type ruling struct {
	approval.Decision
	operation string
	// anyPlan binds the step's content alone, whatever its plan turns out to be.
	anyPlan bool
	// grant, if set, says how the command itself has approved the plan.
	grant string
	// grantYields says that a rejection of the plan wins over the grant.
	grantYields bool
}

func (r ruling) asks() bool { return r.Verdict == approval.Ask }

// judge notes a plan's digest and verdict in the result.
func (t *turn) judge(ctx context.Context, planned *plan.Plan) error {
	t.ruling = t.origin.decide(planned)
	planningKey := t.contentKey
	if t.destroy {
		planningKey = "" // A teardown does not show what the apply left undone.
	}
	if doubt := t.doubtAfterKill(planningKey, planned); doubt != "" {
		// Only an approval that was given in the knowledge of the kill counts.
		t.ruling = ruling{Decision: t.ruling.withDoubt(doubt), operation: t.afterKill(t.ruling.operation)}
	}
	t.result.Digest = t.digest(t.ruling.operation, t.contentKey, planned)
	if t.ruling.anyPlan {
		t.result.Digest = t.contentDigest()
	}
	doubts, err := t.doubts(ctx, planned)
	if err != nil {
		return err
	}
	for _, doubt := range doubts {
		t.ruling.Decision = t.ruling.withDoubt(doubt)
	}
	t.result.Verdict, t.result.Reason = t.ruling.Verdict, t.ruling.Reason
	t.result.ApproveCommand = ""
	if t.ruling.asks() {
		t.result.ApproveCommand = approval.Command(t.name(), t.result.Digest, t.Target)
	}
	return nil
}

// contentDigest names a unit's content whatever its plan, and is empty for a step.
func (t *turn) contentDigest() string {
	if t.result.Type != config.TypeUnit {
		return ""
	}
	return t.key.Digest(approval.Subject{Prefix: t.env.Prefix, Step: t.name(), Operation: t.ruling.operation, ContentKey: t.contentKey})
}

// withDoubt makes a plan ask, whatever its policy says, unless that refuses it.
func (r ruling) withDoubt(doubt string) approval.Decision {
	switch r.Verdict {
	case approval.Apply:
		return approval.Decision{Verdict: approval.Ask, Reason: doubt}
	case approval.Ask:
		return approval.Decision{Verdict: approval.Ask, Reason: doubt + "; and " + r.Reason}
	default:
		return r.Decision
	}
}

func (b *bench) digest(operation, contentKey string, planned *plan.Plan) string {
	// A default cluster comes from outputs that are no part of the step's content.
	if cluster := b.placement.Cluster; cluster != "" {
		operation += " in " + cluster
	}
	return b.key.Digest(approval.Subject{
		Prefix: b.env.Prefix, Step: b.name(), Operation: operation, ContentKey: contentKey,
		Tool: b.tool(), Providers: b.ran.Providers, Fingerprint: planned.Fingerprint,
	})
}

// passGate returns no status if the plan may be applied, along with the
// approval that it needed, if any.
func (t *turn) passGate(ctx context.Context) (granted *approval.Record, status event.Status, err error) {
	switch t.result.Verdict {
	case approval.Apply:
		return nil, "", nil
	case approval.Refuse:
		return nil, event.Rejected, t.recordOutcome(ctx, event.Rejected)
	case approval.Ask:
	}
	answer, err := t.writer.LastAnswer(ctx, t.name(), t.result.Digest)
	switch {
	case err != nil || t.standing(answer) == approval.Approved:
	case t.ruling.grant != "" && (!t.ruling.grantYields || t.standing(answer) != approval.Rejected):
		answer, err = t.answer(ctx, t.name(), t.result.Digest, true, t.ruling.grant)
	default:
		answer, err = t.seekApproval(ctx, answer)
	}
	if err != nil {
		return nil, "", err
	}
	switch t.standing(answer) {
	case approval.Approved:
		t.result.ApprovedBy, t.result.ApproveCommand, t.approvalReason = answer.By, "", answer.Reason
		t.publish(event.ApprovalGiven)
		return answer, "", nil
	case approval.Rejected:
		t.result.Reason, t.result.ApproveCommand = describeRejection(answer), ""
		return nil, event.Rejected, t.recordOutcome(ctx, event.Rejected)
	default:
		return nil, event.Waiting, nil
	}
}

func (b *bench) standing(answer *approval.Record) approval.Standing {
	return answer.For(b.Run).Standing(b.record.Spent, time.Now())
}

// seekApproval records that the plan waits, and returns a new answer if one comes.
func (t *turn) seekApproval(ctx context.Context, earlier *approval.Record) (*approval.Record, error) {
	waiting := ledger.Waiting{
		Digest: t.result.Digest, ContentKey: t.contentKey, PlanID: t.result.PlanID, Command: t.Command, Flags: t.Flags, Release: t.wave.release.Sources,
		Reason: t.result.Reason, Plan: t.result.Plan, Run: t.Run, Since: time.Now().UTC(),
	}
	if t.Wait > 0 {
		waiting.WatchedUntil = waiting.Since.Add(t.Wait)
	}
	switch old := t.record.Waiting; {
	case t.standing(earlier) == approval.Rejected:
		waiting.Overruled = earlier.ID
		t.result.Reason += "; earlier, " + describeRejection(earlier)
	case t.standing(earlier) == approval.Expired:
		t.result.Reason += "; the approval of " + earlier.By + " has expired"
	case old != nil && old.Digest != waiting.Digest && old.Command[0] == t.Command[0]:
		t.result.Reason += "; the plan is no longer the one that waited as " + old.Digest
	}
	if err := t.recordWaiting(ctx, waiting); err != nil {
		return nil, err
	}
	t.publish(event.ApprovalNeeded)
	if t.Wait == 0 && t.Ask == nil {
		return nil, nil
	}

	t.stand()
	t.phase("waiting for approval")
	get := t.askPerson
	if t.Wait > 0 {
		get = func(ctx context.Context) (*approval.Record, error) { return t.awaitAnswer(ctx, earlier) }
	}
	answer, err := get(ctx)
	if err != nil || t.standing(answer) != approval.Approved {
		return answer, err
	}
	t.phase("waiting for its turn")
	if err := t.sit(ctx, t.rank); err != nil {
		return nil, err
	}
	// The wait for a slot can be long enough for a rejection.
	return t.writer.LastAnswer(ctx, t.name(), t.result.Digest)
}

func (t *turn) askPerson(ctx context.Context) (*approval.Record, error) {
	about := t.result
	yes, err := t.Ask(ctx, Question{Text: fmt.Sprintf("Apply these changes to %s?", t.name()), About: &about})
	if err != nil {
		return nil, err
	}
	return t.answer(ctx, t.name(), t.result.Digest, yes, "answered at the terminal")
}

// awaitAnswer returns nil if the time runs out.
func (t *turn) awaitAnswer(ctx context.Context, earlier *approval.Record) (*approval.Record, error) {
	for deadline := time.Now().Add(t.Wait); time.Now().Before(deadline); {
		if err := clock.Pause(ctx, min(approvalPoll, time.Until(deadline))); err != nil {
			return nil, err
		}
		answer, err := t.writer.LastAnswer(ctx, t.name(), t.result.Digest)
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

// spend returns the spent approvals once granted, which may be nil, is used.
// A plan that waited under another digest is outdated by then, and so is its approval.
func (t *turn) spend(ctx context.Context, granted *approval.Record, sameCommandOnly bool) ([]approval.Spent, error) {
	spent := t.record.Spent
	if old := t.record.Waiting; old != nil && old.Digest != t.result.Digest && (!sameCommandOnly || old.Command[0] == t.Command[0]) {
		outdated, err := t.writer.LastAnswer(ctx, t.name(), old.Digest)
		if err != nil {
			return nil, err
		}
		if t.standing(outdated) == approval.Approved {
			spent = approval.Spend(spent, outdated, time.Now())
		}
	}
	if granted != nil {
		spent = approval.Spend(spent, granted, time.Now())
	}
	return spent, nil
}

func describeRejection(answer *approval.Record) string {
	if answer.Reason == "" {
		return answer.By + " said no"
	}
	return fmt.Sprintf("%s said no (%s)", answer.By, answer.Reason)
}
