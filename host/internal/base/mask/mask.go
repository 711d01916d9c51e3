// Package mask hides known secrets in text, whichever way they are encoded.
package mask

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// Placeholder stands where a secret was.
const Placeholder = "(sensitive)"

// minLength is the length under which a value would match all over any text.
const minLength = 4

// Masker holds secrets. It is safe for concurrent use, and nil masks nothing.
type Masker struct {
	mu      sync.RWMutex
	secrets map[string]struct{}
	known   map[string]struct{}
	// byStart files each form under its first minLength bytes, so that the
	// cost of a search hardly grows with the number of secrets.
	byStart map[string][]string
	// short holds the secrets that are hidden where they stand as a word, and
	// alone the short parts that are hidden only where they are the whole text.
	short []string
	alone map[string]struct{}
}

// New returns a Masker that knows no secret yet.
func New() *Masker {
	return &Masker{
		secrets: map[string]struct{}{},
		known:   map[string]struct{}{},
		byStart: map[string][]string{},
		alone:   map[string]struct{}{},
	}
}

// Add makes values secret. One under four characters is hidden where it
// stands as a word, since within words it would match all over any text.
func (m *Masker) Add(values ...string) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range values {
		if _, seen := m.secrets[secret]; seen || secret == "" {
			continue
		}
		m.secrets[secret] = struct{}{}
		if word := strings.TrimSpace(secret); word != "" && IsShort(word) {
			m.short = append(m.short, word)
		}
		for _, form := range forms(secret) {
			if _, seen := m.known[form]; seen || len(form) < minLength {
				continue
			}
			m.known[form] = struct{}{}
			m.byStart[form[:minLength]] = append(m.byStart[form[:minLength]], form)
		}
	}
}

// AddParts is Add for the pieces of a larger secret, such as the items of a list or
// what a provider marks in a state. A piece such as 1, no or tcp is hidden only where it is the whole text.
func (m *Masker) AddParts(values ...string) {
	if m == nil {
		return
	}
	for _, part := range values {
		if !commonPart.MatchString(part) {
			m.Add(part)
			continue
		}
		m.mu.Lock()
		m.alone[part] = struct{}{}
		m.mu.Unlock()
	}
}

// AddJSON adds every string and number in a JSON value, but not its keys.
// Text that is not JSON is added as it is.
func (m *Masker) AddJSON(raw []byte) {
	parsed, err := value.ParseJSON(raw)
	if err != nil || !json.Valid(raw) {
		m.Add(string(raw))
		return
	}
	m.addLeaves(parsed)
}

func (m *Masker) addLeaves(v *value.Value) {
	if v.Kind == value.String || v.Kind == value.Number {
		m.AddParts(v.Text)
	}
	for _, item := range v.Items {
		m.addLeaves(item)
	}
	for _, entry := range v.Entries {
		m.addLeaves(entry.Value)
	}
}

// Secrets returns the values that were added, sorted.
func (m *Masker) Secrets() []string {
	if m == nil {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Sorted(maps.Keys(m.secrets))
}

// Contains says whether String would hide anything in text.
func (m *Masker) Contains(text string) bool {
	if m == nil {
		return false
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for range m.matches(text) {
		return true
	}
	return m.isWhole(text)
}

func (m *Masker) isWhole(text string) bool {
	_, secret := m.secrets[text]
	_, part := m.alone[text]
	return secret || part
}

// String replaces each stretch of text that secrets cover with Placeholder.
func (m *Masker) String(text string) string {
	if m == nil {
		return text
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.isWhole(text) {
		return Placeholder
	}
	var masked strings.Builder
	covered := 0
	for start, end := range m.matches(text) {
		if start >= covered {
			masked.WriteString(text[covered:start])
			masked.WriteString(Placeholder)
		}
		covered = max(covered, end)
	}
	if covered == 0 {
		return text
	}
	masked.WriteString(text[covered:])
	return masked.String()
}

// matches yields the bounds of every form in text, by start. They may overlap.
func (m *Masker) matches(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := range len(text) {
			for _, word := range m.short {
				if isWordAt(text, start, word) && !yield(start, start+len(word)) {
					return
				}
			}
			if start+minLength > len(text) {
				continue
			}
			for _, form := range m.byStart[text[start:start+minLength]] {
				if strings.HasPrefix(text[start:], form) && !yield(start, start+len(form)) {
					return
				}
			}
		}
	}
}

// settled returns how much of an unfinished line is sure to be masked the
// same way whatever follows.
func (m *Masker) settled(line string) int {
	if m == nil {
		return len(line)
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, wholes := range []map[string]struct{}{m.secrets, m.alone} {
		for secret := range wholes {
			if strings.HasPrefix(secret, line) {
				return 0
			}
		}
	}
	cut := 0
	for cut < len(line) && !m.startsForm(line[cut:]) {
		cut++
	}
	if len(m.short) > 0 {
		// Whether a word is whole shows only after it.
		cut = strings.LastIndexByte(line[:cut], ' ') + 1
	}
	// Overlapping matches stay together, so the cut moves before all of them.
	runStart, runEnd := 0, 0
	for start, end := range m.matches(line) {
		if start >= cut {
			break
		}
		if start >= runEnd {
			runStart = start
		}
		runEnd = max(runEnd, end)
	}
	if runEnd > cut {
		return runStart
	}
	return cut
}

// startsForm says whether more text could complete tail to a form.
func (m *Masker) startsForm(tail string) bool {
	if len(tail) >= minLength {
		return slices.ContainsFunc(m.byStart[tail[:minLength]], func(form string) bool {
			return len(form) > len(tail) && strings.HasPrefix(form, tail)
		})
	}
	for start := range m.byStart {
		if strings.HasPrefix(start, tail) {
			return true
		}
	}
	return false
}
