package rollout

import (
	"context"
	"slices"
	"sync"
)

// slots limits how many steps work at once. The waiter of the lowest rank goes first.
type slots struct {
	mu      sync.Mutex
	free    int
	waiters []*waiter
}

type waiter struct {
	rank    int
	granted chan struct{}
}

func newSlots(size int) *slots { return &slots{free: max(size, 1)} }

// acquire fails once ctx has ended, so that nothing starts after an interrupt.
func (s *slots) acquire(ctx context.Context, rank int) error {
	w := &waiter{rank: rank, granted: make(chan struct{})}
	s.mu.Lock()
	s.waiters = append(s.waiters, w)
	s.grant()
	s.mu.Unlock()
	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	if ctx.Err() == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.waiters, w); i >= 0 {
		s.waiters = slices.Delete(s.waiters, i, i+1)
	} else {
		s.free++
		s.grant()
	}
	return context.Cause(ctx)
}

func (s *slots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	s.grant()
}

func (s *slots) grant() {
	slices.SortStableFunc(s.waiters, func(a, b *waiter) int { return a.rank - b.rank })
	for ; s.free > 0 && len(s.waiters) > 0; s.free-- {
		close(s.waiters[0].granted)
		s.waiters = s.waiters[1:]
	}
}
