package view

import (
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/tools"
)

var toolColors = map[tools.Status]Color{tools.Ready: Green, tools.Failed: Red, tools.Queued: Yellow, tools.InProgress: Yellow, tools.Disabled: Dim}

// Tools writes a line for each build, and then who names none.
func Tools(s Screen, listing tools.Listing) {
	if len(listing.Tools) == 0 {
		s.Line(Plain, "This environment has no managed tool; `terrace tool add --help` says how to add one.")
	} else {
		toolTable(s, listing.Tools)
	}
	if listing.Default != nil && len(listing.FollowDefault) > 0 {
		s.Line(Plain, "Following the default, %s: %s.", listing.Default, listing.FollowDefault)
	}
	if len(listing.UsePath) > 0 {
		s.Line(Plain, "Using the program on the PATH: %s.", listing.UsePath)
	}
}

func toolTable(s Screen, builds []tools.Listed) {
	var rows [][]Cell
	for _, build := range builds {
		cause, _, _ := strings.Cut(build.Error, "\n")
		row := Row(build.Name.String(), build.Platform, string(build.Status), "", build.UsedBy.String(), cause)
		row[2].Color = toolColors[build.Status]
		if build.Default {
			row[3].Text = "yes"
		}
		rows = append(rows, row)
	}
	s.Table([]string{"TOOL", "PLATFORM", "STATUS", "DEFAULT", "USED BY", "ERROR"}, rows)
}

// Tool writes all that is known of each build.
func Tool(s Screen, listing tools.Listing) {
	for i, build := range listing.Tools {
		if i > 0 {
			fmt.Fprintln(s)
		}
		s.Line(Bold, "%s for %s", build.Name, build.Platform)
		field := func(color Color, name, text string) {
			if text != "" {
				s.Line(color, "  %-10s %s", name, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", 13)))
			}
		}
		field(toolColors[build.Status], "status", string(build.Status))
		field(Red, "error", build.Error)
		if build.Default {
			field(Plain, "default", "yes")
			field(Plain, "followers", listing.FollowDefault.String())
		}
		field(Plain, "used by", build.UsedBy.String())
		field(Plain, "added", moment(build.AddedAt)+" by "+build.AddedBy)
		field(Plain, "origin", build.Origin)
		field(Plain, "sha256", build.SHA256)
		field(Plain, "signed by", build.SignedBy)
		for _, log := range build.Downloads {
			field(Plain, "log", strings.TrimSpace(log.ID+"\n"+log.Text))
		}
	}
}
