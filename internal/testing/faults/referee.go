// Package faults kills a command, or fails its calls to the backend, at chosen moments, and compares what it leaves.
package faults

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Moment is a point in a command, named alike in every run of it: "read Get state.yaml #2",
// "before Put state.yaml #1", "after Put state.yaml #1" or "during apply #1".
type Moment string

// Is looks at the moment's first word.
func (m Moment) Is(kind string) bool { return strings.HasPrefix(string(m), kind+" ") }

// IsRenewal says whether the moment may belong to a renewal of the lease, which comes when it will.
func (m Moment) IsRenewal() bool {
	return strings.Contains(string(m), "Put terrace/lease.json") && !strings.HasSuffix(string(m), " #1")
}

// Boundaries returns a moment between any two writes, OpenTofu's among them,
// one within each apply, and one after the last write.
func Boundaries(trace []Moment) (moments []Moment) {
	writes := slices.DeleteFunc(slices.Clone(trace), func(at Moment) bool { return at.Is("read") })
	for i, at := range writes {
		if !at.Is("after") || i+1 == len(writes) || writes[i+1].Is("during") {
			moments = append(moments, at)
		}
	}
	return moments
}

// identifiers matches what differs between equal runs: times, run IDs, UUIDs and digests.
var identifiers = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|\d{8}-\d{9}-[0-9a-f]{6}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}`)

// Plan is what a referee does to a command.
type Plan struct {
	Kill Moment
	Fail []Moment
}

// Referee watches one command's calls to its backend.
type Referee struct {
	Plan
	// Effects returns what applies have done so far. A change in it shows that one has run.
	Effects func() string
	// KillNow kills the command. KillInApply is told that the next apply is the one to kill it in.
	KillNow, KillInApply func()

	mu      sync.Mutex
	trace   []Moment
	counts  map[string]int
	effects string
	killed  bool
}

// Allows is for Refereed. It allows nothing after a kill.
func (r *Referee) Allows(call string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.killed {
		return false
	}
	if r.counts == nil {
		r.counts, r.effects = map[string]int{}, r.Effects()
	}
	// A renewal can fall in the middle of an apply.
	if effects := r.Effects(); effects != r.effects && !strings.Contains(call, "lease.json") {
		r.effects = effects
		r.reach("during apply")
	}
	now := r.reach(identifiers.ReplaceAllString(call, "ID"))
	if r.Kill == Moment(fmt.Sprintf("during apply #%d", r.counts["during apply"]+1)) {
		r.KillInApply()
	}
	if now == r.Kill {
		r.killed = true
		r.KillNow()
	}
	return !r.killed && !slices.Contains(r.Fail, now)
}

func (r *Referee) reach(what string) Moment {
	r.counts[what]++
	r.trace = append(r.trace, Moment(fmt.Sprintf("%s #%d", what, r.counts[what])))
	return r.trace[len(r.trace)-1]
}

// Trace returns the moments that the command came to.
func (r *Referee) Trace() []Moment {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.trace)
}
