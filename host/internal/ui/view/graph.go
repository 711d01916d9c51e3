package view

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/ops/outline"
)

// Graph writes the steps in the order of a rollout, with what holds each back.
func Graph(s Screen, g *outline.Graph) {
	if len(g.Steps) == 0 {
		s.Line(Plain, "The config has no steps.")
		return
	}
	var rows [][]Cell
	for _, step := range g.Steps {
		var needs []string
		for _, need := range step.Needs {
			needs = append(needs, need.Step+" ("+needLabel(need)+")")
		}
		rows = append(rows, []Cell{{Plain, step.Name}, {Plain, step.Type}, {Plain, cmp.Or(strings.Join(needs, ", "), "-")}, {Dim, strings.Join(step.After, ", ")}})
	}
	s.Table([]string{"STEP", "TYPE", "NEEDS", "AFTER, BY LIST ORDER"}, rows)
}

func needLabel(need outline.Need) string {
	var ways []string
	if need.Tags {
		ways = append(ways, "tags")
	}
	if need.FromUnit {
		ways = append(ways, "fromUnit")
	}
	if len(need.Attestations) > 0 {
		ways = append(ways, "attested")
	} else if need.DependsOn {
		ways = append(ways, "depends_on")
	}
	return strings.Join(ways, " and ")
}

// notation is a language for graphs. Its formats number the nodes, so that no name can be a keyword.
type notation struct {
	head, node, need, after, foot string
	escape                        func(string) string
}

var (
	mermaidMarkup = regexp.MustCompile(`[^A-Za-z0-9-]`)
	mermaid       = notation{
		head: "flowchart LR\n", node: "  s%d[\"%s\"]\n", need: "  s%d -->|%s| s%d\n", after: "  s%d -.->|list order| s%d\n",
		escape: func(name string) string {
			return mermaidMarkup.ReplaceAllStringFunc(name, func(letter string) string { return fmt.Sprintf("#%d;", []rune(letter)[0]) })
		},
	}
	dot = notation{
		head: "digraph steps {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n", node: "  s%d [label=\"%s\"];\n",
		need: "  s%[1]d -> s%[3]d [label=%[2]q];\n", after: "  s%d -> s%d [label=\"list order\", style=dashed];\n", foot: "}\n",
		escape: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`).Replace,
	}
)

// Mermaid writes the graph as a flowchart.
func Mermaid(s Screen, g *outline.Graph) { mermaid.write(s, g) }

// DOT writes the graph for Graphviz.
func DOT(s Screen, g *outline.Graph) { dot.write(s, g) }

func (n notation) write(s Screen, g *outline.Graph) {
	fmt.Fprint(s, n.head)
	numbers := map[string]int{}
	for i, step := range g.Steps {
		numbers[step.Name] = i
		fmt.Fprintf(s, n.node, i, n.escape(Printable(step.Name)))
	}
	for i, step := range g.Steps {
		for _, need := range step.Needs {
			fmt.Fprintf(s, n.need, numbers[need.Step], needLabel(need), i)
		}
		for _, name := range step.After {
			fmt.Fprintf(s, n.after, numbers[name], i)
		}
	}
	fmt.Fprint(s, n.foot)
}
