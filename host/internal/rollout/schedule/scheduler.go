// Package schedule runs steps in the order of what they need, a limited number at once.
package schedule

import (
	"context"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Task is a step as the scheduler sees it.
type Task interface {
	// Queue gives the step its place in the queue for a slot, and returns its claim.
	// With keep, the step leaves it to the scheduler to free that in the end.
	Queue(rank int, keep bool) *Claim
	// Unchanged says whether the step's content is what was last applied, by
	// the outputs that exist now.
	Unchanged(ctx context.Context) bool
	// PlanEarly plans while those before the step still work, and says whether that plan is empty.
	PlanEarly(ctx context.Context) bool
	// Run does the step, once those before it have finished. With cleanEarly, an empty early plan still holds.
	Run(ctx context.Context, cleanEarly bool) event.Status
	// Block ends a step that those before it keep from running.
	Block(by []string) event.Status
}

// Node is a task and everything that has to finish before it runs.
type Node struct {
	name   string
	task   Task
	before []*Node

	rank  int
	claim *Claim
	// after is the reverse of before, and unfinished counts down along it.
	after      []*Node
	unfinished int

	changed bool
	done    chan struct{}
	// status is set before done is closed.
	status event.Status
}

// Append adds a task that comes after those of the named nodes that are there.
func Append(nodes []*Node, name string, task Task, after []string) []*Node {
	n, named := &Node{name: name, task: task}, map[string]bool{}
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

// Options say how nodes are run.
type Options struct {
	// Parallel prefers the step that has the longest chain behind it. Without it, the nodes' order holds.
	Parallel bool
	// Early plans unchanged steps side by side while they wait.
	Early bool
}

// Run runs every node, or blocks it. A node may also come after those of an earlier call.
func Run(ctx context.Context, nodes []*Node, how Options) {
	var group sync.WaitGroup
	for _, n := range nodes {
		n.done, n.changed = make(chan struct{}), true
		if how.Early {
			group.Go(func() { n.changed = !n.task.Unchanged(ctx) })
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
	if how.Parallel {
		sortByLongestChain(ranked)
	}
	for rank, n := range ranked {
		// Kept, the slot can go to a step that waits for this one.
		n.rank, n.claim = rank, n.task.Queue(rank, len(n.after) > 0 || !how.Parallel)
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
			n.claim.Release()
			close(n.done)
		})
	}
	group.Wait()
}

func queueReady(nodes []*Node) {
	ready := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.unfinished > 0 })
	slices.SortFunc(ready, func(a, b *Node) int { return a.rank - b.rank })
	for _, n := range ready {
		n.claim.queue(n.rank)
	}
}

func sortByLongestChain(nodes []*Node) {
	lengths := map[*Node]int{}
	var lengthFrom func(*Node) int
	lengthFrom = func(n *Node) int {
		if lengths[n] == 0 {
			longest := 0
			for _, later := range n.after {
				longest = max(longest, lengthFrom(later))
			}
			lengths[n] = longest + 1
		}
		return lengths[n]
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return lengthFrom(b) - lengthFrom(a) })
}

func (n *Node) run(ctx context.Context) event.Status {
	// A changed step will likely apply, which would void an early plan.
	for _, earlier := range n.before {
		if earlier.changed {
			<-earlier.done
		}
	}
	pending := slices.DeleteFunc(slices.Clone(n.before), (*Node).finished)
	clean := len(pending) > 0 && !n.changed && len(n.blockers()) == 0 && n.task.PlanEarly(ctx)
	for _, earlier := range pending {
		<-earlier.done
		clean = clean && earlier.status != event.Applied
	}
	if by := n.blockers(); len(by) > 0 {
		return n.task.Block(by)
	}
	return n.task.Run(ctx, clean)
}

func (n *Node) finished() bool {
	select {
	case <-n.done:
		return true
	default:
		return false
	}
}

// blockers names the finished steps that hold this one back, leaving out those
// that are only held back themselves.
func (n *Node) blockers() []string {
	var names []string
	for _, earlier := range n.before {
		if earlier.finished() && !earlier.status.Settled() && earlier.status != event.Blocked {
			names = append(names, earlier.name)
		}
	}
	return names
}
