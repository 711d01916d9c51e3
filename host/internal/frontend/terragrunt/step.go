package terragrunt

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/host/internal/rollout/gate"
)

// unitStep is a Terragrunt unit that was added, changed or deleted. It has no content key and no receipt.
type unitStep struct {
	rollout.Defaults
	run  *run
	step pipelines.Step

	// unit is set once the step is opened, and planned once it has a plan that counts.
	unit    *worker.Terragrunt
	planned *plan.Plan
	// lacksOutputs says that it could not be planned before a dependency is applied.
	lacksOutputs bool
	// mocked is the error of a plan that would take a mock output.
	mocked error
}

func (s *unitStep) destroys() bool { return s.step.Kind == pipelines.Deleted }

func (s *unitStep) Info() rollout.Info {
	return rollout.Info{
		Name: s.step.Path, Type: "terragrunt", Recording: rollout.NoRecord, Destroy: s.destroys(),
		Needs: s.step.After, After: s.step.After, Revision: s.step.Commit,
	}
}

func (*unitStep) Prepare(context.Context) (rollout.Prepared, error) { return rollout.Prepared{}, nil }
func (*unitStep) Pack(context.Context) (rollout.Packed, error)      { return rollout.Packed{}, nil }

func (s *unitStep) Check(context.Context) error {
	if s.step.Excluded {
		return &rollout.Stop{Status: event.Skipped, Reason: "its exclude block says so"}
	}
	return nil
}

func (s *unitStep) Review(_ context.Context, planned *plan.Plan) (rollout.Review, error) {
	review := rollout.Review{Rule: gate.Merge{}}
	s.planned = planned
	if err := s.claimState(); err != nil {
		return review, err
	}
	if !s.run.Project.Apply {
		review.MayChangeAfter = s.changingDependencies()
		if s.step.MovedTo != "" {
			review.Remark = "it moved to " + s.step.MovedTo + ", which is a destroy and a create"
		}
		return review, nil
	}
	// Any other empty plan is applied, since the unit has changed and so its state may.
	if planned.Empty() && (s.destroys() || s.mocked != nil || s.unit.TookMocks()) {
		return review, &rollout.Stop{Status: event.Unchanged}
	}
	return review, s.mocked
}

func (s *unitStep) Checkpoint(context.Context, rollout.Checkpoint) (rollout.Change, error) {
	return nil, s.run.recordBegun()
}

// changingDependencies names those whose outputs a plan of this run changes, or could not plan.
func (s *unitStep) changingDependencies() (names []string) {
	for _, name := range s.step.After {
		earlier := s.run.steps[name]
		changes := earlier.lacksOutputs || earlier.planned != nil && earlier.planned.Counts().Outputs > 0
		if changes && !s.destroys() && slices.Contains(s.step.Needs, name) {
			names = append(names, name)
		}
	}
	return names
}

// claimState notes where a planned unit keeps its state. It stops a deleted
// unit whose state another has taken over, or may have.
func (s *unitStep) claimState() error {
	state, err := s.unit.State()
	if !s.destroys() {
		s.run.states.Store(state, s.step.Path)
		return err
	}
	stop := &rollout.Stop{Status: event.Skipped}
	heir, taken := s.run.states.Load(state)
	switch added := s.run.unplanned(); {
	case err != nil:
		stop.Reason = "it kept its state in the checkout, so there is none to destroy"
	case taken:
		stop.Reason = fmt.Sprintf("its state now belongs to %s", heir)
	case added != "" && s.run.Project.Apply:
		stop.Reason = "the new unit " + added + " was not planned, and may have taken over its state"
	default:
		return nil
	}
	return stop
}

// unplanned names an added unit whose state is not known. Those have all run before a deleted one.
func (p *run) unplanned() string {
	for _, name := range slices.Sorted(maps.Keys(p.steps)) {
		if s := p.steps[name]; s.step.Kind == pipelines.Added && s.planned == nil {
			return name
		}
	}
	return ""
}
