package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/internal/words"
)

// The graph's measures, in pixels.
const (
	margin     = 4
	columnGap  = 56
	slotGap    = 4
	nodeInset  = 3
	laneHeight = 2
	// letterWidth is that of the monospaced names, and labelInset the room around them.
	letterWidth = 8
	labelInset  = 52
)

const (
	longestLabel = 26
	// mostRoomy is how many steps can each have a second line for their status.
	mostRoomy = 24
)

// picture is the steps in columns, each to the right of all that it needs.
type picture struct {
	Width, Height         int
	NodeWidth, NodeHeight int
	Roomy                 bool
	Nodes                 []*node
	// Arrows are SVG paths that end at a step, and Lanes those that carry on past a column.
	Arrows, Lanes []string
	Statuses      []event.Status
}

// node is a step, with the last thing that happened to it.
type node struct {
	Name, Label, Outcome string
	Status               event.Status
	// ID is empty for a step that was only ever skipped.
	ID   string
	X, Y int

	needs []string
	// column is where the step stands, and reach the last column that needs it.
	column, reach int
}

// slot is a place in a column: a step, or a lane for the edges of an earlier one.
type slot struct {
	node *node
	lane bool
	// from is the heights in the column before at which its edges start.
	from []int
}

func drawGraph(d *document) *picture {
	p := &picture{Nodes: nodesOf(d), NodeHeight: 28}
	if len(p.Nodes) == 0 {
		return nil
	}
	letters := 0
	p.Roomy = len(p.Nodes) <= mostRoomy
	if p.Roomy {
		p.NodeHeight, letters = 52, 16
	}
	for _, n := range p.Nodes {
		letters = max(letters, utf8.RuneCountInString(n.Label))
		if !slices.Contains(p.Statuses, n.Status) {
			p.Statuses = append(p.Statuses, n.Status)
		}
	}
	p.NodeWidth = letters*letterWidth + labelInset
	exits := map[string]int{}
	for column := range assignColumns(p.Nodes) {
		exits = p.place(column, exits)
	}
	return p
}

func nodesOf(d *document) (nodes []*node) {
	byName := map[string]*node{}
	for _, step := range d.Steps {
		if byName[step.Name] == nil {
			byName[step.Name] = &node{Name: step.Name, Label: words.Shorten(step.Name, longestLabel), Status: step.Status, Outcome: string(step.Status)}
			nodes = append(nodes, byName[step.Name])
		}
		byName[step.Name].needs = step.Needs
	}
	for _, r := range d.Results {
		// A later clean plan does not undo an apply.
		if n := byName[r.Name]; n != nil && (n.Status != event.Applied || r.Status != event.Unchanged) {
			n.ID, n.Status, n.Outcome = r.ID, r.Status, r.Outcome()
		}
	}
	return nodes
}

// Caption is the outcome, cut to the width of a roomy node.
func (n *node) Caption() string { return words.Shorten(n.Outcome, 20) }

// assignColumns returns the number of columns. It keeps them short, so that many
// steps with the same needs make a block and not a tower.
func assignColumns(nodes []*node) int {
	tallest := max(3, int(1.3*math.Sqrt(float64(len(nodes)))))
	waiting, placed := map[string]*node{}, map[string]*node{}
	for _, n := range nodes {
		waiting[n.Name] = n
	}
	heights := map[int]int{}
	var assign func(name string)
	assign = func(name string) {
		n := waiting[name]
		if n == nil {
			return
		}
		delete(waiting, name)
		// The steps of a destroy come before what they need.
		for _, need := range n.needs {
			assign(need)
		}
		n.needs = slices.DeleteFunc(slices.Clone(n.needs), func(need string) bool { return placed[need] == nil })
		for _, need := range n.needs {
			n.column = max(n.column, placed[need].column+1)
		}
		for heights[n.column] == tallest {
			n.column++
		}
		for _, need := range n.needs {
			placed[need].reach = max(placed[need].reach, n.column)
		}
		heights[n.column]++
		placed[name] = n
	}
	for _, n := range nodes {
		assign(n.Name)
	}
	return len(heights)
}

// place lays out one column. It takes and returns the height at which each step's edges leave a column.
func (p *picture) place(column int, entries map[string]int) map[string]int {
	x, y := margin+column*(p.NodeWidth+columnGap), margin
	exits := map[string]int{}
	for _, s := range p.slots(column, entries) {
		height := p.NodeHeight + 2*nodeInset
		if s.lane {
			height = laneHeight
		} else {
			s.node.X, s.node.Y = x, y+nodeInset
		}
		middle := y + height/2
		for _, from := range s.from {
			curve := fmt.Sprintf("M%d %dC%d %[2]d %[3]d %[4]d %[5]d %[4]d", x-columnGap, from, x-columnGap/2, middle, x-8)
			if s.lane {
				p.Lanes = append(p.Lanes, fmt.Sprintf("%sH%d", curve, x+p.NodeWidth))
			} else {
				p.Arrows = append(p.Arrows, fmt.Sprintf("%sH%d", curve, x-1))
			}
		}
		exits[s.node.Name], y = middle, y+height+slotGap
	}
	p.Width, p.Height = x+p.NodeWidth+margin, max(p.Height, y)
	return exits
}

// slots come in the order of where their edges start, so that few edges cross.
func (p *picture) slots(column int, entries map[string]int) (slots []slot) {
	var lanes []slot
	for _, n := range p.Nodes {
		if n.column < column && column < n.reach {
			lanes = append(lanes, slot{node: n, lane: true, from: []int{entries[n.Name]}})
		} else if n.column == column {
			s := slot{node: n}
			for _, need := range n.needs {
				s.from = append(s.from, entries[need])
			}
			slots = append(slots, s)
		}
	}
	slots = append(slots, lanes...)
	slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Compare(a.pull(), b.pull()) })
	return slots
}

func (s slot) pull() int {
	if len(s.from) == 0 {
		return math.MaxInt
	}
	return (slices.Min(s.from) + slices.Max(s.from)) / 2
}
