package view

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/ops/outline"
)

func TestNamesStayTextInMermaidAndDOT(t *testing.T) {
	g := &outline.Graph{Steps: []outline.Step{{Name: "end"}, {Name: "_a_\"]|<b>&\\\n", Needs: []outline.Need{{Step: "end", Tags: true}}}}}
	for _, c := range []struct {
		draw func(Screen, *outline.Graph)
		want string
	}{
		{Mermaid, "  s0[\"end\"]\n  s1[\"#95;a#95;#34;#93;#124;#60;b#62;#38;#92;#10;\"]\n  s0 -->|tags| s1\n"},
		{DOT, `  s1 [label="_a_\"]|<b>&amp;\\\n"];` + "\n  s0 -> s1 [label=\"tags\"];\n}\n"},
	} {
		var out strings.Builder
		c.draw(Screen{Writer: &out}, g)
		if !strings.HasSuffix(out.String(), c.want) {
			t.Errorf("got:\n%swant it to end with:\n%s", &out, c.want)
		}
	}
}
