package report

import (
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

// result is one step in one release.
type result struct {
	event.StepResult
	// ID is its anchor, which owes nothing to its name.
	ID      string
	Version string
}

// Outcome says in a few words what became of the step.
func (r *result) Outcome() string { return view.StatusText(r.StepResult) }

// HasChanges says whether the step has a plan that would do something.
func (r *result) HasChanges() bool { return r.Plan != nil && !r.Plan.Empty() }

// Took is empty for a step that never ran.
func (r *result) Took() string {
	if r.Status == event.Skipped || !r.FinishedAt.After(r.StartedAt) {
		return ""
	}
	return span(r.FinishedAt.Sub(r.StartedAt))
}

// fact is one labelled line about a step.
type fact struct {
	Label, Text string
	// Literal marks text that is copied, not read.
	Literal bool
}

// Facts lists what there is to say of the step beside its diff.
func (r *result) Facts() []fact {
	var modules []string
	for _, module := range r.Modules {
		version := module.Version
		if module.AppliedVersion != "" && module.AppliedVersion != version {
			version = module.AppliedVersion + " → " + version
		}
		modules = append(modules, module.Name+" "+version)
	}
	gate, note := view.Verdicts[r.Verdict], r.Reason
	// A rejection and a failure put their own words in the place of the gate's.
	if gate != "" && note != "" && r.Status != event.Failed && r.Status != event.Interrupted && (r.Status != event.Rejected || r.Verdict == approval.Refuse) {
		gate, note = gate+", because "+note, ""
	}
	return slices.DeleteFunc([]fact{
		{Label: "Gate", Text: gate},
		{Label: "Note", Text: note},
		{Label: "Digest", Text: r.Digest, Literal: true},
		{Label: "Approved by", Text: r.ApprovedBy},
		{Label: "Modules", Text: strings.Join(modules, ", ")},
		{Label: "Needs", Text: strings.Join(r.Needs, ", ")},
		{Label: "May change after", Text: strings.Join(r.MayChangeAfter, ", ")},
	}, func(f fact) bool { return f.Text == "" })
}

// diff is a set of changes under a heading.
type diff struct {
	Heading string
	Changes []plan.Change
}

// Diffs keeps what changed outside terrace apart from what the plan does.
func (r *result) Diffs() []diff {
	if !r.HasChanges() {
		return nil
	}
	resources := "Resources"
	if r.Status == event.Drifted {
		resources = "To get back to what was applied"
	}
	return slices.DeleteFunc([]diff{
		{"Changed outside terrace", r.Plan.Drift}, {resources, r.Plan.Resources}, {"Outputs", r.Plan.Outputs},
	}, func(d diff) bool { return len(d.Changes) == 0 })
}
