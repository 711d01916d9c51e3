package config

import (
	"strings"
	"testing"
)

func TestBrokenEntryHidesOnlyWhatItMayCause(t *testing.T) {
	const (
		untyped  = "{name: b, modules: [{name: m, source: aws/eks}]}"
		repeated = "{name: a, type: x1, modules: [{name: m, source: aws/eks}]}"
		unnamed  = "{type: x1, modules: [{name: m, source: aws/eks}]}"
		noSource = "{name: b, type: x1, modules: [{name: m}]}"
	)
	for _, test := range []struct{ broken, tag, want string }{
		{untyped, ".output.nostep.m.id", `no step "nostep"`},
		{untyped, ".toutput.vpc.id", `no module of type "vpc"`},
		{untyped, ".output.b.other.id", `step "b" has no module "other"`},
		{untyped, ".tsmodule.eks", `step "a" has no module of type "eks"`},
		{untyped, ".output.b.m.id", ""},
		{untyped, ".toptout.eks.id | required", ""},
		{repeated, ".output.nostep.m.id", `no step "nostep"`},
		{repeated, ".toutput.vpc.id", `no module of type "vpc"`},
		{repeated, ".output.a.m.id", ""},
		{unnamed, ".output.any.m.id", ""},
		{unnamed, ".output.any.other.id", `no step "any"`},
		{noSource, ".toutput.vpc.id", ""},
		{noSource, ".output.b.m.id", ""},
		{noSource, ".output.b.other.id", `no module "other"`},
	} {
		_, got := Parse(treeOf(head+"steps:\n- {name: a, type: x1, modules: [{name: own, source: x/own, inputs: {x: '{{ "+test.tag+" }}'}}]}\n- "+test.broken), "")
		if test.want == "" && (len(got) != 1 || got[0].Line != 5) || test.want != "" && (len(got) != 2 || !strings.Contains(got[0].Message, test.want)) {
			t.Errorf("%+v: got\n%v", test, got)
		}
	}
}

func TestDependsOnBesideABrokenStep(t *testing.T) {
	_, got := Parse(treeOf(head+"steps:\n- {name: a, type: x1, depends_on: [b, nostep]}\n- {name: b}"), "")
	if len(got) != 2 || !strings.Contains(got[0].Message, `"nostep"`) {
		t.Errorf("got\n%v", got)
	}
}

func TestRefusedCloudDoesNotBecomeTheDefault(t *testing.T) {
	for written, want := range map[string]string{"LOCAL": "local", "my cloud": "my cloud"} {
		if cfg, got := Parse(treeOf(head+"cloud: "+written), ""); cfg.Cloud.Value != want || got.Err() == nil {
			t.Errorf("%s: got %q, %v", written, cfg.Cloud.Value, got)
		}
	}
}
