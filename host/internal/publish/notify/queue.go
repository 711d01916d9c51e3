package notify

import (
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/sdk"
)

const queueSize = 1024

// queue keeps notifications in order, and never makes its writer wait. When it
// is full the oldest progress goes. The other types are few, and always kept.
type queue struct {
	mu      sync.Mutex
	changed *sync.Cond
	waiting []sdk.Notification
	closed  bool
	dropped int
}

func newQueue() *queue {
	q := &queue{}
	q.changed = sync.NewCond(&q.mu)
	return q
}

func (q *queue) push(notification sdk.Notification) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, notification)
	if len(q.waiting) > queueSize {
		if i := slices.IndexFunc(q.waiting, func(n sdk.Notification) bool { return n.Type == typeProgress }); i >= 0 {
			q.waiting = slices.Delete(q.waiting, i, i+1)
			q.dropped++
		}
	}
	q.changed.Signal()
}

// pop waits for the next notification. There is none once the queue is closed and empty.
func (q *queue) pop() (next sdk.Notification, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 {
		if q.closed {
			return next, false
		}
		q.changed.Wait()
	}
	next, q.waiting = q.waiting[0], q.waiting[1:]
	return next, true
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Signal()
}
