package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"unicode"

	"github.com/hashicorp/go-hclog"
)

const (
	tailLines = 20
	// A line is masked before it is cut to shownLine, so that the cut cannot
	// leave half of a secret unrecognised.
	keptLine  = 1 << 20
	shownLine = 400
)

// pluginLog passes a plugin's output to the host's logger, and keeps its tail.
type pluginLog struct {
	logger hclog.Logger
	mask   func(string) string

	mu      sync.Mutex
	partial []byte
	tail    []string
	// cause is the first line of a Go panic, once its trace has pushed it out of the tail.
	cause string
}

func (c *children) newLog(name string) *pluginLog {
	return &pluginLog{logger: c.options.Logger.Named(name), mask: c.options.Mask}
}

func (l *pluginLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for piece := range bytes.Lines(data) {
		l.partial = append(l.partial, piece[:min(len(piece), keptLine-len(l.partial))]...)
		if piece[len(piece)-1] == '\n' {
			l.endLine()
		}
	}
	return len(data), nil
}

func (l *pluginLog) endLine() {
	line := strings.TrimRight(string(l.partial), "\r\n")
	l.partial = l.partial[:0]
	if line == "" {
		return
	}
	l.forward(line)
	l.tail = append(l.tail, line)
	if len(l.tail) > tailLines {
		if oldest := l.tail[0]; strings.HasPrefix(oldest, "panic: ") || strings.HasPrefix(oldest, "fatal error: ") {
			l.cause = oldest
		}
		l.tail = l.tail[1:]
	}
}

// forward logs a line at debug level, unless it is JSON from hclog or log/slog
// that names a level.
func (l *pluginLog) forward(line string) {
	var entry struct {
		HclogLevel   string `json:"@level"`
		HclogMessage string `json:"@message"`
		SlogLevel    string `json:"level"`
		SlogMessage  string `json:"msg"`
	}
	if json.Unmarshal([]byte(line), &entry) == nil {
		if level := hclog.LevelFromString(entry.HclogLevel + entry.SlogLevel); level >= hclog.Warn && level <= hclog.Error {
			l.logger.Log(level, l.mask(entry.HclogMessage+entry.SlogMessage))
		}
	}
	if l.logger.IsDebug() {
		l.logger.Debug(l.mask(line))
	}
}

// explain returns an error that says what happened, with the tail of the log.
func (l *pluginLog) explain(what, fix string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLine()
	lines := l.tail
	if l.cause != "" {
		lines = append([]string{l.cause, "…"}, lines...)
	}
	var message strings.Builder
	message.WriteString(l.mask(what))
	if len(lines) == 0 {
		message.WriteString("; its log is empty")
	} else {
		message.WriteString("; its log ends with:")
	}
	for _, line := range lines {
		message.WriteString("\n    " + printable(l.mask(line)))
	}
	if fix != "" {
		message.WriteString("\n  fix: " + fix)
	}
	return errors.New(message.String())
}

func printable(line string) string {
	if len(line) > shownLine {
		line = line[:shownLine] + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, line)
}
