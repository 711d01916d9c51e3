package pipelines

import (
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/model/graph"
)

// Job is units that may run side by side. Jobs run one after another.
type Job struct {
	// Kind has Gruntwork's names, such as ModulesAddedOrChanged.
	Kind  string   `json:"kind"`
	Units []string `json:"units"`
}

// order puts dependencies first, and then the deleted units with dependents first.
func (c *comparison) order(bases []*tree) ([]*Change, error) {
	after := map[string][]string{}
	for _, t := range append([]*tree{c.head}, bases...) {
		needed := t == c.head || slices.ContainsFunc(slices.Collect(maps.Values(c.changes)), func(change *Change) bool { return change.tree == t })
		if !needed {
			continue
		}
		units, err := t.graph()
		if err != nil {
			return nil, err
		}
		for name := range c.changes {
			for _, dependency := range units.Before(name) {
				switch other := c.changes[dependency]; {
				case other == nil:
				case t == c.head:
					after[name] = append(after[name], dependency)
				case other.tree == t:
					// Whatever used a deleted unit lets go of it first.
					after[dependency] = append(after[dependency], name)
				}
			}
		}
	}
	var kept, deleted []graph.Node
	for _, name := range slices.Sorted(maps.Keys(c.changes)) {
		node, change := graph.Node{Name: name, Complete: true}, c.changes[name]
		for _, earlier := range append(after[name], change.MovedTo) {
			node.Needs = append(node.Needs, graph.Edge{To: earlier})
		}
		if change.Kind == Deleted {
			deleted = append(deleted, node)
		} else {
			kept = append(kept, node)
		}
	}
	run, diags := graph.New(append(kept, deleted...))
	if run == nil {
		return nil, diags.Err()
	}
	ordered := []*Change{}
	for _, name := range run.Order {
		c.changes[name].After = append([]string{}, run.Before(name)...)
		ordered = append(ordered, c.changes[name])
	}
	return ordered, nil
}

func jobsOf(ordered []*Change, repository Repository) []Job {
	jobs := []Job{}
	for _, change := range ordered {
		kind, shared := map[Kind]string{Added: "ModuleAdded", Changed: "ModuleChanged", Deleted: "ModuleDeleted"}[change.Kind], false
		if change.Kind == Deleted && repository.ConsolidateDeleted.Value {
			kind, shared = "ModulesDeleted", true
		} else if change.Kind != Deleted && repository.ConsolidateChanged.Value {
			kind, shared = "ModulesAddedOrChanged", true
		}
		if !shared || len(jobs) == 0 || jobs[len(jobs)-1].Kind != kind {
			jobs = append(jobs, Job{Kind: kind})
		}
		last := &jobs[len(jobs)-1]
		last.Units = append(last.Units, change.Path)
	}
	return jobs
}
