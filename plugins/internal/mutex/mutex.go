// Package mutex lets a plugin's calls use something one at a time.
package mutex

import (
	"context"
	"time"

	"github.com/terrace-iac/terrace/sdk"
)

// Lock is a mutex whose wait can be cancelled.
type Lock chan struct{}

// New returns a lock that nobody holds.
func New() Lock { return make(Lock, 1) }

// Take waits with heartbeats: whoever holds the lock is watched by the host, so waiting for it is no hang.
func (l Lock) Take(ctx context.Context) error {
	for beat := time.Tick(100 * time.Millisecond); ; {
		select {
		case l <- struct{}{}:
			return nil
		case <-beat:
			sdk.Heartbeat(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Release frees the lock.
func (l Lock) Release() { <-l }
