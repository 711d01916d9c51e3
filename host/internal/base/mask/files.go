package mask

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ForFiles returns a String for rendered HCL and YAML. It also masks a secret
// that is too short to be looked for within a text, where that is a whole value.
func (m *Masker) ForFiles() func(string) string {
	var short []string
	for _, secret := range slices.Concat(m.Secrets(), m.parts()) {
		if trimmed := strings.TrimSpace(secret); trimmed != "" && IsShort(secret) {
			for _, spelling := range append(spellings(secret), trimmed) {
				short = append(short, regexp.QuoteMeta(strings.ToValidUTF8(spelling, "\uFFFD")))
			}
		}
	}
	if len(short) == 0 {
		return m.String
	}
	one := "(?:" + strings.Join(short, "|") + ")"
	whole := regexp.MustCompile(`(?m)(["'])` + one + `(\\?["'])|([ \[])` + one + `([,\]]|$)`)
	return func(text string) string {
		return whole.ReplaceAllString(m.String(text), "${1}${3}"+Placeholder+"${2}${4}")
	}
}

func (m *Masker) parts() []string {
	if m == nil {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Sorted(maps.Keys(m.alone))
}
