package clock

import (
	"errors"
	"time"

	str2duration "github.com/xhit/go-str2duration/v2"
)

// DurationHint tells a user how to write a length of time.
const DurationHint = "write a time such as 90s, 30m, 2h or 1d12h"

// ParseDuration reads every length of time that a user writes: Go's syntax,
// with d for days and w for weeks. It refuses a negative one.
func ParseDuration(text string) (time.Duration, error) {
	duration, err := str2duration.ParseDuration(text)
	if err != nil {
		return 0, err
	}
	if duration < 0 {
		return 0, errors.New("the time is negative")
	}
	return duration, nil
}
