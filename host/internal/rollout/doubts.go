package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// doubts lists why a person has to see a plan, whatever the step's policy says.
func (t *turn) doubts(ctx context.Context, planned *plan.Plan) (doubts []string, err error) {
	counts := planned.Counts()
	if t.renamedFrom != "" && counts.Add > 0 {
		doubts = append(doubts, fmt.Sprintf("%s has left and had the same modules; if this is its new name, the plan makes its resources a second time", t.renamedFrom))
	}
	if t.stateMayBeLost && counts.Add > 0 {
		doubts = append(doubts, "state.yaml calls the step applied, and it has no state; if that is lost, the plan makes its resources a second time")
	}
	if t.result.Type == config.TypeUnit && t.record.Latest() == nil && counts.Destroy > 0 {
		doubts = append(doubts, "the unit is new, and would remove resources from a state that exists already; that state may be another unit's")
	}
	if t.env.OwnerDoubt != "" && counts.Destroy > 0 {
		doubts = append(doubts, t.env.OwnerDoubt)
	}
	if t.mayBeOthers && counts.Destroy > 0 {
		doubts = append(doubts, "the bucket does not say which project its units belong to, and none of them is as this project has it")
	}
	if planned.Empty() || t.ruling.Verdict != approval.Apply {
		return doubts, nil
	}
	rejection, err := t.rejection(ctx, t.result.Digest, t.waitedDigest(), t.contentDigest())
	if rejection != nil {
		doubts = append(doubts, "these changes were rejected: "+describeRejection(rejection))
	}
	return doubts, err
}

// rejection returns the last answer to any of these plans, if that is a rejection.
func (b *bench) rejection(ctx context.Context, digests ...string) (*approval.Record, error) {
	for _, digest := range slices.Compact(digests) {
		if digest == "" {
			continue
		}
		answer, err := b.env.Ledger.LastAnswer(ctx, b.name(), digest)
		if err != nil {
			return nil, err
		}
		if b.standing(answer) == approval.Rejected {
			return answer, nil
		}
	}
	return nil, nil
}

// doubtAfterKill says what may exist without being in the state. It is empty if no
// apply was cut off, or if an empty plan of the same content shows that it got to its end.
func (b *bench) doubtAfterKill(contentKey string, planned *plan.Plan) string {
	attempt := b.record.Attempt
	if attempt == nil || attempt.Destroy || !config.RunsTool(b.result.Type) || !b.killed {
		return ""
	}
	unrecorded := attempt.Creates
	if attempt.ContentKey == contentKey {
		if planned.Empty() {
			return ""
		}
		unrecorded = creates(planned)
	}
	doubt := "its last apply was cut off, so the state may lack what that did"
	if len(unrecorded) > 0 {
		doubt += ". These may exist already, and then need an import: " + someOf(unrecorded)
	}
	return doubt
}

// afterKill gives the plans that follow a kill digests of their own.
func (b *bench) afterKill(operation string) string {
	return operation + " after " + b.record.Attempt.Run
}

// creates lists the first of the addresses at which a plan makes a resource.
func creates(planned *plan.Plan) (addresses []string) {
	const mostKept = 100
	for _, change := range planned.Resources {
		if len(addresses) < mostKept && slices.Contains([]plan.Action{plan.Add, plan.Replace, plan.ForgetAndAdd}, change.Action) {
			addresses = append(addresses, change.Address)
		}
	}
	return addresses
}

// renamedStep names a step that left with a module which is new in this one, or returns "".
func (r *Rollout) renamedStep(step *config.Step) string {
	for _, orphan := range r.env.Orphans(r.records) {
		for _, module := range step.Modules {
			if !r.hadModule(step.Name, func(had ledger.Module) bool { return had.Name == module.Name }) &&
				r.hadModule(orphan, func(had ledger.Module) bool {
					return had.Path == module.Source.Value || had.Path == "" && had.Name == module.Name
				}) {
				return orphan
			}
		}
	}
	return ""
}

// hadModule also looks at state.yaml, which knows a module only by its name.
func (r *Rollout) hadModule(step string, matches func(ledger.Module) bool) bool {
	if latest := r.records.Step(step).Latest(); latest != nil {
		return slices.ContainsFunc(latest.Modules, matches)
	}
	return slices.ContainsFunc(r.records.State.Step(step).Modules, func(had ledger.ModuleState) bool {
		return had.AppliedVersion != "" && matches(ledger.Module{Name: had.Name})
	})
}

// renamedUnit names a unit that left with the source of this new one, or returns "".
func (r *Rollout) renamedUnit(u *project.Unit) string {
	if r.records.Deployed(u.Name) {
		return ""
	}
	for _, orphan := range r.env.Orphans(r.records) {
		if r.hadModule(orphan, func(had ledger.Module) bool { return had.Name == u.Source.Path.Value && had.Source == u.Source.URL }) {
			return orphan
		}
	}
	return ""
}
