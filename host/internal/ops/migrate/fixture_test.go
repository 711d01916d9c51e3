package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	expect.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	expect.OK(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func load[T any](t *testing.T, read func(string) (T, error), content string) T {
	t.Helper()
	loaded, err := read(write(t, t.TempDir(), "file", content))
	expect.OK(t, err)
	return loaded
}

// inventoryOf reads lines of an address and, optionally, its attributes in JSON.
func inventoryOf(t *testing.T, lines ...string) inventory {
	t.Helper()
	all := newInventory()
	for _, line := range lines {
		text, attributes, _ := strings.Cut(line, " {")
		parts, valid := parseParts(text)
		if !valid {
			t.Fatalf("%s is no address", text)
		}
		var module []string
		for _, p := range parts[:len(parts)-2] {
			module = append(module, p.name+p.key.String())
		}
		typ, name := parts[len(parts)-2], parts[len(parts)-1]
		index := json.RawMessage(name.key.text)
		if strings.HasSuffix(text, `"]`) {
			index, _ = json.Marshal(name.key.text)
		}
		_, err := all.add(resource{strings.Join(module, "."), typ.name, name.name}, index, json.RawMessage("{"+cmp.Or(attributes, "}")))
		expect.OK(t, err)
	}
	return all
}

func stateOf(t *testing.T, lines ...string) *State {
	return &State{inventory: inventoryOf(t, lines...)}
}

func planOf(t *testing.T, lines ...string) *Plan { return &Plan{inventory: inventoryOf(t, lines...)} }

func itemsFrom(t *testing.T, flow string) []Item {
	t.Helper()
	return load(t, ReadImports, "import: ["+flow+"]")
}

func describeMoves(m *Migration) string {
	var lines []string
	for _, one := range m.moves {
		lines = append(lines, fmt.Sprintf("%s %s %s", one.from, one.id.text, one.to))
	}
	return strings.Join(lines, "; ")
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}
