package approval

import (
	"fmt"
	"slices"
	"time"
)

// DefaultLifetime is how long an approval lasts unless its giver says otherwise.
const DefaultLifetime = 24 * time.Hour

// Command is what approves a digest. The target is the flags that name the environment.
func Command(step, digest, target string) string {
	return fmt.Sprintf("terrace approve %s %s %s", step, digest, target)
}

// Record is one person's answer to one change digest. Of several for a
// digest, the last one counts.
type Record struct {
	ID       string    `json:"id"`
	Step     string    `json:"step"`
	Digest   string    `json:"digest"`
	Approved bool      `json:"approved"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	// Run, if set, is the only command for which the approval counts.
	Run string `json:"run,omitempty"`
}

// For returns the record as one command sees it, which is nil for an approval that came with another. r may be nil.
func (r *Record) For(run string) *Record {
	if r != nil && r.Run != "" && r.Run != run {
		return nil
	}
	return r
}

// Spent remembers an approval that was used or voided.
type Spent struct {
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
}

// Standing is what the last record for a digest amounts to.
type Standing string

// The standings.
const (
	Unanswered Standing = "waiting"
	Approved   Standing = "approved"
	Rejected   Standing = "rejected"
	Expired    Standing = "expired"
)

// Standing judges a record, which may be nil.
func (r *Record) Standing(spent []Spent, now time.Time) Standing {
	switch {
	case r == nil, slices.ContainsFunc(spent, func(s Spent) bool { return s.ID == r.ID }):
		return Unanswered
	case !r.Approved:
		return Rejected
	case !now.Before(r.Expires):
		return Expired
	}
	return Approved
}

// Spend adds a record to the spent ones, and drops the oldest if they have long expired.
func Spend(spent []Spent, record *Record, now time.Time) []Spent {
	const (
		// Another machine's clock may lag, and must still find the approval spent.
		clockMargin = 30 * 24 * time.Hour
		// This machine's may be years ahead, so the latest stay whatever it says.
		alwaysKept = 50
	)
	old := max(len(spent)-alwaysKept, 0)
	kept := slices.DeleteFunc(slices.Clone(spent[:old]), func(s Spent) bool { return now.Sub(s.Expires) > clockMargin })
	return slices.Concat(kept, spent[old:], []Spent{{ID: record.ID, Expires: record.Expires}})
}
