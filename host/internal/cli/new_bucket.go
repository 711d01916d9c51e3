package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/terrace-iac/terrace/internal/clock"
)

const (
	bucketDelay = 10 * time.Second
	keyPoll     = 100 * time.Millisecond
)

// warnNewBucket announces a new bucket, and waits so that wrong credentials can still be noticed.
func (c *invocation) warnNewBucket(ctx context.Context, notice func(string), news string) error {
	keys := "interrupt now if that is wrong"
	if c.interactive() {
		keys = "press Ctrl-C if that is wrong, or Enter to go on at once"
	}
	notice(fmt.Sprintf("%s It is created in %s: %s.", news, bucketDelay, keys))
	for deadline := time.Now().Add(bucketDelay); time.Now().Before(deadline) && !enterPressed(c); {
		if err := clock.Pause(ctx, keyPoll); err != nil {
			return err
		}
	}
	return nil
}

// enterPressed never blocks: a read that was left waiting would swallow the answer to a later question.
func enterPressed(c *invocation) bool {
	if !c.interactive() {
		return false
	}
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(c.app.Stdin.(*os.File).Fd()), Events: unix.POLLIN}}, 0)
	if err != nil || ready == 0 {
		return false
	}
	_, err = c.stdin.ReadString('\n')
	return err == nil
}
