package migrate

import "testing"

func TestListLeavesOutWhatIsCovered(t *testing.T) {
	state := stateOf(t, `aws_vpc.no`, `module.m["k"].aws_subnet.s[0]`, `module.m["k"].aws_subnet.s[2]`, `aws_eip.e["1"]`, `aws_eip.e["a\n\"b"]`)
	const want = `import:
  - type: aws_vpc
    name: "no"
  - type: aws_subnet
    name: s
    module: "module.m[\"k\"]"
    index_keys: [2]
  - type: aws_eip
    name: e
    index_keys: ["1", "a\n\"b"]
`
	equal(t, List(state, itemsFrom(t, "{type: aws_subnet, index_keys: [0]}")).YAML, want)
	equal(t, List(state, load(t, ReadImports, List(state, nil).YAML)), Draft{})
}

func TestProposalsNeedOneCandidateOnBothSides(t *testing.T) {
	for name, test := range map[string]struct {
		old, planned       []string
		given, moves, says string
		open               int
	}{
		"attributes beat keys": {
			old:     []string{`aws_vpc.a[0] {"id": "x", "cidr_block": "x"}`, `aws_vpc.a[2] {"id": "y", "cidr_block": "y"}`},
			planned: []string{`module.m.aws_vpc.b[0] {"cidr_block": "y"}`, `module.m.aws_vpc.b[1] {"cidr_block": "x"}`},
			moves:   "aws_vpc.a[0] x module.m.aws_vpc.b[1]; aws_vpc.a[2] y module.m.aws_vpc.b[0]", says: "# same cidr_block",
		},
		"a tag, then what is left": {
			old:     []string{`aws_eip.a {"id": "x", "tags": {"Name": "n"}}`, `aws_eip.b["k"] {"id": "y", "tags": {"Name": "old"}}`},
			planned: []string{`aws_eip.c {"tags": {"Name": "new"}}`, `module.m.aws_eip.c[0] {"tags": {"Name": "n"}}`},
			moves:   `aws_eip.a x module.m.aws_eip.c[0]; aws_eip.b["k"] y aws_eip.c`, says: "# the only candidate",
		},
		"equal keys prove nothing": {
			old: []string{`aws_eip.a[0]`, `aws_eip.a[1]`}, planned: []string{`aws_eip.a[0]`, `aws_eip.a[1]`},
			open: 2, says: "# DECIDE: it could become any of aws_eip.a[0], aws_eip.a[1]",
		},
		"two for one": {old: []string{`aws_eip.a`, `aws_eip.b`}, planned: []string{`aws_eip.a`}, open: 2, says: "but so could another"},
		"another name": {
			old: []string{`aws_iam_role.a {"name": "old"}`}, planned: []string{`aws_iam_role.a {"name": "new"}`},
			open: 1, says: "aws_iam_role.a has another name",
		},
		"a destination that is taken": {
			old: []string{`aws_eip.a`, `aws_eip.b`}, planned: []string{`aws_eip.a`}, given: "{type: aws_eip, name: a}",
			open: 1, says: "no aws_eip left",
		},
		"no import": {old: []string{`null_resource.a`}, planned: []string{`null_resource.a`}, says: "cannot be imported"},
	} {
		t.Run(name, func(t *testing.T) {
			state, p := stateOf(t, test.old...), planOf(t, test.planned...)
			draft := Propose(state, p, itemsFrom(t, test.given))
			says(t, draft.YAML, test.says)
			equal(t, draft.Open, test.open)
			m := Resolve(Request{State: state, Plan: p, Items: load(t, ReadImports, draft.YAML), Types: BuiltInTypes()})
			equal(t, describeMoves(m), test.moves)
			equal(t, m.Findings.Error(), "")
		})
	}
}
