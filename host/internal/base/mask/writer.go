package mask

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// Writer passes masked lines of any length to w, one whole line per write.
// Close passes on an unfinished last line, and leaves w open.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	return &writer{masker: m, out: w}
}

// PromptWriter is a Writer that also passes on an unfinished line, such as a
// prompt, at once. It holds back only what could be the start of a secret.
func (m *Masker) PromptWriter(w io.Writer) io.WriteCloser {
	return &writer{masker: m, out: w, eager: true}
}

type writer struct {
	masker *Masker
	out    io.Writer
	eager  bool

	mu      sync.Mutex
	pending bytes.Buffer
}

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	written := 0
	for line := range bytes.Lines(p) {
		w.pending.Write(line)
		ready := 0
		switch {
		case line[len(line)-1] == '\n':
			ready = w.pending.Len()
		case w.eager:
			ready = w.masker.settled(w.pending.String())
		}
		if err := w.flush(ready); err != nil {
			return written, err
		}
		written += len(line)
	}
	return written, nil
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flush(w.pending.Len())
}

func (w *writer) flush(n int) error {
	if n == 0 {
		return nil
	}
	line := string(w.pending.Next(n))
	text := strings.TrimRight(line, "\r\n")
	_, err := io.WriteString(w.out, w.masker.String(text)+line[len(text):])
	return err
}
