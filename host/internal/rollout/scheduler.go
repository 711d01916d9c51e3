package rollout

import (
	"context"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// task is a step as the scheduler sees it.
type task interface {
	// schedule gives the step its place in the queue for a slot, and returns its seat.
	// With keep, the step leaves it to the scheduler to free that in the end.
	schedule(rank int, keep bool) *seat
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

	rank int
	seat *seat
	// after is the reverse of before, and unfinished counts down along it.
	after      []*node
	unfinished int

	changed bool
	done    chan struct{}
	// status is set before done is closed.
	status event.Status
}

// appendNode adds a task that comes after those of the named nodes that are there.
func appendNode(nodes []*node, name string, task task, after []string) []*node {
	n, named := &node{name: name, task: task}, map[string]bool{}
	for _, name := range after {
		named[name] = true
	}
	for _, earlier := range nodes {
		if named[earlier.name] {
			n.before = append(n.before, earlier)
		}
	}
	return append(nodes, n)
}

type scheduling struct {
	// parallel prefers the step that has the longest chain behind it. Without it, the nodes' order holds.
	parallel bool
	// early plans unchanged steps side by side while they wait.
	early bool
}

// runNodes gives every node its turn. A node may also come after those of an earlier call.
func runNodes(ctx context.Context, nodes []*node, how scheduling) {
	var group sync.WaitGroup
	for _, n := range nodes {
		if n.done, n.changed = make(chan struct{}), true; how.early {
			group.Go(func() { n.changed = !n.task.unchanged(ctx) })
		}
	}
	group.Wait()
	for _, n := range nodes {
		for _, earlier := range n.before {
			if !earlier.finished() {
				earlier.after, n.unfinished = append(earlier.after, n), n.unfinished+1
			}
		}
	}
	ranked := slices.Clone(nodes)
	if how.parallel {
		sortByLongestChain(ranked)
	}
	for rank, n := range ranked {
		// Kept, the slot can go to a step that waits for this one.
		n.rank, n.seat = rank, n.task.schedule(rank, len(n.after) > 0 || !how.parallel)
	}
	// Steps are queued from here, so that slots go by rank and not to the quickest goroutine.
	queueReady(ranked)
	var finishing sync.Mutex
	for _, n := range nodes {
		group.Go(func() {
			n.status = n.run(ctx)
			finishing.Lock()
			defer finishing.Unlock()
			for _, later := range n.after {
				later.unfinished--
			}
			queueReady(n.after)
			n.seat.leave()
			close(n.done)
		})
	}
	group.Wait()
}

func queueReady(nodes []*node) {
	ready := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.unfinished > 0 })
	slices.SortFunc(ready, func(a, b *node) int { return a.rank - b.rank })
	for _, n := range ready {
		n.seat.queue(n.rank)
	}
}

func sortByLongestChain(nodes []*node) {
	lengths := map[*node]int{}
	var lengthFrom func(*node) int
	lengthFrom = func(n *node) int {
		if lengths[n] == 0 {
			longest := 0
			for _, later := range n.after {
				longest = max(longest, lengthFrom(later))
			}
			lengths[n] = longest + 1
		}
		return lengths[n]
	}
	slices.SortStableFunc(nodes, func(a, b *node) int { return lengthFrom(b) - lengthFrom(a) })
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
