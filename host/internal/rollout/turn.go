package rollout

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/publish/destination"
)

// origin is the part of a turn that depends on the front end of its step.
type origin interface {
	// render gives the turn its content key, placement and logins, by the outputs that exist now.
	render(ctx context.Context) error
	// shortcut ends the turn of a rendered step without a plan. It returns no status if one is needed.
	shortcut(ctx context.Context) (event.Status, error)
	pack(ctx context.Context) (*bundle.Bundle, error)
	decide(planned *plan.Plan) ruling
	// describe and amend add the front end's own fields to what is recorded.
	describe(work *ledger.Work)
	amend(next *ledger.StepRecord)
	// checkpoint stores what must be known before the step waits, or is applied.
	checkpoint(ctx context.Context, applying bool) error
	// conclude records an apply with its outputs, or else an empty plan.
	conclude(ctx context.Context, applied bool, outputs plan.Outputs) (event.Status, error)
	// offer tells others of a step that is planned, or settled.
	offer(ctx context.Context, stage destination.Stage)
}

// turn is one step in one release.
type turn struct {
	*bench
	wave   *wave
	origin origin
	// reads names the steps whose outputs it takes, and after all that must finish before it.
	reads, after []string
	destroy      bool

	// renamedFrom is a step that left, and that this one may be under a new name.
	renamedFrom string

	contentKey string
	// configKey is the sealed digest of a configured step's config, and carriesConfig says that its plan is not only a release's.
	configKey     string
	carriesConfig bool
	// modulesMoved says that a unit's remote modules are not those of its receipt.
	modulesMoved bool
	// wroteState says that an empty plan was applied.
	wroteState bool
	packed     *bundle.Bundle
	ruling     ruling
	// approvalReason is what the approver gave as one.
	approvalReason string
	// plannedKey is the content key of the last plan, and plannedAt the end of an early one.
	plannedKey string
	plannedAt  time.Time
	// missing is the error of a render that lacked outputs.
	missing error
}

// addTurn returns a turn that still lacks its origin.
func (w *wave) addTurn(name, stepType string, needs, reads []string) *turn {
	t := &turn{bench: w.newBench(name, stepType, w.release.Index, len(w.turns)), wave: w, reads: reads}
	t.result.Needs = append(t.result.Needs, needs...)
	w.turns = append(w.turns, t)
	return t
}

// asApplied says whether the rendered step is what its receipt records.
func (t *turn) asApplied() bool { return t.record.IsApplied(t.contentKey) }

func (t *turn) unchanged(ctx context.Context) bool {
	return t.record.Receipt != nil && t.origin.render(ctx) == nil && t.asApplied()
}

// planEarly hides its failures: the step is then planned again in its turn.
func (t *turn) planEarly(ctx context.Context) bool {
	// Early plans yield to every step whose turn has come.
	if t.Force || !t.unchanged(ctx) || t.sit(ctx, len(t.wave.turns)+t.rank) != nil {
		return false
	}
	defer t.phase("")
	defer t.stand()
	defer t.close()
	planned, err := t.makePlan(ctx)
	t.plannedAt = time.Now().UTC()
	// Only an empty plan is judged, since the gate reads the records of steps that may be at work.
	return err == nil && planned.Empty() && t.outputsCurrent(ctx) && t.judge(ctx, planned) == nil
}

func (t *turn) block(by []string) event.Status {
	t.result.WaitingFor, t.result.Plan, t.result.Changes, t.result.Digest = by, nil, plan.Counts{}, ""
	t.result.Verdict, t.result.Reason = "", ""
	return t.finish(context.Background(), event.Blocked, nil)
}

func (t *turn) take(ctx context.Context, cleanEarly bool) event.Status {
	status, err := t.advance(ctx, cleanEarly)
	if err == nil && status.Settled() {
		t.origin.offer(ctx, destination.Apply)
	}
	return t.finish(ctx, status, err)
}

func (t *turn) advance(ctx context.Context, cleanEarly bool) (event.Status, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err := t.origin.render(ctx); err != nil {
		t.started = true
		return "", err
	}
	// The plan comes first where there is one, since it can show that an input is secret.
	offer := sync.OnceFunc(func() { t.origin.offer(context.WithoutCancel(ctx), destination.Plan) })
	defer offer()
	if status, err := t.origin.shortcut(ctx); status != "" || err != nil {
		return status, err
	}
	if cleanEarly && t.plannedKey == t.contentKey {
		t.result.FinishedAt = t.plannedAt
		return t.origin.conclude(ctx, false, nil)
	}

	if err := t.sit(ctx, t.rank); err != nil {
		return "", err
	}
	planned, err := t.plan(ctx)
	if err != nil {
		return "", err
	}
	offer()
	t.publish(event.Planned)
	// Even an empty plan is applied once, so that a missing state means a lost one.
	if planned.Empty() && !t.stateless() && !t.ruling.asks() {
		return t.concludeEmpty(ctx)
	}
	granted, status, err := t.passGate(ctx)
	if status != "" || err != nil {
		return status, err
	}
	return t.apply(ctx, granted)
}

// stateless says whether the last plan found no state where there should be one.
func (t *turn) stateless() bool {
	if t.result.Type == config.TypeUnit {
		return t.ran.Lineage == "" && !t.destroy
	}
	return t.result.Type == config.TypeTerraform && t.state == ""
}

// plan plans the rendered step, and notes the gate's verdict and the digest.
func (t *turn) plan(ctx context.Context) (*plan.Plan, error) {
	planned, err := t.makePlan(ctx)
	if err != nil {
		return nil, err
	}
	return planned, t.judge(ctx, planned)
}

func (t *turn) makePlan(ctx context.Context) (planned *plan.Plan, err error) {
	if err := t.checkState(ctx); err != nil {
		return nil, err
	}
	if t.packed, err = t.origin.pack(ctx); err != nil {
		return nil, fmt.Errorf("bundle the step: %w", err)
	}
	if planned, err = t.planBundle(ctx, t.packed, worker.PlanOptions{Destroy: t.destroy, KeepJSON: t.KeepPlans}); err != nil {
		return nil, err
	}
	if err := t.checkLineage(planned); err != nil {
		return nil, err
	}
	t.plannedKey = t.contentKey
	return planned, nil
}

// checkLineage keeps a slip in a unit's backend or workspace from destroying what is in another state.
// With an empty plan, it is the unit's own that was moved.
func (t *turn) checkLineage(planned *plan.Plan) error {
	if last := t.record.Receipt; last == nil || last.Lineage == "" || last.Lineage == t.ran.Lineage || planned.Empty() {
		return nil
	}
	return fmt.Errorf("%s finds another state than the one that it was applied to, and would change what is in it.\n"+
		"Restore the backend and workspace that it had. If you moved its state, `terrace unit forget %[1]s %s` lets it take this one", t.name(), t.Target)
}

// outputsCurrent says whether the stored outputs belong to the state as it is.
func (t *turn) outputsCurrent(ctx context.Context) bool {
	outputs, err := t.env.Outputs(ctx, t.name())
	return err == nil && outputs.Stored && t.asApplied() && t.record.Receipt.StateVersion == t.state
}
