package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/graph"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/publish/destination"
)

// Destroy removes the resources of the selected steps, readers before what
// they read. Unless confirmed, it first shows all plans and asks once.
func (r *Rollout) Destroy(ctx context.Context, confirmed bool) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if !confirmed && r.Ask == nil {
			return errors.New("destroy needs a confirmation, and there is no terminal to ask on; give --yes")
		}
		w, err := r.lockStored(ctx)
		if err != nil {
			return err
		}
		r.warnOfOrphans(false)
		removals, err := r.removals(ctx, w)
		if err != nil {
			return err
		}
		if !confirmed && len(removals) > 0 {
			if err := r.confirmRemovals(ctx, removals); err != nil {
				return err
			}
		}
		if err := r.clearUndeployed(ctx, removals); err != nil {
			return err
		}
		if len(removals) == 0 {
			r.bus.Notice("Nothing to destroy.")
			return nil
		}
		if err := r.releaseKeys(ctx, removals); err != nil {
			return err
		}
		r.inRelease(w.release, func() (results []event.StepResult) {
			var stoppedBy []string
			for _, rm := range removals {
				if rm.result.WaitingFor = stoppedBy; stoppedBy != nil {
					rm.finish(ctx, event.Blocked, nil)
				} else if status, err := rm.destroy(ctx); rm.finish(ctx, status, err) != event.Destroyed {
					stoppedBy = []string{rm.name()}
				}
				results = append(results, rm.result)
			}
			return results
		})
		return nil
	})
}

// removal is a step on its way out.
type removal struct {
	*bench
	// configured is nil for an orphan.
	configured *turn
	packed     *bundle.Bundle
	work       ledger.Work
}

// removals returns the deployed steps among the selected, in the order to destroy them.
func (r *Rollout) removals(ctx context.Context, w *wave) ([]*removal, error) {
	listed := r.env.StepNames()
	if w.pass != nil {
		listed = w.pass.Graph.Order
	}
	var nodes []graph.Node
	var staying []string
	for _, name := range slices.Concat(listed, r.env.Orphans(r.records)) {
		deployed, err := r.hasResources(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case !deployed:
		case r.doomed(name):
			node := graph.Node{Name: name}
			for _, need := range r.appliedWith(w, name).Needs {
				node.Needs = append(node.Needs, graph.Edge{To: need, Optional: true})
			}
			nodes = append(nodes, node)
		default:
			staying = append(staying, name)
		}
	}
	ordered, diags := graph.New(nodes)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	if err := r.checkReaders(w, ordered.Order, staying); err != nil {
		return nil, err
	}
	if err := r.checkStoredTools(ctx, ordered.Order); err != nil {
		return nil, err
	}
	var removals []*removal
	for _, name := range slices.Backward(ordered.Order) {
		removals = append(removals, &removal{bench: r.storedBench(name, 0), configured: w.turn(name)})
	}
	return removals, nil
}

func (r *Rollout) doomed(step string) bool {
	return slices.Contains(r.Steps, step) || len(r.Steps) == 0 && r.env.Config.Step(step) != nil
}

// clearUndeployed is for steps that were only planned, or whose destroy was cut short before it reached the destinations.
func (r *Rollout) clearUndeployed(ctx context.Context, removals []*removal) error {
	for _, step := range r.env.StepNames() {
		if !r.doomed(step) || slices.ContainsFunc(removals, func(rm *removal) bool { return rm.name() == step }) {
			continue
		}
		if err := r.removeFolders(ctx, step); err != nil {
			return err
		}
		r.withdraw(ctx, step)
	}
	return nil
}

// hasResources also looks in the state, since the Infralib agent records
// nothing of a first apply that failed.
func (r *Rollout) hasResources(ctx context.Context, name string) (bool, error) {
	if r.records.Deployed(name) {
		return true, nil
	}
	access, err := r.env.State(ctx, name)
	if err != nil {
		return false, err
	}
	return r.env.Ledger.StateHasResources(ctx, access)
}

// appliedWith says what a step read and needed when it was applied. For one
// that the Infralib agent applied, only the config can tell.
func (r *Rollout) appliedWith(w *wave, name string) ledger.Work {
	if latest := r.records.Step(name).Latest(); latest != nil {
		return *latest
	}
	if w.pass != nil && w.pass.Step(name) != nil {
		return ledger.Work{Reads: w.pass.Step(name).Reads, Needs: w.pass.Step(name).Needs}
	}
	return ledger.Work{}
}

func (r *Rollout) checkReaders(w *wave, going, staying []string) error {
	var reasons []string
	all := slices.Clone(going)
	for grown := true; grown; {
		grown = false
		for _, name := range staying {
			reads := r.appliedWith(w, name).Reads
			if i := slices.IndexFunc(reads, func(read string) bool { return slices.Contains(all, read) }); i >= 0 && !slices.Contains(all, name) {
				reasons, all, grown = append(reasons, fmt.Sprintf("%s still reads the outputs of %s", name, reads[i])), append(all, name), true
			}
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was destroyed: %s.\nDestroy them together with --steps %s, or first apply a config in which they no longer read those outputs",
		strings.Join(reasons, ", "), strings.Join(all, ","))
}

func (r *Rollout) confirmRemovals(ctx context.Context, removals []*removal) error {
	var names []string
	for _, rm := range removals {
		err := rm.plan(ctx)
		rm.close()
		rm.stand()
		rm.phase("")
		if err != nil {
			return fmt.Errorf("nothing was destroyed, because %s cannot be planned: %s", rm.name(), rm.explain(err))
		}
		rm.publish(event.Planned)
		names = append(names, rm.name())
	}
	yes, err := r.Ask(ctx, Question{Text: fmt.Sprintf("Destroy %s in %s?", strings.Join(names, ", "), r.env.Prefix)})
	if err == nil && !yes {
		err = errors.New("nothing was destroyed")
	}
	return err
}

func (rm *removal) plan(ctx context.Context) (err error) {
	if err := rm.sit(ctx, 0); err != nil {
		return err
	}
	if err := rm.checkState(ctx); err != nil {
		return err
	}
	if rm.packed == nil {
		if rm.packed, rm.work, err = rm.bundleOf(ctx, rm.configured); err != nil {
			return err
		}
	}
	planned, err := rm.planBundle(ctx, rm.packed, worker.PlanOptions{Destroy: true})
	if err != nil {
		return err
	}
	operation := "destroy"
	// No content key is equal to none, so the doubt names all that the apply would have made.
	rm.result.Reason = rm.doubtAfterKill("", planned)
	if rm.result.Reason != "" {
		operation = rm.afterKill(operation)
		rm.warnOfStep(rm.result.Reason)
	}
	rm.result.Digest = rm.digest(operation, rm.work.ContentKey, planned)
	return nil
}

func (rm *removal) destroy(ctx context.Context) (event.Status, error) {
	confirmed := rm.result.Plan
	if err := rm.plan(ctx); err != nil {
		return "", err
	}
	if confirmed == nil {
		rm.publish(event.Planned)
	} else if err := checkWithin(rm.result.Plan, confirmed); err != nil {
		return "", err
	}
	// --yes was given without knowing that the destroy may leave resources behind.
	if confirmed == nil && rm.result.Reason != "" {
		answer, err := rm.writer.LastAnswer(ctx, rm.name(), rm.result.Digest)
		if err != nil || rm.standing(answer) != approval.Approved {
			rm.result.Verdict, rm.result.ApproveCommand = approval.Ask, approval.Command(rm.name(), rm.result.Digest, rm.Target)
			return event.Waiting, err
		}
		rm.result.ApprovedBy = answer.By
	}
	if !rm.result.Plan.Empty() {
		if err := rm.openAttempt(ctx, rm.work, rm.packed, true, func(*ledger.StepRecord) {}); err != nil {
			return "", err
		}
		if _, err := rm.applyPlan(ctx, true); err != nil {
			return "", err
		}
	}
	if err := rm.drop(ctx); err != nil {
		return "", err
	}
	rm.withdraw(ctx, rm.name())
	return event.Destroyed, nil
}

// withdraw removes a step's files from the destinations.
func (r *Rollout) withdraw(ctx context.Context, step string) {
	if r.Destinations != nil {
		r.Destinations.Publish(ctx, destination.Plan, step, nil)
		r.Destinations.Publish(ctx, destination.Apply, step, nil)
	}
}

// checkWithin refuses a plan that goes beyond the confirmed one. It may do
// less, because destroying one step can take resources of another along.
func checkWithin(planned, confirmed *plan.Plan) error {
	for _, change := range planned.Resources {
		if !slices.ContainsFunc(confirmed.Resources, func(shown plan.Change) bool { return shown.Address == change.Address && shown.Action == change.Action }) {
			return fmt.Errorf("the plan has grown by %s since it was confirmed; run destroy again to see it", change.Address)
		}
	}
	return nil
}
