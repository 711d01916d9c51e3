package git

import (
	"context"
	"io"
	"time"

	"github.com/terrace-iac/terrace/sdk"
)

const beatInterval = 100 * time.Millisecond

// keepBeating vouches for work that is sure to end, but reports no progress.
func keepBeating(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	go func() {
		ticker := time.NewTicker(beatInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				sdk.Heartbeat(ctx)
			case <-beating.Done():
				return
			}
		}
	}()
	return stop
}

// beatingReader takes each block from the server as a sign of life, so that a
// slow fetch goes on and a stalled one does not.
type beatingReader struct {
	io.Reader
	beat func()
}

func (r beatingReader) Read(into []byte) (int, error) {
	defer r.beat()
	return r.Reader.Read(into)
}
