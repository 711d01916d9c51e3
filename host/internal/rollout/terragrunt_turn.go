package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// terragruntTurn is a unit's task. It has no content key, gate or receipt: the merge is its approval.
type terragruntTurn struct {
	*bench
	run  *pipeline
	step pipelines.Step
}

func (*terragruntTurn) unchanged(context.Context) bool { return false }

func (*terragruntTurn) planEarly(context.Context) bool { return false }

func (t *terragruntTurn) block(by []string) event.Status {
	t.result.WaitingFor, t.result.Reason = by, "it comes after "+strings.Join(by, ", ")+", which did not succeed"
	t.end(context.Background(), event.Skipped, nil)
	return event.Blocked
}

func (t *terragruntTurn) take(ctx context.Context, _ bool) event.Status {
	status, err := t.advance(ctx)
	// A plan with changes holds back no other plan.
	if t.end(ctx, status, err); t.result.Status == event.Changes {
		return event.Unchanged
	}
	return t.result.Status
}

func (t *terragruntTurn) end(ctx context.Context, status event.Status, err error) {
	t.settle(ctx, status, err)
	t.publish(event.StepFinished)
}

func (t *terragruntTurn) advance(ctx context.Context) (_ event.Status, err error) {
	if t.step.Excluded {
		t.result.Reason = "its exclude block says so"
		return event.Skipped, nil
	}
	if err := t.sit(ctx, t.rank); err != nil {
		return "", err
	}
	if t.log, err = t.openLog(strings.NewReplacer("%", "%25", "/", "%2F").Replace(t.name())); err != nil {
		return "", err
	}
	t.log.publish = func(line string) { t.bus.Publish(event.Event{Type: event.Log, Step: t.name(), Text: line}) }
	t.result.Log = t.log.path
	project := t.run.Project
	job := worker.Job{Dir: project.UnitDir(t.name()), ReadOnly: !project.Apply, Secrets: t.env.Secrets, Log: t.log, Phase: t.phase, Warn: t.warnOfStep}
	unit, err := worker.OpenTerragrunt(ctx, job, t.name(), t.step.Dir, t.run.Env)
	if err != nil {
		return "", err
	}
	defer func() {
		if err := unit.Close(); err != nil {
			t.warnOfStep(err.Error())
		}
	}()
	if err := t.checkPushed(ctx); err != nil {
		return "", err
	}
	if project.Apply {
		return t.apply(ctx, unit)
	}
	return t.look(ctx, unit)
}

// authenticated frames a plan or an apply, and gives it credentials of its own.
func (t *terragruntTurn) authenticated(ctx context.Context, apply bool, work func(auth []string) (*plan.Plan, error)) (err error) {
	var planned *plan.Plan
	end := t.beginTask(apply, t.destroys())
	defer func() { end(planned, err) }()
	socket, stop, err := t.run.Project.Serve(ctx, t.step, t.run.Access)
	if err != nil {
		return err
	}
	defer stop()
	if planned, err = work([]string{pipelines.SocketVariable + "=" + socket}); planned != nil {
		t.result.Plan, t.result.Changes = planned, planned.Counts()
		t.log.writePlan(planned)
	}
	return err
}

func (t *terragruntTurn) destroys() bool { return t.step.Kind == pipelines.Deleted }

func (t *terragruntTurn) look(ctx context.Context, unit *worker.Terragrunt) (event.Status, error) {
	moving := slices.DeleteFunc(slices.Clone(t.step.After), func(name string) bool {
		earlier := t.run.turns[name].result
		return t.destroys() || !slices.Contains(t.step.Needs, name) || earlier.Changes.Outputs == 0 && earlier.Status != event.Blocked
	})
	err := t.authenticated(ctx, false, func(auth []string) (*plan.Plan, error) { return unit.Plan(ctx, t.destroys(), auth) })
	switch {
	case len(moving) > 0 && worker.LacksOutputs(err):
		t.result.WaitingFor = moving
		return event.Blocked, nil
	case err != nil:
		return "", err
	}
	if spared, err := t.claimState(unit); err != nil || spared {
		return event.Skipped, err
	}
	if t.result.MayChangeAfter = moving; t.step.MovedTo != "" {
		t.result.Reason = "it moved to " + t.step.MovedTo + ", which is a destroy and a create"
	}
	if t.result.Plan.Empty() {
		return event.Unchanged, nil
	}
	return event.Changes, nil
}

// claimState notes where a planned unit keeps its state. It spares a deleted
// unit whose state another has taken over, or may have.
func (t *terragruntTurn) claimState(unit *worker.Terragrunt) (spared bool, err error) {
	state, err := unit.State()
	if !t.destroys() {
		t.run.states.Store(state, t.name())
		return false, err
	}
	heir, taken := t.run.states.Load(state)
	switch added := t.run.unplanned(); {
	case err != nil:
		t.result.Reason = "it kept its state in the checkout, so there is none to destroy"
	case taken:
		t.result.Reason = fmt.Sprintf("its state now belongs to %s", heir)
	case added != "" && t.run.Project.Apply:
		t.result.Reason = "the new unit " + added + " was not planned, and may have taken over its state"
	default:
		return false, nil
	}
	t.result.Plan, t.result.Changes = nil, plan.Counts{}
	return true, nil
}

// unplanned names an added unit whose state is not known. Those have all had their turn before a deleted one.
func (p *pipeline) unplanned() string {
	for _, name := range slices.Sorted(maps.Keys(p.turns)) {
		if t := p.turns[name]; t.step.Kind == pipelines.Added && t.result.Plan == nil {
			return name
		}
	}
	return ""
}

func (t *terragruntTurn) apply(ctx context.Context, unit *worker.Terragrunt) (event.Status, error) {
	var mocked error
	err := t.authenticated(ctx, false, func(auth []string) (*plan.Plan, error) {
		// Before the plan, so that outputs that appear meanwhile cannot hide a mock in it.
		if t.step.TakesOutputs {
			mocked = unit.CheckMocks(ctx, auth)
		}
		return unit.Plan(ctx, t.destroys(), auth)
	})
	if err != nil {
		return "", err
	}
	if spared, err := t.claimState(unit); err != nil || spared {
		return event.Skipped, err
	}
	// The unit has changed, so even an empty plan can change its state.
	empty := t.result.Plan.Empty()
	switch {
	case empty && (t.destroys() || mocked != nil || unit.TookMocks()):
		return event.Unchanged, nil
	case mocked != nil:
		return "", mocked
	}
	t.publish(event.Planned)
	if t.writer != nil {
		if err := t.writer.Confirm(ctx); err != nil {
			return "", err
		}
	}
	if err := t.run.begin(); err != nil {
		return "", err
	}
	err = t.authenticated(ctx, true, func(auth []string) (*plan.Plan, error) { return nil, unit.Apply(ctx, auth) })
	if left := unsavedBy(err); left != nil {
		err = errors.Join(err, t.keepUnsaved(ctx, left))
	}
	switch {
	case t.destroys():
		return event.Destroyed, err
	case empty:
		return event.Unchanged, err
	}
	return event.Applied, err
}
