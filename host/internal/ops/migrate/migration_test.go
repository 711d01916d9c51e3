package migrate

import (
	"fmt"
	"strings"
	"testing"
)

func TestItemsFindTheirInstances(t *testing.T) {
	state := stateOf(t,
		`module.a.aws_vpc.one {"id": "in-a"}`, `aws_vpc.one {"id": "root"}`,
		`aws_subnet.gaps[0] {"id": "s0"}`, `aws_subnet.gaps[2] {"id": "s2"}`,
		`module.a.aws_eip.ip["0"] {"id": "ea"}`, `module.b.aws_eip.ip["0"] {"id": "eb"}`,
		`aws_instance.x {"id": "ix"}`, `aws_instance.y {"id": "iy"}`, `null_resource.n {"id": "1"}`, `random_password.p {"result": "hunter2"}`)
	p := planOf(t,
		`module.net.aws_vpc.this[0]`, `module.network.aws_vpc.this[0] {"id": "other"}`,
		`module.net.aws_subnet.gaps[0]`, `module.net.aws_subnet.gaps[1]`, `module.net.aws_subnet.gaps[2]`,
		`module.net.aws_subnet.named["a"]`, `module.net.aws_subnet.named["b"]`,
		`module.net.module.nat["k"].aws_eip.nat`, `module.vm.aws_instance.x`, `module.vm.aws_instance.y`, `random_password.p`)
	const toNet = "destination: {module: module.net}"
	for name, test := range map[string]struct{ items, moves, finding string }{
		"a gap":                 {"{type: aws_subnet, name: gaps}", "aws_subnet.gaps[0] s0 module.net.aws_subnet.gaps[0]; aws_subnet.gaps[2] s2 module.net.aws_subnet.gaps[2]", ""},
		"keys in pairs":         {"{type: aws_subnet, source: {index_keys: [2, 0]}, destination: {name: named, index_keys: [a, b]}}", `aws_subnet.gaps[2] s2 module.net.aws_subnet.named["a"]; aws_subnet.gaps[0] s0 module.net.aws_subnet.named["b"]`, ""},
		"keys in names":         {`{type: aws_subnet, source: {name: "gaps[2]"}, destination: {name: 'named["b"]'}}`, `aws_subnet.gaps[2] s2 module.net.aws_subnet.named["b"]`, ""},
		"the item overrides":    {"{type: aws_subnet, name: gaps, index_keys: [2], destination: {name: named, index_key: a}}", "aws_subnet.gaps[2] s2 module.net.aws_subnet.gaps[2]", ""},
		"the root, a plan key":  {"{type: aws_vpc, source: {name: one}, " + toNet + "}", "aws_vpc.one root module.net.aws_vpc.this[0]", ""},
		"a nested module":       {"{type: aws_eip, source: {name: ip, module: module.b}, " + toNet + "}", `module.b.aws_eip.ip["0"] eb module.net.module.nat["k"].aws_eip.nat`, ""},
		"the first of a name":   {"{type: aws_eip, source: {name: ip}}", `module.a.aws_eip.ip["0"] ea module.net.module.nat["k"].aws_eip.nat`, "only the first"},
		"all of a type":         {"{type: aws_instance}", "aws_instance.x ix module.vm.aws_instance.x; aws_instance.y iy module.vm.aws_instance.y", "several resources"},
		"as written":            {"{type: aws_vpc, name: one, module: module.a}", "module.a.aws_vpc.one in-a module.a.aws_vpc.one", "its import would fail"},
		"a key in the gap":      {"{type: aws_subnet, name: gaps, index_keys: [0, 1]}", "", "the state has no aws_subnet.gaps[1]"},
		"a number for text":     {"{type: aws_eip, source: {name: ip, module: module.a, index_key: 0}}", "", `it has module.a.aws_eip.ip["0"]`},
		"uneven keys":           {"{type: aws_subnet, source: {index_keys: [0, 2]}, destination: {index_keys: [0]}}", "", "same length"},
		"keys by state order":   {"{type: aws_subnet, destination: {index_keys: [0, 1]}}", "", "same length"},
		"keys the plan lacks":   {"{type: aws_subnet, destination: {name: named}}", "", "the plan has no module.net.aws_subnet.named[0]"},
		"no destination":        {"{type: aws_vpc, name: one}", "", "the plan has no aws_vpc.one"},
		"several destinations":  {"{type: aws_vpc, source: {name: one}}", "", "could become any of"},
		"a destination in use":  {"{type: aws_vpc, source: {name: one}, destination: {module: module.network}}", "", "already manages another object"},
		"one destination twice": {"{type: aws_instance, destination: {name: x}}, {type: aws_instance, name: x}", "aws_instance.x ix module.vm.aws_instance.x", "already the destination"},
		"one source twice":      {"{type: aws_instance, name: x}, {type: aws_instance, source: {name: x}, destination: {name: y}}", "aws_instance.x ix module.vm.aws_instance.x", "already moved"},
		"a misspelt type":       {"{type: aws_subnt}", "", `did you mean "aws_subnet"?`},
		"no import":             {"{type: null_resource}", "", "cannot be imported"},
		"a secret":              {"{type: random_password}", "", "is a secret"},
	} {
		t.Run(name, func(t *testing.T) {
			m := Resolve(Request{State: state, Plan: p, Items: itemsFrom(t, test.items), Types: BuiltInTypes()})
			equal(t, describeMoves(m), test.moves)
			equal(t, len(m.Findings) == 0, test.finding == "")
			says(t, m.Findings.Error(), test.finding)
			says(t, m.Notes.Error(), "staying in the old state")
		})
	}
}

func TestPartlyMovedResourceGetsNoRemovedBlock(t *testing.T) {
	old := []string{`aws_vpc.a[0] {"id": "0"}`, `aws_vpc.a[1] {"id": "1"}`, `module.m["x"].aws_eip.b {"id": "x"}`, `module.m["y"].aws_eip.b {"id": "y"}`, `aws_instance.stays`}
	blocks := func(items string) Blocks {
		return Resolve(Request{State: stateOf(t, old...), Plan: planOf(t, old...), Items: itemsFrom(t, items), Types: BuiltInTypes()}).Blocks()
	}
	partly := blocks(`{type: aws_vpc, index_keys: [1]}, {type: aws_eip, module: 'module.m["x"]'}`)
	equal(t, strings.Contains(partly.Removed, "removed {"), false)
	says(t, partly.Removed, "\n#   terraform state rm \"aws_vpc.a[1]\"\n", `#   terraform state rm "module.m[\"x\"].aws_eip.b"`)
	says(t, partly.Notes.Error(), "aws_vpc.a moves only in part (1 of 2", "module.m.aws_eip.b moves only in part")

	whole := blocks(`{type: aws_vpc, index_keys: [1]}, {type: aws_vpc, index_keys: [0]},
		{type: aws_eip, module: 'module.m["x"]'}, {type: aws_eip, module: 'module.m["y"]'}`)
	equal(t, strings.Count(whole.Removed, "removed {"), 2)
	says(t, whole.Removed, "from = aws_vpc.a\n", "from = module.m.aws_eip.b\n")
	equal(t, len(whole.Notes), 0)
}

func TestOnlyWhatIsImportedLeavesTheOldState(t *testing.T) {
	const (
		vpc     = `"address": "aws_vpc.a", "mode": "managed", "type": "aws_vpc", "name": "a"`
		current = `{"attributes": {"id": "vpc-1"}}`
		create  = `"actions": ["create"]`
	)
	for _, test := range []struct{ objects, values, change, item, finding string }{
		{current, "", create, "{type: aws_vpc, destination: {module: module.typo, name: a}}", "gets no removal"},
		{current + `, {"deposed": "00ff"}`, "", create, "{type: aws_vpc}", "forget a deposed object"},
		{current, "", `"actions": ["delete", "create"], "before": {"id": "vpc-2"}`, "{type: aws_vpc}", "already manages another object"},
		{current, `"id": "vpc-2"`, `"actions": ["no-op"], "before": {"id": "vpc-2"}, "importing": {"id": "vpc-2"}`, "{type: aws_vpc}", ""},
	} {
		m := Resolve(Request{
			State: load(t, ReadState, fmt.Sprintf(`{"version": 4, "resources": [{%s, "instances": [%s]}]}`, vpc, test.objects)),
			Plan: load(t, ReadPlan, fmt.Sprintf(`{"format_version": "1.2", "planned_values": {"root_module": {"resources": [{%s, "values": {%s}}]}},
				"resource_changes": [{%[1]s, "change": {%[3]s}}]}`, vpc, test.values, test.change)),
			Items: itemsFrom(t, test.item), Types: BuiltInTypes(),
		})
		says(t, m.Findings.Error(), test.finding)
		equal(t, strings.Contains(m.Commands(), "state rm"), test.finding == "")
		equal(t, strings.Contains(m.Blocks().Removed, "removed {"), test.finding == "")
	}
}

func TestCommandsKeepTheInfralibAgentsForm(t *testing.T) {
	m := Resolve(Request{
		State: stateOf(t, `aws_vpc.a["k"] {"id": "vpc-1"}`), Plan: planOf(t, `module.m.aws_vpc.a["k"]`),
		Items: itemsFrom(t, "{type: aws_vpc}"), Types: BuiltInTypes(),
	})
	equal(t, m.Commands(), `terraform import "module.m.aws_vpc.a[\"k\"]" "vpc-1"`+"\n\n"+`terraform state rm "aws_vpc.a[\"k\"]"`+"\n")
}
