package notify

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

// busyForge postpones every call before a time.
type busyForge struct {
	sdk.Notifier
	until time.Time
	asks  time.Duration
}

func (f busyForge) answer() error {
	if time.Now().Before(f.until) {
		return sdk.RetryLater{Reason: "the forge is busy", After: f.asks}
	}
	return nil
}

func (busyForge) CommentLimit(context.Context) (int, error) { return 100, nil }

func (f busyForge) Comment(context.Context, sdk.Comment) (bool, error) { return true, f.answer() }

func (f busyForge) Merged(context.Context, sdk.MergedQuery) (sdk.Merged, error) {
	return sdk.Merged{}, f.answer()
}

func TestCallsToAForgeFollowTheRetryRule(t *testing.T) {
	comment := func(ctx context.Context, forge busyForge) error {
		_, err := Comment(ctx, forge, sdk.Comment{}, func(int) string { return "plan" })
		return err
	}
	merged := func(ctx context.Context, forge busyForge) error {
		_, err := Merged(ctx, forge, sdk.MergedQuery{})
		return err
	}
	for _, call := range []func(context.Context, busyForge) error{comment, merged} {
		for _, asks := range []time.Duration{0, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				var notice string
				ctx := retry.Observe(t.Context(), retry.Observer{Notice: func(line string) { notice = line }})
				expect.OK(t, call(ctx, busyForge{until: time.Now().Add(50 * time.Second), asks: asks}))
				expect.Text(t, "the notice", notice, "the forge is busy; trying again")
			})
		}
	}
}
