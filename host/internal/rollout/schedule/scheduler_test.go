package schedule

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// journal is the order in which scripted tasks did things.
type journal struct {
	mu      sync.Mutex
	entries []string
	// slots are those that the tasks share.
	slots *Slots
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
	// lasts is how long a plan or a turn takes, on a fake clock.
	lasts time.Duration
	// asks makes the turn give up its slot for a while, as for an approval.
	asks  bool
	claim Claim
	rank  int
}

func (s *scripted) Queue(rank int, _ bool) *Claim {
	s.rank, s.claim.slots = rank, s.slots
	return &s.claim
}

func (s *scripted) Unchanged(context.Context) bool { return !s.changed }

// work says whether the step got a slot.
func (s *scripted) work(ctx context.Context, what string, rank int) bool {
	if s.claim.Acquire(ctx, rank) != nil {
		return false
	}
	s.note(what, s.name)
	time.Sleep(s.lasts)
	s.note("rest", s.name)
	return true
}

func (s *scripted) PlanEarly(ctx context.Context) bool {
	defer s.claim.Release()
	return s.work(ctx, "early", 100+s.rank) && s.outcome == event.Unchanged
}

func (s *scripted) Run(ctx context.Context, cleanEarly bool) event.Status {
	if !s.work(ctx, "turn", s.rank) {
		return event.Interrupted
	}
	if cleanEarly {
		s.note("counted", s.name)
	}
	if s.hold != nil {
		<-s.hold
	}
	if s.asks {
		s.claim.Release()
		if time.Sleep(s.lasts); !s.work(ctx, "again", s.rank) {
			return event.Interrupted
		}
	}
	s.note("end", s.name)
	return s.outcome
}

func (s *scripted) Block([]string) event.Status { return event.Blocked }

func TestUnchangedStepsArePlannedWhileOneAboveThemWorks(t *testing.T) {
	for outcome, counts := range map[event.Status]bool{event.Unchanged: true, event.Applied: false} {
		synctest.Test(t, func(t *testing.T) {
			j := &journal{slots: NewSlots(2)}
			hold := make(chan struct{})
			top := &Node{name: "top", task: &scripted{journal: j, name: "top", outcome: outcome, hold: hold}}
			below := &Node{name: "below", task: &scripted{journal: j, name: "below", outcome: event.Unchanged}, before: []*Node{top}}
			go Run(t.Context(), []*Node{top, below}, Options{Early: true})
			synctest.Wait()
			close(hold)
			synctest.Wait()
			if j.when("early", "below") < 0 || j.when("counted", "below") >= 0 != counts {
				t.Errorf("after %s: %v", outcome, j.entries)
			}
		})
	}
}

func TestTheLongestChainGoesFirst(t *testing.T) {
	for how, want := range map[Options]string{{Parallel: true}: "head middle a b tail", {}: "a b head middle tail"} {
		for range 200 {
			j := &journal{slots: NewSlots(1)}
			add := func(name string, before ...*Node) *Node {
				return &Node{name: name, task: &scripted{journal: j, name: name, outcome: event.Applied}, before: before}
			}
			head := add("head")
			middle := add("middle", head)
			Run(t.Context(), []*Node{add("a"), add("b"), head, middle, add("tail", head, middle)}, how)
			var order []string
			for _, entry := range j.entries {
				if name, began := strings.CutPrefix(entry, "turn "); began {
					order = append(order, name)
				}
			}
			if got := strings.Join(order, " "); got != want {
				t.Fatalf("with %+v the order is %s, want %s", how, got, want)
			}
		}
	}
}

func TestSlotsGoToTheLowestRankAndToNobodyAfterAnInterrupt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, j := NewSlots(1), &journal{}
		ctx, interrupt := context.WithCancel(t.Context())
		seats := []*Claim{{slots: s}, {slots: s}, {slots: s}, {slots: s}}
		if err := seats[0].Acquire(ctx, 9); err != nil {
			t.Fatal(err)
		}
		for _, rank := range []int{3, 1, 2} {
			go func() {
				if seats[rank].Acquire(ctx, rank) == nil {
					j.note("got", fmt.Sprint(rank))
				}
			}()
		}
		for _, act := range []func(){seats[0].Release, seats[1].Release, interrupt, seats[2].Release} {
			synctest.Wait()
			act()
		}
		if synctest.Wait(); !slices.Equal(j.entries, []string{"got 1", "got 2"}) || seats[0].Acquire(ctx, 0) == nil || s.free != 1 {
			t.Errorf("got %v, with %d free", j.entries, s.free)
		}
	})
}
