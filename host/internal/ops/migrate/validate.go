package migrate

import (
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// Report lists what a plan would do that a finished migration would not.
type Report struct {
	Format int `json:"format"`
	// Misplaced are creates and deletes of a type and name that the step has, in whatever module.
	Misplaced []Finding `json:"misplaced"`
	// Missed are the other creates and deletes of a type that the import file names.
	Missed []Finding `json:"missed"`
	// Changed are updates in place.
	Changed []Finding `json:"changed"`
}

// Finding is a change, with its secrets hidden.
type Finding struct {
	plan.Change
	// Drift says that the change has happened, outside the tool.
	Drift bool `json:"drift,omitempty"`
}

// Count returns the number of findings.
func (r Report) Count() int { return len(r.Misplaced) + len(r.Missed) + len(r.Changed) }

// Validate judges a plan that imports, or one made afterwards. state is the
// step's own, and nil if it has none yet.
func Validate(state *State, p *Plan, items []Item) Report {
	held := map[resource]bool{}
	if state != nil {
		for _, r := range state.resources {
			held[resource{typ: r.typ, name: r.name}] = true
		}
	}
	var changes []Finding
	for _, change := range p.changes.Resources {
		if change.Imported {
			held[typeAndName(change)] = true
		}
		changes = append(changes, Finding{Change: change})
	}
	for _, change := range p.changes.Drift {
		changes = append(changes, Finding{Change: change, Drift: true})
	}

	report := Report{Format: event.Format, Misplaced: []Finding{}, Missed: []Finding{}, Changed: []Finding{}}
	for _, change := range changes {
		r := typeAndName(change.Change)
		if change.Action == plan.Add || change.Action == plan.Destroy {
			change.Attributes = nil
		}
		switch {
		case change.Action == plan.Keep, change.Action == plan.Forget:
		case change.Action == plan.Update:
			report.Changed = append(report.Changed, change)
		case held[r]:
			report.Misplaced = append(report.Misplaced, change)
		// A type that masking has hidden may be any.
		case strings.Contains(r.typ, plan.Hidden) || slices.ContainsFunc(items, func(item Item) bool { return item.typ == r.typ }):
			report.Missed = append(report.Missed, change)
		}
	}
	return report
}

func typeAndName(change plan.Change) resource {
	block, _, _ := strings.Cut(withoutKeys(change.Address), " (deposed ")
	parts := strings.Split(block, ".")
	return resource{typ: parts[max(len(parts)-2, 0)], name: parts[len(parts)-1]}
}
