package clock_test

import (
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestDurationsTakeDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "1d12h": 36 * time.Hour, "1.5h": 90 * time.Minute, "0": 0} {
		got, err := clock.ParseDuration(text)
		expect.OK(t, err)
		expect.Equal(t, text, got, want)
	}
	for _, text := range []string{"", "5", "-1h", "1 day"} {
		_, err := clock.ParseDuration(text)
		expect.Error(t, err)
	}
}
