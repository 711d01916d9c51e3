package clock_test

import (
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/clock"
)

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	for earlier, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second, 5 * time.Second} {
		if got := clock.Doubled(time.Second, 5*time.Second, earlier); got != want {
			t.Errorf("after %d pauses: got %s, want %s", earlier, got, want)
		}
	}
	if got := clock.Doubled(time.Hour, time.Minute, 3); got != time.Hour {
		t.Errorf("a first pause past the longest became %s", got)
	}
}
