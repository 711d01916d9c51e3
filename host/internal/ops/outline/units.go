package outline

import (
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/unit"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// OfUnits returns the graph of an environment's units. One of another environment is named ENVIRONMENT/NAME.
func OfUnits(p *project.Project, doc *project.Environment) (*Graph, error) {
	ordered, err := unit.Order(p, doc)
	if err != nil {
		return nil, err
	}
	g := &Graph{Format: event.Format, Steps: []Step{}}
	add := func(name string, needs []Need) {
		if !slices.ContainsFunc(g.Steps, func(step Step) bool { return step.Name == name }) {
			g.Steps = append(g.Steps, Step{Name: name, Type: config.TypeUnit, Needs: needs, After: []string{}})
		}
	}
	for _, name := range ordered.Order {
		u, needs := doc.Unit(name), []Need{}
		for i, needed := range unit.Dependencies(u) {
			label := unit.Label(needed, doc.Name)
			if label != needed.Unit {
				add(label, []Need{})
			}
			at := slices.IndexFunc(needs, func(need Need) bool { return need.Step == label })
			if at < 0 {
				at, needs = len(needs), append(needs, Need{Step: label})
			}
			need := &needs[at]
			need.FromUnit, need.DependsOn = need.FromUnit || i < len(u.References), need.DependsOn || i >= len(u.References)
			need.Attestations = slices.Compact(slices.Sorted(slices.Values(slices.Concat(need.Attestations, needed.Attestations))))
		}
		add(name, needs)
	}
	return g, nil
}
