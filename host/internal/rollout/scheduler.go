package rollout

import (
	"context"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/event"
)

// task is a step as the scheduler sees it.
type task interface {
	// unchanged says whether the step's content is what was last applied, by
	// the outputs that exist now.
	unchanged(ctx context.Context) bool
	// planEarly plans before the step's turn, and says whether that plan is empty.
	planEarly(ctx context.Context) bool
	// take is the step's turn. With cleanEarly, an empty early plan still holds.
	take(ctx context.Context, cleanEarly bool) event.Status
	// block ends a step that does not get its turn.
	block(by []string) event.Status
}

// node is a task and everything that has to finish before its turn.
type node struct {
	name   string
	task   task
	before []*node

	changed bool
	done    chan struct{}
	// status is set before done is closed.
	status event.Status
}

// runNodes gives every node its turn. With early, unchanged steps are planned
// side by side while they wait.
func runNodes(ctx context.Context, nodes []*node, early bool) {
	for _, n := range nodes {
		n.done, n.changed = make(chan struct{}), !early || !n.task.unchanged(ctx)
	}
	var group sync.WaitGroup
	for _, n := range nodes {
		group.Go(func() {
			defer close(n.done)
			n.status = n.run(ctx)
		})
	}
	group.Wait()
}

func (n *node) run(ctx context.Context) event.Status {
	// A changed step will likely apply, which would void an early plan.
	for _, earlier := range n.before {
		if earlier.changed {
			<-earlier.done
		}
	}
	pending := slices.DeleteFunc(slices.Clone(n.before), (*node).finished)
	clean := len(pending) > 0 && !n.changed && len(n.blockers()) == 0 && n.task.planEarly(ctx)
	for _, earlier := range pending {
		<-earlier.done
		clean = clean && earlier.status != event.Applied
	}
	if by := n.blockers(); len(by) > 0 {
		return n.task.block(by)
	}
	return n.task.take(ctx, clean)
}

func (n *node) finished() bool {
	select {
	case <-n.done:
		return true
	default:
		return false
	}
}

// blockers names the finished steps that hold this one back, leaving out those
// that are only held back themselves.
func (n *node) blockers() []string {
	var names []string
	for _, earlier := range n.before {
		if earlier.finished() && !earlier.status.Settled() && earlier.status != event.Blocked {
			names = append(names, earlier.name)
		}
	}
	return names
}
