package report

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/event"
	"github.com/terrace-iac/terrace/host/internal/plan"
)

const (
	// largestComment is a little under what GitHub takes in a comment.
	largestComment = 65_000
	smallestBlock  = 500
	cutNotice      = "\n> This report is cut to fit in a comment. An HTML or JSON report has everything.\n"
)

// markdown builds a report that stops growing at largestComment.
type markdown struct {
	text strings.Builder
	// largestBlock limits each diff and error.
	largestBlock int
	// shortened says that a block lost its end, and full that whole parts were left out.
	shortened, full bool
}

// asMarkdown shortens the longest blocks first, so that one huge plan does not push out the others.
func asMarkdown(summary *event.Summary) ([]byte, error) { //nolint:unparam // Every format has this signature.
	d := newDocument(summary)
	for limit := largestComment; ; limit = limit * 3 / 4 {
		m := &markdown{largestBlock: limit}
		m.write(d)
		if m.full && limit > smallestBlock {
			continue
		}
		if m.full || m.shortened {
			m.text.WriteString(cutNotice)
		}
		return []byte(m.text.String()), nil
	}
}

func (m *markdown) add(format string, args ...any) {
	part := printable(fmt.Sprintf(format, args...))
	if m.full = m.full || m.text.Len()+len(part) > largestComment; !m.full {
		m.text.WriteString(part)
	}
}

func (m *markdown) write(d *document) {
	env := d.Environment
	m.add("## %s\n\n", d.Headline())
	m.add("%s on environment %s (backend %s, account %s, region %s), %s, in %s.\n",
		code("terrace "+d.Command), code(env.Prefix), code(env.Cloud), code(env.Account), code(env.Region), d.Began(), d.Took())
	for _, total := range d.Totals() {
		m.add("\n**%s:** %s.\n", total.Label, total.Changes)
	}
	if d.Error != "" {
		m.add("\n%s", m.fence("text", d.Error))
	}
	m.table(d)
	if pending := d.Pending(); len(pending) > 0 {
		m.add("\n### Config changes that are not applied yet\n\nThey are no drift: `terrace plan` shows them.\n\n")
		for _, r := range pending {
			m.add("- %s\n", code(r.Name))
		}
	}
	for _, r := range d.Results {
		if r.HasChanges() || r.Error != "" || r.Reason != "" && r.Status != event.Unchanged {
			m.add("\n%s", m.details(r))
		}
	}
}

func (m *markdown) table(d *document) {
	if len(d.Sections) == 0 {
		return
	}
	m.add("\n| Release | Step | Result | Changes | Time |\n|---|---|---|---|--:|\n")
	for _, s := range d.Sections {
		if len(s.Results) == 0 {
			m.add("| %s | all | skipped | none in %s | |\n", code(s.Label()), count(s.Releases, "release"))
			continue
		}
		for _, r := range s.Results {
			changes := ""
			if r.HasChanges() {
				changes = r.Changes.String()
			}
			m.add("| %s | %s | %s | %s | %s |\n", code(r.Version), code(r.Name), outcome(r), changes, r.Took())
		}
		if len(s.Skipped) > 0 {
			m.add("| %s | %s | skipped | | |\n", code(s.Label()), count(len(s.Skipped), "other"))
		}
	}
}

func outcome(r *result) string {
	switch {
	case r.Status == event.Blocked:
		return "waiting for " + code(strings.Join(r.WaitingFor, ", "))
	case r.Status.Settled():
		return r.Outcome()
	}
	return "**" + r.Outcome() + "**"
}

func (m *markdown) details(r *result) string {
	var b strings.Builder
	title := code(r.Name)
	if r.Version != "" {
		title += " at " + code(r.Version)
	}
	if title += ": " + string(r.Status); r.HasChanges() {
		title += " (" + r.Changes.String() + ")"
	}
	fmt.Fprintf(&b, "<details><summary>%s</summary>\n\n", title)
	for _, f := range r.Facts() {
		fmt.Fprintf(&b, "- %s: %s\n", f.Label, code(f.Text))
	}
	if r.Error != "" {
		fmt.Fprintf(&b, "\n**Error**\n\n%s", m.fence("text", r.Error))
	}
	for _, d := range r.Diffs() {
		var lines []string
		for _, line := range plan.Draw(d.Changes, "") {
			lines = append(lines, line.Text)
		}
		fmt.Fprintf(&b, "\n**%s**\n\n%s", d.Heading, m.fence("diff", strings.Join(lines, "\n")))
	}
	if r.ApproveCommand != "" {
		fmt.Fprintf(&b, "\n**To approve this plan**\n\n%s", m.fence("sh", r.ApproveCommand))
	}
	return b.String() + "\n</details>\n"
}

var backticks = regexp.MustCompile("`+")

// fence returns a code block whose text cannot close it.
func (m *markdown) fence(language, text string) string {
	if len(text) > m.largestBlock {
		m.shortened = true
		text = strings.ToValidUTF8(text[:m.largestBlock], "") + fmt.Sprintf("…\n(cut here, before %s)", count(strings.Count(text[m.largestBlock:], "\n")+1, "more line"))
	}
	longest := 2
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}

// markup matches whatever could start markup, a link or a new line.
var markup = regexp.MustCompile("[\n&<>|`*_~$@\\\\\\[\\]]|:/|(?i:www\\.)")

// code returns text that stays text in a table's cell, in a list and in HTML.
// Backticks would not work in the last of these.
func code(text string) string {
	if text == "" {
		return ""
	}
	return "<code>" + markup.ReplaceAllStringFunc(text, func(match string) string {
		return fmt.Sprintf("%s&#%d;", match[:len(match)-1], match[len(match)-1])
	}) + "</code>"
}
