package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/unit"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/publish/destination"
	"github.com/terrace-iac/terrace/sdk"
)

// declared is the origin of a unit that its environment selects.
type declared struct {
	*turn
	unit     *project.Unit
	rendered *unit.Rendered
	// approvedKey is the content that --approve with the unit's name stands for.
	approvedKey string
	// spendsPlanID says that approvePlan names this plan's ID, and will not count for it again.
	spendsPlanID bool
}

func (d *declared) render(ctx context.Context) (err error) {
	if d.rendered, err = d.Units.Set.Render(ctx, d.unit); err != nil {
		return err
	}
	d.contentKey, d.limit, d.result.Revision, d.result.PlanID = d.rendered.Key, d.rendered.Record().Timeout, d.rendered.Revision, d.rendered.PlanID
	d.logins = func(context.Context) ([]sdk.Login, error) { return d.rendered.Logins, nil }
	if !d.InJobs {
		return nil
	}
	if d.rendered.LocalState {
		return diag.Errorf(d.unit.Pos, "use another backend, or --pipeline-type local", "unit %s keeps its state in a local file, which a cloud job would lose", d.name())
	}
	d.placement, err = render.PlaceUnit(d.env.Config, d.env.Facts(ctx).Parameter)
	return err
}

func (d *declared) shortcut(ctx context.Context) (event.Status, error) {
	reading, replaced := d.writer == nil, d.Units.Set.Replaced(d.unit, d.Target)
	current, err := d.isCurrent(ctx)
	switch {
	case err != nil:
		return "", err
	case current:
		d.result.Reason = "its execution key has not changed"
		return event.Skipped, cmp.Or(d.restoreBundle(ctx), d.recordCurrent(ctx, event.Skipped))
	case reading && d.contentKey != "":
		if len(d.rendered.Waits) > 0 {
			d.warnOfStep("it is not applied while " + d.rendered.Reason())
		}
		return "", nil
	case d.unit.Approval.Disabled && !reading:
		d.result.Reason = "approvePlan is disable"
		return event.Skipped, nil
	case len(d.rendered.Waits) > 0:
		for _, wait := range d.rendered.Waits {
			d.result.WaitingFor = append(d.result.WaitingFor, wait.Unit)
		}
		if d.result.WaitingFor, d.result.Reason = slices.Compact(d.result.WaitingFor), d.rendered.Reason(); reading {
			return event.Blocked, nil
		}
		return event.Pending, nil
	case replaced != "":
		d.result.Reason = replaced
		return event.Pending, nil
	}
	return "", nil
}

// isCurrent also fetches the remote modules that can move, since the key does not cover them.
func (d *declared) isCurrent(ctx context.Context) (bool, error) {
	if !d.asApplied() || d.rendered.Provisional || d.Force {
		return false, nil
	}
	if d.record.Receipt.MovableModules == "" {
		return true, nil
	}
	if err := d.sit(ctx, d.rank); err != nil {
		return false, err
	}
	// A job fetches them only for a plan. What else that finds is drift, and no reason to run.
	_, err := d.makePlan(ctx)
	d.close()
	d.result.Plan, d.result.Changes = nil, plan.Counts{}
	d.modulesMoved = d.ran.MovableModules != d.record.Receipt.MovableModules
	return !d.modulesMoved, err
}

// restoreBundle stores the bundle of a current unit again if it is lost, since a teardown needs it.
func (d *declared) restoreBundle(ctx context.Context) (err error) {
	receipt := *d.record.Receipt
	if d.writer == nil || d.writer.SweptBundleSize(d.name(), receipt.Bundle.ID) > 0 && d.packed == nil {
		return nil
	}
	if d.packed == nil {
		d.packed, err = d.pack(ctx)
		if err != nil {
			return err
		}
	}
	receipt.Bundle = d.work().Bundle
	if err := d.storeBundle(ctx, receipt.Bundle, d.packed); err != nil || receipt.Bundle == d.record.Receipt.Bundle {
		return err
	}
	return d.writer.UpdateStep(ctx, d.record, func(next *ledger.StepRecord) { next.Receipt = &receipt })
}

// recordCurrent keeps a receipt, and with it its attestations. It writes only if there is news.
func (d *declared) recordCurrent(ctx context.Context, status event.Status) error {
	record := d.record
	waited := record.Waiting != nil && record.Waiting.Command[0] == d.Command[0]
	settled := record.Last != nil && record.Last.Status.Settled()
	if d.writer == nil || status == event.Skipped && !waited && settled && record.Unit.Equal(d.rendered.Record()) {
		return nil
	}
	spent, err := d.spend(ctx, nil, true)
	if err != nil {
		return err
	}
	return d.writer.UpdateStep(ctx, record, func(next *ledger.StepRecord) {
		if next.Last, next.Spent = d.outcome(status), spent; waited {
			next.Waiting = nil
		}
		if status == event.Unchanged {
			receipt := *next.Receipt
			receipt.MovableModules = d.ran.MovableModules
			next.Receipt = &receipt
		}
		d.amend(next)
	})
}

func (d *declared) pack(ctx context.Context) (*bundle.Bundle, error) {
	if d.contentKey == "" {
		return nil, fmt.Errorf("an output that it reads is missing: %s", d.rendered.Reason())
	}
	return d.rendered.Pack(ctx)
}

func (d *declared) decide(planned *plan.Plan) ruling {
	policy := d.unit.Approval
	decided := ruling{operation: "apply"}
	switch {
	case planned.Empty():
		decided.Decision = approval.Decision{Verdict: approval.Apply, Reason: "nothing changes"}
	case policy.Disabled:
		decided.Decision = approval.Decision{Verdict: approval.Refuse, Reason: "approvePlan is disable"}
	case !policy.Manual:
		decided.Decision = approval.Decision{Verdict: approval.Apply, Reason: "the unit's approval is automatic"}
	default:
		decided.Decision, decided.anyPlan = approval.Decision{Verdict: approval.Ask, Reason: "the unit's approval is manual"}, !policy.BindsPlan
		switch {
		case d.approvedKey == d.contentKey:
			decided.grant = d.approvalSource()
		case slices.Contains(d.Units.Approved, d.name()):
			decided.Reason += "; --approve was for the unit as it stood before the units that it reads were applied"
		default:
			d.followPlanID(&decided, planned)
		}
	}
	return decided
}

// followPlanID lets approvePlan approve one plan. An ID covers neither variables
// nor drift, so it does not count for another plan than the one that waited under it.
// A start as short as plan-main fits every revision, and counts only once too.
func (d *declared) followPlanID(decided *ruling, planned *plan.Plan) {
	id, waiting := d.rendered.PlanID, d.record.Waiting
	if d.spendsPlanID = d.rendered.ApprovePlanNames(id); !d.spendsPlanID {
		return
	}
	if d.rendered.ApprovePlanNames(d.record.SpentPlanID) || waiting != nil && waiting.PlanID == id && waiting.Digest != d.digest(decided.operation, d.contentKey, planned) {
		decided.Reason += "; approvePlan stood for an earlier plan"
		return
	}
	decided.grant, decided.grantYields = "approvePlan: "+d.unit.Approval.PlanID, true
}

func (d *declared) describe(work *ledger.Work) { work.Modules = []ledger.Module{d.rendered.Source()} }

func (d *declared) amend(next *ledger.StepRecord) {
	if next.Unit = d.rendered.Record(); d.spendsPlanID {
		next.SpentPlanID = d.rendered.PlanID
	}
}

func (d *declared) checkpoint(ctx context.Context, applying bool) error {
	if applying && d.ruling.asks() {
		return d.checkEvidence(ctx)
	} else if applying || !d.spendsPlanID {
		return nil
	}
	return d.writer.UpdateStep(ctx, d.record, func(next *ledger.StepRecord) { next.SpentPlanID = d.rendered.PlanID })
}

// checkEvidence asks again, since an attestation can fail while a plan waits for its approval.
func (d *declared) checkEvidence(ctx context.Context) error {
	again, err := d.Units.Set.Render(ctx, d.unit)
	if err == nil && len(again.Waits) > 0 {
		err = fmt.Errorf("nothing was applied, because %s", again.Reason())
	}
	return err
}

func (d *declared) conclude(ctx context.Context, applied bool, outputs plan.Outputs) (_ event.Status, err error) {
	if !applied && !d.wroteState {
		if outputs, err = d.session.Outputs(ctx); err != nil {
			return "", err
		}
	}
	if outputs, err = unit.Declared(d.unit, outputs); err != nil {
		return "", err
	}
	recordable := d.recordable(outputs)
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if recordable[name] == nil {
			d.warnOfStep(fmt.Sprintf("output %s holds a secret, so it is not recorded; declare it with sensitive: true", name))
		}
	}
	ctx = context.WithoutCancel(ctx)
	if last := d.record.Receipt; !applied && d.asApplied() && last.Lineage == d.ran.Lineage && maps.EqualFunc(recordable, last.Outputs, plan.SameValue) {
		return event.Unchanged, cmp.Or(d.restoreBundle(ctx), d.recordCurrent(ctx, event.Unchanged))
	}
	return d.recordReceipt(ctx, applied, outputs, func(bool) error { return nil })
}

func (d *declared) offer(_ context.Context, stage destination.Stage) {
	if stage == destination.Apply && d.record.Receipt != nil {
		d.result.AppliedAt = d.record.Receipt.FinishedAt
	}
}
