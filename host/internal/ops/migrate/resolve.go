package migrate

import (
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/internal/words"
)

// problem is why an item fails, and the way out.
type problem struct{ cause, fix string }

func problemf(fix, format string, args ...any) *problem {
	return &problem{fmt.Sprintf(format, args...), fix}
}

// move takes one instance to its new address.
type move struct {
	from *instance
	to   address
	id   identifier
	// stays keeps the instance in the old state, because its import may not happen.
	stays bool
}

// pairing is what an item means for one state and one plan.
type pairing struct {
	moves []move
	// doubts do not stop the item.
	doubts []*problem
}

// sources lists the old resources that an item names.
func (item Item) sources(state *State) (found []resource, doubt, failure *problem) {
	s := item.source
	found = state.find(item.typ, s.name, func(r resource) bool { return s.module == "" || r.module == s.module })
	inRoot := resource{typ: item.typ, name: s.name}
	switch {
	case len(found) == 0:
		return nil, nil, problemf(state.suggest(item.typ), "the state has no %s", s.describe(item.typ))
	case len(found) == 1:
		return found, nil, nil
	case s.name == "":
		return found, problemf("give the source a name to take one", "the item takes several resources: %s", some(found)), nil
	case slices.Contains(found, inRoot):
		return []resource{inRoot}, nil, nil
	}
	return found[:1], problemf("give the source a module", "the item takes only the first of %s", some(found)), nil
}

// instances lists those of an old resource that an item names, in the order of its keys.
func (item Item) instances(state *State, r resource) ([]*instance, *problem) {
	if item.source.keys == nil {
		return state.byResource[r], nil
	}
	var found []*instance
	for _, k := range item.source.keys {
		one := state.byAddress[address{r, k}]
		if one == nil {
			return nil, problemf("it has "+some(state.byResource[r]), "the state has no %s", address{r, k})
		}
		found = append(found, one)
	}
	return found, nil
}

// target returns the resource that an old one becomes.
func (item Item) target(p *Plan, old resource) (resource, *problem) {
	d := item.destination
	if d.name == "" && item.source.name == "" {
		d.name = old.name
	}
	written := resource{d.module, item.typ, d.name}
	if d.module != "" && d.name != "" || p.byResource[written] != nil {
		return written, nil
	}
	switch found := p.find(item.typ, d.name, func(r resource) bool { return r.within(d.module) }); len(found) {
	case 0:
		return resource{}, problemf(p.suggest(item.typ), "the plan has no %s", d.describe(item.typ))
	case 1:
		return found[0], nil
	default:
		return resource{}, problemf("give the destination a module and a name", "%s could become any of %s", old, some(found))
	}
}

// targetKeys returns the new key of each old instance.
func (item Item) targetKeys(p *Plan, old []*instance, target resource) ([]key, *problem) {
	const pairUp = "give source and destination index_keys of the same length"
	if keys := item.destination.keys; keys != nil {
		if len(keys) != len(old) || item.source.keys == nil && len(old) > 1 {
			return nil, problemf(pairUp, "the source names %d keys, and the destination %d", len(item.source.keys), len(keys))
		}
		return keys, nil
	}
	planned := p.byResource[target]
	if len(old) == 1 && len(planned) == 1 {
		return []key{planned[0].key}, nil
	}
	var keys []key
	for _, one := range old {
		if same := (address{target, one.key}); planned != nil && p.byAddress[same] == nil {
			return nil, problemf(pairUp, "the plan has no %s, only %s", same, some(planned))
		}
		keys = append(keys, one.key)
	}
	return keys, nil
}

// pair finds the old and the new address of each instance that an item names.
func (item Item) pair(state *State, p *Plan) (pairing, *problem) {
	var paired pairing
	resources, doubt, failure := item.sources(state)
	if failure != nil {
		return paired, failure
	}
	if doubt != nil {
		paired.doubts = append(paired.doubts, doubt)
	}
	for _, r := range resources {
		old, failure := item.instances(state, r)
		if failure != nil {
			return paired, failure
		}
		target, failure := item.target(p, r)
		if failure != nil {
			return paired, failure
		}
		keys, failure := item.targetKeys(p, old, target)
		if failure != nil {
			return paired, failure
		}
		for i, one := range old {
			paired.moves = append(paired.moves, move{from: one, to: address{target, keys[i]}})
		}
	}
	return paired, nil
}

// uncovered lists the instances of a state that no item names.
func uncovered(state *State, items []Item) []*instance {
	named := map[address]bool{}
	for _, item := range items {
		resources, _, _ := item.sources(state) // An item that finds nothing covers nothing.
		for _, r := range resources {
			for _, one := range state.byResource[r] {
				named[one.address] = named[one.address] || item.source.keys == nil || slices.Contains(item.source.keys, one.key)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(state.instances), func(one *instance) bool { return named[one.address] })
}

func (s selector) describe(typ string) string {
	if s.name != "" {
		typ += "." + s.name
	}
	if s.module != "" {
		typ += " in " + s.module
	}
	return typ
}

// suggest says what could have been meant in place of a resource that is not there.
func (v *inventory) suggest(typ string) string {
	var types []string
	for _, r := range v.resources {
		types = append(types, r.typ)
	}
	if found := v.find(typ, "", func(resource) bool { return true }); found != nil {
		return "it has " + some(found)
	}
	if nearest := words.Nearest(typ, types); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "it has nothing of that type; check that it is the right file, or remove the item"
}
