package schedule

import (
	"context"
	"slices"
	"sync"
)

// Slots limits how many steps work at once. The claim of the lowest rank goes first.
type Slots struct {
	mu      sync.Mutex
	free    int
	waiting []*Claim
}

// NewSlots lets size steps work at once, and at least one.
func NewSlots(size int) *Slots { return &Slots{free: max(size, 1)} }

// Claim is one step's claim on a slot. Its slots' lock guards it.
type Claim struct {
	slots *Slots
	rank  int
	// granted is nil while it neither waits nor has a slot, and closed once it has one.
	granted chan struct{}
}

// queue claims a slot without waiting. A claim that waits already can only move up.
func (s *Claim) queue(rank int) (granted <-chan struct{}) {
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	if s.granted == nil {
		s.rank, s.granted, s.slots.waiting = rank, make(chan struct{}), append(s.slots.waiting, s)
	}
	s.rank = min(s.rank, rank)
	s.slots.grant()
	return s.granted
}

// Acquire waits for a slot. It fails once ctx has ended, so that nothing starts after an interrupt.
func (s *Claim) Acquire(ctx context.Context, rank int) error {
	select {
	case <-s.queue(rank):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		s.Release()
	}
	return context.Cause(ctx)
}

// Release gives up the slot or the place in the queue, if there is either.
func (s *Claim) Release() {
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	if i := slices.Index(s.slots.waiting, s); i >= 0 {
		s.slots.waiting = slices.Delete(s.slots.waiting, i, i+1)
	} else if s.granted != nil {
		s.slots.free++
	}
	s.granted = nil
	s.slots.grant()
}

func (s *Slots) grant() {
	for ; s.free > 0 && len(s.waiting) > 0; s.free-- {
		i := slices.Index(s.waiting, slices.MinFunc(s.waiting, func(a, b *Claim) int { return a.rank - b.rank }))
		close(s.waiting[i].granted)
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
}

// NewClaim returns a claim that neither waits nor has a slot.
func (s *Slots) NewClaim() *Claim { return &Claim{slots: s} }
