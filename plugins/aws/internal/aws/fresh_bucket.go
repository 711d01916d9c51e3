package aws

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/internal/retry"
)

// versioningSpreads is how long after versioning was turned on S3 may answer 404 for a new object.
const versioningSpreads = 15 * time.Minute

// freshBucket knows what this process wrote in that time.
type freshBucket struct {
	mu      sync.Mutex
	until   time.Time
	written map[string]bool
}

func (f *freshBucket) versioningTurnedOn() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.until, f.written = time.Now().Add(versioningSpreads), map[string]bool{}
}

func (f *freshBucket) note(key string, exists bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Now().Before(f.until) {
		f.written[key] = exists
	}
}

func (f *freshBucket) mustHave(key string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.written[key] && time.Now().Before(f.until)
}

// insist repeats a request that got 404 for such an object.
func (f *freshBucket) insist(ctx context.Context, key string, request func() error) error {
	var err error
	_ = retry.Do(ctx, func() error { // The caller needs the request's own error.
		err = request()
		if hasStatus(err, http.StatusNotFound) && !hasCode(err, "NoSuchBucket") && f.mustHave(key) {
			return retry.Later(fmt.Errorf("the new bucket does not show %s yet", key), 0)
		}
		return nil
	})
	if hasStatus(err, http.StatusNotFound) {
		f.note(key, false) // Another process has deleted it.
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
