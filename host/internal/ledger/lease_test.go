package ledger

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
	"github.com/terrace-iac/terrace/sdk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lock takes the lease as a run on another machine. The context ends if the lease is lost.
func lock(t *testing.T, bucket sdk.Bucket, run string) (*Writer, context.Context, error) {
	ctx, lose := context.WithCancelCause(t.Context())
	holder := Holder{Run: run, Process: machine.Process{Host: run, PID: 1, Space: run}}
	w, err := New(bucket, "dev", "the bucket").Lock(ctx, holder, func(string) {}, lose)
	if err == nil {
		t.Cleanup(func() { _ = w.Close(context.Background()) })
	}
	return w, ctx, err
}

func isHeld(err error) bool {
	var held *HeldError
	return errors.As(err, &held)
}

func TestARenewedLeaseIsNeverTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		_, ctx, _ := lock(t, bucket, "first")
		time.Sleep(10 * leaseTerm)
		if _, _, err := lock(t, bucket, "second"); !isHeld(err) || ctx.Err() != nil {
			t.Errorf("second run: %v; first run: %v", err, ctx.Err())
		}
	})
}

func TestALeaseOutlivesAShortOutageAndRepliesThatGetLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		w, ctx, _ := lock(t, bucket, "first")
		bucket.failWhen(func(write int, done bool) bool { return write <= 2 || done && write <= 5 })
		time.Sleep(3 * leaseTerm)
		if err := w.SaveLog(ctx, "net", "first", nil); err != nil || ctx.Err() != nil {
			t.Errorf("write: %v; run: %v", err, ctx.Err())
		}
	})
}

func TestAHolderThatCannotRenewStopsBeforeAnotherTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		w, ctx, _ := lock(t, bucket, "first")
		bucket.failWhen(func(int, bool) bool { return true })
		time.Sleep(leaseTerm - time.Second)
		if !errors.Is(context.Cause(ctx), ErrLeaseLost) {
			t.Fatal("the holder goes on")
		}
		bucket.failWhen(func(int, bool) bool { return false })
		time.Sleep(2 * time.Second)
		if _, _, err := lock(t, bucket, "second"); err != nil {
			t.Fatal(err)
		}
		if err := w.SaveLog(ctx, "net", "first", nil); !errors.Is(err, ErrLeaseLost) {
			t.Errorf("the old holder writes: %v", err)
		}
		if err := w.Close(ctx); err != nil || must(w.Holder(t.Context())).Run != "second" {
			t.Errorf("the old holder frees the new one's lease: %v", err)
		}
	})
}

func TestAHolderWhoseClockLagsKeepsItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		l := New(bucket, "dev", "")
		renew := func() {
			must(writeRecord(t.Context(), l, leaseKey, leaseRecord{current, Holder{Run: "slow", RenewedAt: time.Now().Add(-time.Hour)}}, sdk.Condition{}))
		}
		renew()
		time.AfterFunc(renewalEvery, renew)
		if _, _, err := lock(t, bucket, "second"); !isHeld(err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestALeaseFromAClockThatIsAheadIsTakenOverOnlyOnceItIsNotRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		l := New(bucket, "dev", "")
		renew := func() {
			must(writeRecord(t.Context(), l, leaseKey, leaseRecord{current, Holder{Run: "fast", RenewedAt: time.Now().AddDate(1, 0, 0)}}, sdk.Condition{}))
		}
		renew()
		time.AfterFunc(renewalEvery, renew)
		if _, _, err := lock(t, bucket, "second"); !isHeld(err) || must(l.Holder(t.Context())).Gone() {
			t.Errorf("while it renews: %v", err)
		}
		if _, _, err := lock(t, bucket, "third"); err != nil {
			t.Errorf("once it is gone: %v", err)
		}
	})
}

func TestAHolderThatWasPausedPastItsLeaseWritesNothingMore(t *testing.T) {
	for name, slept := range map[string]bool{"stopped": false, "asleep, while its monotonic clock stood still": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				bucket := newMemory()
				w, ctx, _ := lock(t, bucket, "first")
				w.lease.stop()
				time.Sleep(leaseTerm + time.Second)
				if _, _, err := lock(t, bucket, "second"); err != nil {
					t.Fatal(err)
				}
				if slept {
					w.lease.renewed = time.Now()
				}
				err := w.SaveOutputs(ctx, "net", nil)
				if !errors.Is(err, ErrLeaseLost) || !errors.Is(context.Cause(ctx), ErrLeaseLost) || must(w.Outputs(t.Context(), "net")) != nil {
					t.Errorf("write: %v; run: %v", err, context.Cause(ctx))
				}
			})
		})
	}
}

func TestAHolderThatWakesFromSleepStopsBeforeItsNextRenewalIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newMemory()
		w, ctx, _ := lock(t, bucket, "first")
		bucket.set(leaseKey, `{"format": 1, "run": "second"}`)
		w.lease.mu.Lock()
		w.lease.holder.RenewedAt = time.Now().Add(-time.Hour)
		w.lease.mu.Unlock()
		time.Sleep(2 * checkEvery)
		if !errors.Is(context.Cause(ctx), ErrLeaseLost) {
			t.Error("the holder goes on")
		}
	})
}
