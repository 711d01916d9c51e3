package unit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/terrace-iac/terrace/internal/clock"
)

const (
	defaultInterval = time.Minute
	// longestBackOff bounds the pause after failures, unless the interval itself is longer.
	longestBackOff = 15 * time.Minute
	// firstRetry follows a failure that is no one unit's.
	firstRetry = time.Second
)

// Polls says when a watch looks at each unit. Its zero value finds all of them due.
type Polls struct {
	units map[string]poll
	// failures counts the rounds in a row that failed as a whole.
	failures int
}

type poll struct {
	next     time.Time
	failures int
}

// Due picks the units whose time has come, and forgets those that are gone.
func (p *Polls) Due(names []string, now time.Time) []string {
	maps.DeleteFunc(p.units, func(name string, _ poll) bool { return !slices.Contains(names, name) })
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.units[name].next.After(now) })
}

// Note sets the next times after a round. Those that wait on a settled unit are due at once.
func (p *Polls) Note(set *Set, polled, failed, settled []string, now time.Time) {
	if p.units == nil {
		p.units = map[string]poll{}
	}
	for _, name := range polled {
		interval, retry := defaultInterval, defaultInterval
		if u := set.Unit(name); u != nil {
			interval = cmp.Or(u.Interval, interval)
			retry = cmp.Or(u.RetryInterval, interval)
		}
		next := poll{next: now.Add(interval)}
		if slices.Contains(failed, name) {
			earlier := p.units[name].failures
			next = poll{now.Add(clock.Doubled(retry, longestBackOff, earlier)), earlier + 1}
		}
		p.units[name] = next
	}
	for name, known := range p.units {
		if known.failures == 0 && slices.ContainsFunc(set.Graph.Before(name), func(needed string) bool { return slices.Contains(settled, needed) }) {
			p.units[name] = poll{next: now}
		}
	}
}

// Pause returns the time until the next round. The documents are read again at least once in the default interval.
func (p *Polls) Pause(now time.Time, failed bool) time.Duration {
	if failed {
		p.failures++
		return clock.Doubled(firstRetry, longestBackOff, p.failures-1)
	}
	p.failures = 0
	pause := defaultInterval
	for _, known := range p.units {
		pause = min(pause, known.next.Sub(now))
	}
	return max(pause, 0)
}
