package testkit

import (
	"runtime"
	"testing"
)

// AllocatesUnder fails the test if work allocates that many MiB in all. The
// whole process is counted, so the test must not be parallel.
func AllocatesUnder(t *testing.T, mebibytes uint64, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated >= mebibytes {
		t.Errorf("%d MiB were allocated, want under %d", allocated, mebibytes)
	}
}
