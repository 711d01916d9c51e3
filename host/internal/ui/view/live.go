package view

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/internal/words"
)

func (p *Progress) animate() {
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.stopped:
			return
		case <-ticker.C:
			p.mu.Lock()
			p.show()
			p.mu.Unlock()
		}
	}
}

// show writes lines above the live ones, in one write so that nothing flickers.
func (p *Progress) show(lines ...string) {
	var frame bytes.Buffer
	if p.held == nil {
		p.erase(&frame)
	}
	for _, line := range lines {
		frame.WriteString(line + "\n")
	}
	if p.held != nil {
		p.held.Write(frame.Bytes())
		return
	}
	if p.live {
		p.drawLive(&frame)
	}
	if frame.Len() > 0 {
		_, _ = p.screen.Write(frame.Bytes())
	}
}

func (p *Progress) erase(w io.Writer) {
	if p.drawn {
		fmt.Fprint(w, "\r\x1b[J")
		p.drawn = false
	}
}

// drawLive leaves the cursor on the first live line. Counting back from the
// last would fail once a window is made narrower and wraps them.
func (p *Progress) drawLive(frame *bytes.Buffer) {
	width, height := p.screen.size()
	lines := liveLines(p.running, width-3, max(height-2, 1), time.Now())
	for _, line := range lines {
		frame.WriteString("\x1b[?7l" + p.screen.Paint(Dim, "  "+line) + "\x1b[?7h\n")
	}
	p.drawn = len(lines) > 0
	if p.drawn {
		fmt.Fprintf(frame, "\r\x1b[%dA", len(lines))
	}
}

// liveLines fits the running steps into so many letters and lines.
func liveLines(running []*activeStep, width, height int, now time.Time) (lines []string) {
	if len(running) > height {
		return append(liveLines(running[:height-1], width, height, now), words.Shorten(fmt.Sprintf("and %d more", len(running)-height+1), width))
	}
	for _, a := range running {
		lines = append(lines, a.line(width, now))
	}
	return lines
}

// line gives up the tool's last words first, then the middle of the name, then the end of the phase.
func (a *activeStep) line(width int, now time.Time) string {
	const shortest = 10
	length := utf8.RuneCountInString
	elapsed := " · " + now.Sub(a.since).Truncate(time.Second).String()
	name := withoutMiddle(a.step, max(width-length(" · "+a.phase+elapsed), shortest)) + " · "
	line := name + words.Shorten(a.phase, width-length(name+elapsed)) + elapsed
	if a.detail != "" && width-length(line) > shortest {
		line += " " + strings.Join(strings.Fields(a.detail), " ")
	}
	return words.Shorten(line, width)
}

// withoutMiddle keeps both ends of a name, since steps often differ in only one.
func withoutMiddle(name string, letters int) string {
	runes := []rune(name)
	if len(runes) <= letters {
		return name
	}
	return string(runes[:(letters-1)/2]) + "…" + string(runes[len(runes)-letters/2:])
}

// Ask puts a yes-or-no question, one at a time, and holds other output back
// until it is answered. A plan that it is about stands right above it.
func (p *Progress) Ask(ctx context.Context, in *bufio.Reader, question string, about *event.StepResult) (bool, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	p.mu.Lock()
	if about != nil && p.onTop != about.Name {
		p.show(p.plan(about)...)
	}
	p.erase(p.screen)
	if len(p.running) > 1 {
		p.screen.Line(Dim, "Other steps go on meanwhile, and their output follows the answer.")
	}
	p.held = &bytes.Buffer{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		_, _ = p.screen.Write(p.held.Bytes())
		p.held = nil
	}()
	return Confirm(ctx, p.screen, in, question)
}

// Confirm asks until the answer is yes or no.
func Confirm(ctx context.Context, screen Screen, in *bufio.Reader, question string) (bool, error) {
	for {
		fmt.Fprint(screen, screen.Paint(Bold, question+" (yes/no) "))
		line, err := Await(ctx, func() ([]byte, error) { return in.ReadBytes('\n') })
		switch answer := strings.ToLower(strings.TrimSpace(string(line))); {
		case answer == "yes" || answer == "y":
			return true, nil
		case answer == "no" || answer == "n":
			return false, nil
		case ctx.Err() != nil:
			fmt.Fprintln(screen)
			return false, context.Cause(ctx)
		case err != nil:
			fmt.Fprintln(screen)
			return false, fmt.Errorf("the question got no answer: %w", err)
		}
	}
}

// Await returns what read returns, unless ctx ends first. A read of standard input cannot be interrupted, so it is then left waiting.
func Await(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var input []byte
	done := make(chan error, 1)
	go func() {
		var err error
		input, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return input, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
