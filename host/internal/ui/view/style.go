// Package view draws events and results for people.
package view

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// Screen is an output stream and what it can show.
type Screen struct {
	io.Writer
	// terminal is nil unless the stream is one that can move its cursor.
	terminal *os.File
	colored  bool
}

// NewScreen looks at a stream, and at TERM and NO_COLOR.
func NewScreen(w io.Writer, getenv func(string) string) Screen {
	screen := Screen{Writer: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && getenv("TERM") != "dumb" {
		screen.terminal, screen.colored = file, getenv("NO_COLOR") == ""
	}
	return screen
}

// IsTerminal says whether a person is likely watching.
func (s Screen) IsTerminal() bool { return s.terminal != nil }

func (s Screen) size() (width, height int) {
	width, height, err := term.GetSize(int(s.terminal.Fd()))
	if err != nil || width == 0 {
		return 80, 24
	}
	return width, height
}

// Color is a way to stress text.
type Color string

// The colors.
const (
	Plain  Color = ""
	Bold   Color = "1"
	Dim    Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
)

// Paint makes text safe for a terminal, and colors it where that is wanted.
func (s Screen) Paint(color Color, text string) string {
	text = Printable(text)
	if !s.colored || color == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// Line writes one painted line.
func (s Screen) Line(color Color, format string, args ...any) {
	fmt.Fprintln(s, s.Paint(color, fmt.Sprintf(format, args...)))
}

// Printable replaces control characters and direction marks, with which a
// module's output could redraw the plan that a person is about to approve.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return utf8.RuneError
		}
		return r
	}, text)
}

// Cell is one painted field of a table.
type Cell struct {
	Color Color
	Text  string
}

// Row makes plain cells.
func Row(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Table writes aligned columns under their headings, and leaves out empty ones.
func (s Screen) Table(headings []string, rows [][]Cell) {
	widths := make([]int, len(headings))
	for _, row := range rows {
		for i := range row {
			row[i].Text = strings.Join(strings.Fields(row[i].Text), " ")
			if row[i].Text != "" {
				widths[i] = max(widths[i], utf8.RuneCountInString(row[i].Text), len(headings[i]))
			}
		}
	}
	top := Row(headings...)
	for i := range top {
		top[i].Color = Bold
	}
	for _, row := range append([][]Cell{top}, rows...) {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				line.WriteString(s.Paint(cell.Color, cell.Text) + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell.Text)+2))
			}
		}
		fmt.Fprintln(s, strings.TrimRight(line.String(), " "))
	}
}

func statusColor(status event.Status) Color {
	switch status {
	case event.Applied, event.Destroyed, event.Succeeded:
		return Green
	case event.Failed, event.Rejected, event.Interrupted:
		return Red
	case event.Waiting, event.Pending, event.Blocked, event.Changes, event.Drifted, event.Running:
		return Yellow
	default:
		return Plain
	}
}

func (s Screen) planLine(line plan.Line) string {
	switch {
	case !line.Heading:
		return s.Paint(Plain, line.Text)
	case line.Action == plan.Add:
		return s.Paint(Green, line.Text)
	case line.Action == plan.Update, line.Action == plan.Keep:
		return s.Paint(Yellow, line.Text)
	}
	return s.Paint(Red, line.Text)
}

// spaced returns a value of the JSON, such as not_applied, as people read it.
func spaced[T ~string](value T) string { return strings.ReplaceAll(string(value), "_", " ") }

func duration(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}
