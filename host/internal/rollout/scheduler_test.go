package rollout

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/terrace-iac/terrace/host/internal/event"
)

// journal is the order in which scripted tasks did things.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) note(what, name string) {
	runtime.Gosched()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, what+" "+name)
}

func (j *journal) when(what, name string) int { return slices.Index(j.entries, what+" "+name) }

type scripted struct {
	*journal
	name    string
	changed bool
	outcome event.Status
	// hold delays the turn until it is closed.
	hold chan struct{}
}

func (s *scripted) unchanged(context.Context) bool { return !s.changed }

func (s *scripted) planEarly(context.Context) bool {
	s.note("early", s.name)
	return s.outcome == event.Unchanged
}

func (s *scripted) take(_ context.Context, cleanEarly bool) event.Status {
	s.note("turn", s.name)
	if cleanEarly {
		s.note("counted", s.name)
	}
	if s.hold != nil {
		<-s.hold
	}
	s.note("end", s.name)
	return s.outcome
}

func (s *scripted) block([]string) event.Status { return event.Blocked }

func randomNodes(random *rand.Rand, j *journal) []*node {
	outcomes := []event.Status{event.Unchanged, event.Unchanged, event.Unchanged, event.Unchanged, event.Applied, event.Applied, event.Failed, event.Waiting}
	var nodes []*node
	for i := range 2 + random.IntN(7) {
		n := &node{name: fmt.Sprint(i)}
		n.task = &scripted{journal: j, name: n.name, changed: random.IntN(4) == 0, outcome: outcomes[random.IntN(len(outcomes))]}
		for _, earlier := range nodes {
			if random.IntN(2) == 0 {
				n.before = append(append(n.before, earlier), earlier.before...)
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func TestNoStepHasItsTurnBeforeWhatItNeeds(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		j := &journal{}
		nodes := randomNodes(random, j)
		runNodes(t.Context(), nodes, true)
		for _, n := range nodes {
			held := slices.ContainsFunc(n.before, func(earlier *node) bool { return !earlier.status.Settled() })
			if held != (n.status == event.Blocked) || n.changed && j.when("early", n.name) >= 0 {
				t.Fatalf("step %s ended as %s: %v", n.name, n.status, j.entries)
			}
			for _, earlier := range n.before {
				ended := j.when("end", earlier.name)
				if !held && j.when("turn", n.name) < ended {
					t.Fatalf("step %s went before %s: %v", n.name, earlier.name, j.entries)
				}
				if earlier.status == event.Applied && j.when("counted", n.name) >= 0 && j.when("early", n.name) < ended {
					t.Fatalf("the early plan of %s counted although %s applied after it: %v", n.name, earlier.name, j.entries)
				}
			}
		}
	}
}

func TestUnchangedStepsArePlannedWhileOneAboveThemWorks(t *testing.T) {
	for outcome, counts := range map[event.Status]bool{event.Unchanged: true, event.Applied: false} {
		synctest.Test(t, func(t *testing.T) {
			j := &journal{}
			hold := make(chan struct{})
			top := &node{name: "top", task: &scripted{journal: j, name: "top", outcome: outcome, hold: hold}}
			below := &node{name: "below", task: &scripted{journal: j, name: "below", outcome: event.Unchanged}, before: []*node{top}}
			go runNodes(t.Context(), []*node{top, below}, true)
			synctest.Wait()
			close(hold)
			synctest.Wait()
			if j.when("early", "below") < 0 || j.when("counted", "below") >= 0 != counts {
				t.Errorf("after %s: %v", outcome, j.entries)
			}
		})
	}
}

func TestSlotsGoToTheLowestRankAndToNobodyAfterAnInterrupt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, j := newSlots(1), &journal{}
		ctx, interrupt := context.WithCancel(t.Context())
		if err := s.acquire(ctx, 9); err != nil {
			t.Fatal(err)
		}
		for _, rank := range []int{3, 1, 2} {
			go func() {
				if s.acquire(ctx, rank) == nil {
					j.note("got", fmt.Sprint(rank))
				}
			}()
		}
		for _, act := range []func(){s.release, s.release, interrupt, s.release} {
			synctest.Wait()
			act()
		}
		if synctest.Wait(); !slices.Equal(j.entries, []string{"got 1", "got 2"}) || s.acquire(ctx, 0) == nil || s.free != 1 {
			t.Errorf("got %v, with %d free", j.entries, s.free)
		}
	})
}
