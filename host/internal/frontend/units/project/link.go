package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/model/graph"
	"github.com/terrace-iac/terrace/internal/words"
)

// link checks what units say of each other, once all environments have theirs.
func (l *loader) link() {
	for _, e := range l.Environments {
		for _, unit := range e.Units {
			for i := range unit.DependsOn {
				l.linkDependency(e, unit, &unit.DependsOn[i])
			}
			for i := range unit.References {
				reference := &unit.References[i]
				if producer := l.linkDependency(e, unit, &reference.Dependency); producer != nil && reference.Output != "" {
					e.Mistakes.Include(reference.Pos, checkOutput(reference, producer))
				}
			}
		}
		l.checkCycles(e)
		e.Mistakes = e.Mistakes.Sorted()
	}
}

// linkDependency returns the producer, or nil if there is none that can be relied on.
func (l *loader) linkDependency(e *Environment, consumer *Unit, d *Dependency) *Unit {
	if d.Unit == "" {
		return nil
	}
	producer, err := l.producer(d)
	if err != nil {
		e.Mistakes.Include(d.Pos, err)
		return nil
	}
	// A broken producer may lack the very attestation that should hold the consumer back.
	if broken := l.readings[producer].mistakes.Sorted(); len(broken) > 0 {
		if d.Environment != e.Name {
			e.Mistakes.Add(d.Pos, fmt.Sprintf("unit %q of environment %q has a mistake at %s", d.Unit, d.Environment, broken[0].Pos), "see it with `terrace unit validate -e "+d.Environment+"`")
		}
		return nil
	}
	declare := fmt.Sprintf("declare it at %s, as in attestations: [{name: healthy, from: external}]", producer.Pos)
	for _, name := range d.Attestations {
		if !slices.Contains(producer.Attestations, name) {
			e.Mistakes.Add(d.Pos, fmt.Sprintf("unit %q declares no attestation %q", d.Unit, name), cmp.Or(words.Suggest(name, producer.Attestations), declare))
		}
	}
	if l.readings[consumer].attested[d.Pos] && len(d.Attestations) == 0 {
		d.Attestations = slices.Clone(producer.Attestations)
		if len(d.Attestations) == 0 {
			e.Mistakes.Add(d.Pos, fmt.Sprintf("attested evidence needs an attestation, and unit %q declares none", d.Unit), declare)
		}
	}
	return producer
}

func (l *loader) producer(d *Dependency) (*Unit, error) {
	e, err := l.Environment(d.Environment)
	if err != nil {
		return nil, diag.Errorf(d.Pos, words.Suggest(d.Environment, l.environmentNames()), "there is no environment %q", d.Environment)
	}
	switch unit := e.Unit(d.Unit); {
	case unit != nil:
		return unit, nil
	case slices.ContainsFunc(e.Disabled, func(u *Unit) bool { return u.Name == d.Unit }):
		return nil, diag.Errorf(d.Pos, "enable it, or remove what needs it first", "unit %q is disabled in environment %q", d.Unit, e.Name)
	case slices.ContainsFunc(l.units, func(doc *unitDocument) bool { return doc.name.Value == d.Unit }):
		return nil, diag.Errorf(d.Pos, "give it the labels of that environment's unitSelector, or name its own with environment", "environment %q does not select unit %q", e.Name, d.Unit)
	}
	var all []string
	for _, unit := range e.Units {
		all = append(all, unit.Name)
	}
	return nil, diag.Errorf(d.Pos, words.Suggest(d.Unit, all), "environment %q has no unit %q", e.Name, d.Unit)
}

func checkOutput(reference *Reference, producer *Unit) error {
	var declared []string
	for _, output := range producer.Outputs {
		switch {
		case output.Name != reference.Output:
			declared = append(declared, output.Name)
		case output.Sensitive:
			return diag.Errorf(reference.Pos, "keep the value in a secret store, and read it with env.secrets",
				"the output %q of unit %q is sensitive, so it is not stored and cannot be referenced", output.Name, producer.Name)
		case len(reference.Pointer) > 0 && output.Type != "object" && output.Type != "array":
			return diag.Errorf(reference.Pos, "remove the pointer", "a pointer needs an object or an array, and the output %q of unit %q has the type %s", output.Name, producer.Name, output.Type)
		default:
			return nil
		}
	}
	return diag.Errorf(reference.Pos, cmp.Or(words.Suggest(reference.Output, declared), fmt.Sprintf("add it to the outputs of the unit at %s", producer.Pos)),
		"unit %q declares no output %q", producer.Name, reference.Output)
}

// checkCycles looks at an environment's units and at all that they wait for in others.
func (l *loader) checkCycles(e *Environment) {
	address := func(environment, unit string) string {
		return strings.TrimPrefix(environment+"/"+unit, e.Name+"/")
	}
	var nodes []graph.Node
	seen := map[*Unit]bool{}
	for queue := slices.Clone(e.Units); len(queue) > 0; queue = queue[1:] {
		unit := queue[0]
		if seen[unit] {
			continue
		}
		seen[unit] = true
		node := graph.Node{Name: address(l.readings[unit].environment, unit.Name), Complete: true}
		needs := slices.Clone(unit.DependsOn)
		for _, reference := range unit.References {
			needs = append(needs, reference.Dependency)
		}
		for _, d := range needs {
			if producer, err := l.producer(&d); err == nil {
				node.Needs, queue = append(node.Needs, graph.Edge{To: address(d.Environment, d.Unit), Pos: d.Pos}), append(queue, producer)
			}
		}
		nodes = append(nodes, node)
	}
	_, cycles := graph.New(nodes)
	for _, cycle := range cycles {
		e.Mistakes.Add(cycle.Pos, strings.Replace(cycle.Message, "the steps", "the units", 1), "remove one of these dependencies, or merge the units that need each other")
	}
}
