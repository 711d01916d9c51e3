package schedule

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/graph"
)

// drawn is a random config, of which a random selection is rolled out.
type drawn struct {
	*journal
	jobs  int
	nodes []*Node
	// needs holds what each step names, selected or not.
	needs map[string][]string
}

func draw(t *testing.T, random *rand.Rand) drawn {
	d := drawn{jobs: 1 + random.IntN(4), needs: map[string][]string{}}
	d.journal = &journal{slots: NewSlots(d.jobs)}
	steps := make([]graph.Node, 2+random.IntN(9))
	for i := range steps {
		steps[i] = graph.Node{Name: fmt.Sprint(i), Complete: random.IntN(4) > 0}
		for _, earlier := range steps[:i] {
			if random.IntN(3) == 0 {
				steps[i].Needs = append(steps[i].Needs, graph.Edge{To: earlier.Name})
				d.needs[steps[i].Name] = append(d.needs[steps[i].Name], earlier.Name)
			}
		}
	}
	random.Shuffle(len(steps), func(a, b int) { steps[a], steps[b] = steps[b], steps[a] })
	ordered, diags := graph.New(steps)
	if err := diags.Err(); err != nil {
		t.Fatal(err)
	}
	outcomes := append(slices.Repeat([]event.Status{event.Unchanged, event.Unchanged, event.Applied, event.Skipped}, 4), event.Failed, event.Waiting, event.Rejected)
	for _, name := range ordered.Order {
		if random.IntN(8) > 0 {
			d.nodes = Append(d.nodes, name, &scripted{
				journal: d.journal, name: name, changed: random.IntN(4) == 0, outcome: outcomes[random.IntN(len(outcomes))],
				lasts: time.Duration(random.IntN(4)) * time.Second, asks: random.IntN(6) == 0,
			}, ordered.Before(name))
		}
	}
	return d
}

// needed says whether a step needs another, directly or through any that lie between.
func (d drawn) needed(step, other string) bool {
	return slices.ContainsFunc(d.needs[step], func(need string) bool { return need == other || d.needed(need, other) })
}

// A deadlock fails this test too, as synctest sees it.
func TestNoStepHasItsTurnBeforeWhatItNeeds(t *testing.T) {
	for seed := range uint64(2000) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 4))
			d := draw(t, random)
			ctx, interrupt := context.WithTimeout(t.Context(), time.Duration(random.IntN(40))*time.Second)
			defer interrupt()
			Run(ctx, d.nodes, Options{Early: random.IntN(4) > 0, Parallel: d.jobs > 1})
			if flaws := slices.Concat(d.orderFlaws(), d.slotFlaws()); len(flaws) > 0 {
				t.Fatalf("seed %d: %s\nneeds: %v\n%v", seed, strings.Join(flaws, "; "), d.needs, d.entries)
			}
		})
	}
}

func (d drawn) orderFlaws() (flaws []string) {
	for _, n := range d.nodes {
		held := slices.ContainsFunc(n.before, func(earlier *Node) bool { return !earlier.status.Settled() })
		if held != (n.status == event.Blocked) || n.changed && d.when("early", n.name) >= 0 {
			flaws = append(flaws, fmt.Sprintf("step %s ended as %s", n.name, n.status))
		}
		began := d.when("turn", n.name)
		for _, earlier := range d.nodes {
			if began < 0 || !d.needed(n.name, earlier.name) && !slices.Contains(n.before, earlier) {
				continue
			}
			ended := d.when("end", earlier.name)
			if !earlier.status.Settled() || began < ended {
				flaws = append(flaws, fmt.Sprintf("step %s went before %s", n.name, earlier.name))
			}
			if earlier.status == event.Applied && d.when("counted", n.name) >= 0 && d.when("early", n.name) < ended {
				flaws = append(flaws, fmt.Sprintf("the early plan of %s counted although %s applied after it", n.name, earlier.name))
			}
		}
	}
	return flaws
}

func (d drawn) slotFlaws() (flaws []string) {
	working := 0
	for _, entry := range d.entries {
		switch what, _, _ := strings.Cut(entry, " "); what {
		case "early", "turn", "again":
			if working++; working > d.jobs {
				flaws = append(flaws, fmt.Sprintf("%d steps work at %q, with %d jobs", working, entry, d.jobs))
			}
		case "rest":
			working--
		}
	}
	if d.slots.free != d.jobs {
		flaws = append(flaws, fmt.Sprintf("%d of %d slots are free in the end", d.slots.free, d.jobs))
	}
	return flaws
}
