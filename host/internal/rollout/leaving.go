package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/graph"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/publish/destination"
)

// leaving is the origin of a unit on its way out. It needs only the records.
type leaving struct {
	*turn
	recorded ledger.Unit
	// consumers are the units that needed it when the command began.
	consumers []string
	// inherited, if set, says who else has its state.
	inherited string
	// named says that the command is about this unit, and confirmed that it needs no further yes.
	named, confirmed bool
}

// addLeaving adds units after those that need them.
func (w *wave) addLeaving(ctx context.Context, names []string, named, confirmed bool) {
	set := w.Units.Set
	var nodes []graph.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		node := graph.Node{Name: name, Complete: true}
		for _, consumer := range set.Consumers(name, names) {
			node.Needs = append(node.Needs, graph.Edge{To: consumer, Optional: true})
		}
		nodes = append(nodes, node)
	}
	// Records can form a cycle that no documents did, and its optional edges then give way.
	ordered, _ := graph.New(nodes)
	for _, name := range ordered.Order {
		t := w.addTurn(name, config.TypeUnit, nil, nil)
		l := &leaving{turn: t, recorded: *set.Recorded(name), consumers: set.Consumers(name, w.records.Names()), named: named, confirmed: confirmed}
		if named || !l.recorded.Retain {
			l.inherited = set.Inherited(ctx, name, w.Target)
		}
		t.origin, t.destroy, t.after = l, true, l.consumers
		t.want, t.limit, t.placement = w.storedWant(name), l.recorded.Timeout, t.record.Latest().Placement
	}
}

// prepareForLeaving records the protections of units that may not get as far as
// their apply, and drops the waiting plans of those that are gone.
func (r *Rollout) prepareForLeaving(ctx context.Context) (err error) {
	set := r.Units.Set
	for _, name := range r.records.Names() {
		switch record := r.records.Step(name); {
		case !r.named(name):
		case set.Superseded(name) && !r.records.Deployed(name):
			err = r.writer.Drop(ctx, r.records, name)
		case set.Superseded(name) || set.Unguarded(name):
			err = r.writer.UpdateStep(ctx, record, func(next *ledger.StepRecord) {
				if next.Unit = set.Recorded(name); set.Superseded(name) {
					next.Waiting = nil
				}
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *leaving) render(context.Context) error {
	l.contentKey = l.record.Latest().ContentKey
	return nil
}

func (l *leaving) shortcut(ctx context.Context) (event.Status, error) {
	switch retains := l.recorded.Retain && !l.named; {
	case retains && l.writer == nil:
		l.result.Reason = "it has left, and its resources will be retained"
		l.warnOfStep(l.result.Reason)
		return event.Skipped, nil
	case retains:
		l.recorded.Retained, l.result.Reason = true, "it has left, and its resources are retained"
		l.bus.Warn(fmt.Sprintf("%s has left. Its resources are retained, and a unit of that name adopts them.", l.name()))
		return event.Skipped, l.writer.UpdateStep(ctx, l.record, func(next *ledger.StepRecord) { next.Unit, next.Waiting = &l.recorded, nil })
	case l.inherited != "" && l.writer == nil:
		l.result.Reason = l.inherited
		l.warnOfStep("it has left, and " + l.inherited)
		return event.Skipped, nil
	case l.inherited != "":
		l.result.Reason = l.inherited
		return event.Pending, nil
	case l.writer == nil:
		l.warnOfStep("it has left the environment, and --allow-teardown would destroy it")
		return "", nil
	case !l.named && !l.Units.AllowTeardown:
		l.result.Reason = fmt.Sprintf("it has left the environment. --allow-teardown destroys it, and `terrace unit forget %s %s` keeps its resources", l.name(), l.Target)
		return event.Pending, nil
	}
	if l.result.WaitingFor = l.Units.Set.Consumers(l.name(), l.consumers); len(l.result.WaitingFor) > 0 {
		l.result.Reason = fmt.Sprintf("it is still needed by %s. Tear them down together, or first reconcile without that need", strings.Join(l.result.WaitingFor, ", "))
		return event.Pending, nil
	}
	return "", nil
}

func (l *leaving) pack(ctx context.Context) (*bundle.Bundle, error) {
	return l.env.StoredBundle(ctx, l.name(), l.record.Latest().Bundle)
}

func (l *leaving) decide(planned *plan.Plan) ruling {
	decided := ruling{Decision: approval.Decision{Verdict: approval.Ask, Reason: "the unit's approval is manual"}, operation: "destroy"}
	switch {
	case planned.Empty():
		decided.Decision = approval.Decision{Verdict: approval.Apply, Reason: "nothing is left of it"}
	case l.recorded.Manual:
	case l.confirmed:
		decided.Decision = approval.Decision{Verdict: approval.Apply, Reason: "the unit's approval is automatic"}
	default:
		decided.Reason = "a teardown asks, unless it is given --yes"
	}
	if slices.Contains(l.Units.Approved, l.name()) {
		decided.grant = l.approvalSource()
	}
	return decided
}

func (l *leaving) describe(work *ledger.Work) {
	latest := l.record.Latest()
	work.Modules, work.Reads, work.Needs = latest.Modules, latest.Reads, latest.Needs
}

func (l *leaving) conclude(ctx context.Context, _ bool, _ plan.Outputs) (event.Status, error) {
	return event.Destroyed, l.drop(ctx)
}

func (*leaving) amend(*ledger.StepRecord)                 {}
func (*leaving) checkpoint(context.Context, bool) error   { return nil }
func (*leaving) offer(context.Context, destination.Stage) {}
