package plugin

import (
	"context"
	"sync"
	"time"
)

// children starts the plugins' processes, and waits for them at the end.
type children struct {
	options  Options
	lifetime context.Context
	end      context.CancelCauseFunc

	mu      sync.Mutex
	running sync.WaitGroup
}

func newChildren(options Options) *children {
	lifetime, end := context.WithCancelCause(context.Background())
	return &children{options: options, lifetime: lifetime, end: end}
}

func (c *children) close() {
	c.mu.Lock()
	c.end(errClosed)
	c.mu.Unlock()
	c.running.Wait()
}

// trackChild makes close wait for one more child, unless it has been called.
func (c *children) trackChild() (done func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil {
		return nil, errClosed
	}
	c.running.Add(1)
	return c.running.Done, nil
}

// startTimeout bounds --describe and the handshake, neither of which does real
// work. The floor is for a busy machine.
func (c *children) startTimeout() time.Duration {
	return min(max(c.options.Timeout, 5*time.Second), 30*time.Second)
}
