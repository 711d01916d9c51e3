// Package removals is the list of what a pull request's plans destroy or replace.
// It stands at the top of the request's comment, where the run of the merge reads it back.
package removals

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

const (
	// headerForm takes the commit and the number of lines. Its 1 is the version of the form.
	headerForm = "<!-- terrace removals 1 %s %d -->\n"
	opening    = "\n**Merging this destroys or replaces:**\n\n```text\n"
	closing    = "```\n"
)

// List has a line for each resource.
type List struct {
	// Commit is the pull request's head.
	Commit string
	Lines  []string
}

// Of returns the lines for a unit's plan, which may be nil, such as `destroy prod/db aws_db_instance.main`.
func Of(unit string, planned *plan.Plan) (lines []string) {
	if planned == nil {
		return nil
	}
	if quoted := strconv.Quote(unit); strings.Contains(unit, " ") || quoted != `"`+unit+`"` {
		unit = quoted
	}
	for _, change := range planned.Resources {
		if change.Action == plan.Destroy || change.Action == plan.Replace {
			// A line starts with its action, and an address has no line break. So none can end the code block.
			lines = append(lines, fmt.Sprint(change.Action, " ", unit, " ", change.Address))
		}
	}
	return lines
}

// Markdown shows nothing for an empty list.
func (l List) Markdown() string {
	header := fmt.Sprintf(headerForm, l.Commit, len(l.Lines))
	if len(l.Lines) == 0 {
		return header + "\n"
	}
	return header + opening + strings.Join(l.Lines, "\n") + "\n" + closing + "\n"
}

var header = regexp.MustCompile(`^<!-- terrace removals 1 ([0-9a-f]+) (\d+) -->\n`)

// Parse reads a list only at the start of a comment, since a plan further down can quote one.
func Parse(comment string) (_ List, found bool) {
	comment = strings.ReplaceAll(comment, "\r\n", "\n")
	match := header.FindStringSubmatch(comment)
	if match == nil {
		return List{}, false
	}
	list := List{Commit: match[1]}
	if block, hasLines := strings.CutPrefix(comment[len(match[0]):], opening); hasLines {
		block, _, _ = strings.Cut(block, "\n"+closing)
		list.Lines = strings.Split(block, "\n")
	}
	return list, match[2] == strconv.Itoa(len(list.Lines))
}
