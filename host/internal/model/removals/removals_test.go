package removals

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAListIsReadBackAsItIsShown(t *testing.T) {
	planned := &plan.Plan{Resources: []plan.Change{
		{Address: "a.new", Action: plan.Add}, {Address: "a.gone[\"```\"]", Action: plan.Destroy}, {Address: "a.kept", Action: plan.Forget}, {Address: "a.again", Action: plan.Replace},
	}}
	list := List{Commit: "c0ffee", Lines: append(Of("prod/db", planned), Of("odd\n```\n/close", planned)...)}
	expect.Equal(t, "the lines", list.Lines[:3], []string{"destroy prod/db a.gone[\"```\"]", "replace prod/db a.again", "destroy \"odd\\n```\\n/close\" a.gone[\"```\"]"})
	for _, list := range []List{list, {Commit: "c0ffee"}} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			read, found := Parse(strings.ReplaceAll(list.Markdown()+"## The report\n```text\ndestroy x y\n```\n", "\n", lineEnd))
			expect.Equal(t, "found", found, true)
			expect.Equal(t, "the list", read, list)
		}
	}
}

func TestOnlyAWholeListAtTheStartCounts(t *testing.T) {
	text := List{Commit: "c0ffee", Lines: []string{"destroy a b", "destroy a c"}}.Markdown()
	for name, comment := range map[string]string{
		"none": "## The report", "quoted": "## The report\n" + text, "cut": strings.Split(text, "\ndestroy a c")[0],
		"longer": strings.Replace(text, "destroy a c", "destroy a c\ndestroy a d", 1), "of a later form": strings.Replace(text, "removals 1", "removals 2", 1),
	} {
		_, found := Parse(comment)
		expect.Equal(t, name, found, false)
	}
}
