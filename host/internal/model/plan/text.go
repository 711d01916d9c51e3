package plan

import (
	"cmp"
	"strings"
)

// Line is one line of a plan as text. Action is that of the change it belongs to.
type Line struct {
	Action Action
	// Heading marks the line that names a change; its attributes follow.
	Heading bool
	Text    string
}

var symbols = map[Action]string{Keep: "=", Add: "+", Update: "~", Replace: "-/+", Destroy: "-", Forget: ".", ForgetAndAdd: "./+"}

// Lines draws the plan.
func (p *Plan) Lines() []Line {
	return append(Draw(p.Resources, ""), Draw(p.Outputs, "output ")...)
}

// Draw draws changes, with a prefix before each address.
func Draw(changes []Change, prefix string) []Line {
	var lines []Line
	for _, change := range changes {
		heading := cmp.Or(symbols[change.Action], "?") + " " + prefix + change.Address + " (" + change.Describe() + ")"
		lines = append(lines, Line{Action: change.Action, Heading: true, Text: heading})
		for _, attribute := range change.Attributes {
			lines = append(lines, Line{Action: change.Action, Text: "    " + attribute.String()})
		}
	}
	return lines
}

// Describe says what happens, such as "change, moved from a.b".
func (c Change) Describe() string {
	var parts []string
	if c.Imported {
		parts = append(parts, "import")
	}
	if c.Action != Keep {
		parts = append(parts, strings.ReplaceAll(string(c.Action), "_", " "))
	}
	if c.Tainted {
		parts = append(parts, "because it is tainted")
	}
	if c.MovedFrom != "" {
		parts = append(parts, "moved from "+c.MovedFrom)
	}
	return strings.Join(parts, ", ")
}

func (a Attribute) String() string {
	text := cmp.Or(a.Path, "value") + ": "
	if a.Before == "" {
		text += a.After
	} else {
		text += a.Before + " -> " + cmp.Or(a.After, "null")
	}
	if a.ForcesReplacement {
		text += " (forces replacement)"
	}
	return text
}
