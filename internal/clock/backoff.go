package clock

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Doubling returns pauses that double from first up to longest. They never run
// out, so the caller decides when to give up.
func Doubling(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: max(first, longest)}
}

// Doubled returns the pause of [Doubling] that follows a number of earlier ones.
func Doubled(first, longest time.Duration, earlier int) time.Duration {
	pauses := Doubling(first, longest)
	for range earlier {
		pauses.NextBackOff()
	}
	return pauses.NextBackOff()
}
