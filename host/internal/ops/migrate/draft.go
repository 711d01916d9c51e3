package migrate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// Draft is an import file for the instances that other items do not cover.
type Draft struct {
	// YAML is empty if they cover all.
	YAML string
	// Proposed counts the instances with a destination, and Open those without.
	Proposed, Open int
}

// List drafts an item for each resource, in the state's order.
func List(state *State, items []Item) Draft {
	left := uncovered(state, items)
	var out strings.Builder
	for _, group := range groupBy(left, func(one *instance) resource { return one.resource }) {
		fmt.Fprintf(&out, "  - type: %s\n%s", yamlText(group[0].typ), sideYAML("    ", group))
	}
	return Draft{YAML: importFile(out.String()), Open: len(left)}
}

// Propose drafts items with destinations from a plan. An item that a person
// must decide is written as a comment, so that it cannot move by oversight.
func Propose(state *State, p *Plan, items []Item) Draft {
	type heading struct {
		old, planned resource
		reason       string
	}
	var draft Draft
	var out strings.Builder
	for _, group := range groupBy(judge(state, p, items), func(v verdict) heading {
		if v.planned == nil {
			return heading{old: v.old.resource, reason: v.reason}
		}
		return heading{v.old.resource, v.planned.resource, v.reason}
	}) {
		var old, planned []*instance
		for _, v := range group {
			old, planned = append(old, v.old), append(planned, v.planned)
		}
		switch first := group[0]; {
		case first.planned != nil:
			draft.Proposed += len(group)
			fmt.Fprintf(&out, "  # %s\n  - type: %s\n    source:\n%s    destination:\n%s",
				first.reason, yamlText(first.old.typ), sideYAML("      ", old), sideYAML("      ", planned))
		case slices.Contains(notImportable, first.old.typ):
			fmt.Fprintf(&out, "  # %s cannot be imported, and stays in the old state.\n", first.old.resource)
		default:
			draft.Open += len(group)
			fmt.Fprintf(&out, "  # DECIDE: %s\n  # - type: %s\n  #   source:\n%s  #   destination:\n  #     name:\n  #     module:\n",
				first.reason, yamlText(first.old.typ), sideYAML("  #     ", old))
		}
	}
	draft.YAML = importFile(out.String())
	return draft
}

// judge gives a verdict on each instance that the items do not cover, in the state's order.
func judge(state *State, p *Plan, items []Item) []verdict {
	taken := map[address]bool{}
	for _, item := range items {
		paired, _ := item.pair(state, p) // Resolve reports the items that fail.
		for _, m := range paired.moves {
			taken[m.to] = true
		}
	}
	old, planned := map[string][]*profile{}, map[string][]*profile{}
	left := uncovered(state, items)
	for _, one := range left {
		old[one.typ] = append(old[one.typ], profileOf(one))
	}
	for _, one := range p.instances {
		if !taken[one.address] && !slices.Contains(notImportable, one.typ) {
			planned[one.typ] = append(planned[one.typ], profileOf(one))
		}
	}
	byInstance := map[*instance]verdict{}
	for typ := range old {
		for _, v := range match(old[typ], planned[typ]) {
			byInstance[v.old] = v
		}
	}
	var verdicts []verdict
	for _, one := range left {
		verdicts = append(verdicts, byInstance[one])
	}
	return verdicts
}

func importFile(items string) string {
	if items == "" {
		return ""
	}
	return "import:\n" + items
}

// sideYAML names instances of one resource.
func sideYAML(indent string, instances []*instance) string {
	lines := []string{"name: " + yamlText(instances[0].name)}
	if module := instances[0].module; module != "" {
		lines = append(lines, "module: "+yamlText(module))
	}
	var keys []string
	for _, one := range instances {
		switch one.key.kind {
		case value.Number:
			keys = append(keys, one.key.text)
		case value.String:
			keys = append(keys, strconv.Quote(one.key.text))
		}
	}
	if keys != nil {
		lines = append(lines, "index_keys: ["+strings.Join(keys, ", ")+"]")
	}
	return indent + strings.Join(lines, "\n"+indent) + "\n"
}

// yamlText stays on one line, as a comment must. YAML reads all of Go's escapes.
func yamlText(text string) string {
	if value.Of(text).Node().Style == 0 {
		return text
	}
	return strconv.Quote(text)
}
