package migrate

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Commands returns shell commands: the imports, an empty line, and the removals from the old state.
func (m *Migration) Commands() string {
	if len(m.moves) == 0 {
		return ""
	}
	var imports, removals strings.Builder
	for _, one := range m.moves {
		fmt.Fprintf(&imports, "terraform import %s %s\n", shellWord(one.to.String()), shellWord(one.id.text))
		if !one.stays {
			fmt.Fprintln(&removals, removeCommand(one.from))
		}
	}
	return imports.String() + "\n" + removals.String()
}

func removeCommand(old *instance) string { return "terraform state rm " + shellWord(old.String()) }

// inertInDoubleQuotes is printable ASCII but for ! $ \ and the backtick.
var inertInDoubleQuotes = regexp.MustCompile(`^[ "#%-\[\]-_a-~]*$`)

// shellWord writes text as one word of a POSIX shell. It keeps the Infralib
// agent's double quotes where those are safe.
func shellWord(text string) string {
	if inertInDoubleQuotes.MatchString(text) {
		return `"` + strings.ReplaceAll(text, `"`, `\"`) + `"`
	}
	var word strings.Builder
	for _, r := range text {
		switch {
		case r == '\'':
			word.WriteString(`'\''`)
		case r == '\n' || unicode.IsPrint(r):
			word.WriteRune(r)
		default:
			// A terminal would act on a pasted tab or escape, whatever the quotes.
			word.WriteString(`'"$(printf '`)
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&word, `\%03o`, b)
			}
			word.WriteString(`')"'`)
		}
	}
	return "'" + word.String() + "'"
}
