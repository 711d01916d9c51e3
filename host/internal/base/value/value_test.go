package value

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func parse(t *testing.T, text string) *Value {
	t.Helper()
	v, mistakes := ParseYAML("f.yaml", []byte(text))
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	return v
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestParseYAML(t *testing.T) {
	for name, test := range map[string]struct{ yaml, json string }{
		"numbers":         {"[3, -1, 1.10, 12345678901234567890, 1e3]", `[3,-1,1.10,12345678901234567890,1e3]`},
		"not numbers":     {"[012345678901, 007, 0x1F, 1_000, +372, 2026-01-31, 12:30, .inf]", `["012345678901","007","0x1F","1_000","+372","2026-01-31","12:30",".inf"]`},
		"bools and nulls": {"[True, false, yes, off, ~, null, 'null', '']", `[true,false,"yes","off",null,null,"null",""]`},
		"explicit types":  {"[!!str 3, !!int '3']", `["3",3]`},
		"CRLF":            {"a: |\r\n  x\r\n  y\r\nb: 1\r\n", `{"a":"x\ny\n","b":1}`},
		"BOM":             {"\uFEFFa: é", `{"a":"é"}`},
		"UTF-16LE":        {utf16(t, unicode.LittleEndian, "a: é\r\n"), `{"a":"é"}`},
		"UTF-16BE":        {utf16(t, unicode.BigEndian, "a: é\n"), `{"a":"é"}`},
		"markers":         {"# top\n---\na: 1\n...\n---\n", `{"a":1}`},
		"empty":           {"# nothing\n", `null`},
		"curly quotes":    {"- '“a”'\n- “a” and “b”\n- it’s", `["“a”","“a” and “b”","it’s"]`},
		"aliases":         {"a: &x [1]\nb: *x", `{"a":[1],"b":[1]}`},
		"merge keys":      {"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}", `{"a":{"x":1,"y":1},"b":{"y":2,"z":2},"c":{"x":3,"y":1,"z":2}}`},
		"odd keys":        {"{'<<': 1, 007: 2, on: 3, a.b/C: <&>}", `{"007":2,"<<":1,"a.b/C":"<&>","on":3}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := string(parse(t, test.yaml).JSON()); got != test.json {
				t.Errorf("got %s, want %s", got, test.json)
			}
		})
	}
}

func TestParseYAMLRefuses(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for name, test := range map[string]struct{ yaml, place, words string }{
		"repeated key":             {"a: 1\nb: 2\na: 3", "f.yaml:3", "already set on line 1"},
		"second document":          {"a: 1\n---\nb: 2", "f.yaml:2", "second YAML document"},
		"unquoted tag":             {"a: 1\nb: {{ .step.name }}", "f.yaml:2", "quote it"},
		"unquoted tag first":       {"a: 1\nb: {{ .step.name }}-x", "f.yaml:2", "quote it"},
		"unquoted tag item":        {"a:\n  - {{ .step.name }}/x", "f.yaml:2", "quote it"},
		"quotes in quotes":         {"a: 1\nb: \"{{ .optout.a.b.c | \"x\" }}\"", "f.yaml:2", "single quotes"},
		"open bracket":             {"a: 1\nb: [1,\nc: 2\nd: 3", "f.yaml:2", "close the bracket"},
		"open quote":               {"a: 1\nb: \"hunter2\nc: 2\n", "f.yaml:2", "close the bracket or quote"},
		"tab":                      {"a:\n\tb: 1", "f.yaml:2", "not with tabs"},
		"no-break space":           {"a:\u00A01\nb: 2", "f.yaml:1", "no-break space"},
		"curly quotes":             {"a: 1\nb: “hunter2”", "f.yaml:2", "curly quotes"},
		"curly quotes in a list":   {"a: 1\nb: [‘hunter2’]", "f.yaml:2", "curly quotes"},
		"curly quotes and a colon": {"a: 1\nb: “hunter2: x”", "f.yaml:2", "curly quotes"},
		"Markdown fence":           {"```yaml\na: 1\n```", "f.yaml:1", "Markdown"},
		"backslash":                {`a: "hunter2\q"`, "f.yaml:1", "backslash"},
		"star":                     {"a: 1\nb: *hunter2", "f.yaml:2", "quote the value"},
		"bang":                     {"a: !hunter2", "f.yaml:1", "quote the value"},
		"control character":        {"a: 1\nb: \x01", "f.yaml:2", "invisible"},
		"Latin-1":                  {"a: 1\nb: caf\xe9", "f.yaml:2", "UTF-8"},
		"UTF-16 without BOM":       {"a\x00:\x00", "f.yaml:1", "UTF-8"},
		"merge of text":            {"<<: hunter2", "f.yaml:1", "merges maps"},
		"list as key":              {"[a]: 1", "f.yaml:1", "key must be text"},
		"alias in anchor":          {"a: &a [*a]", "f.yaml:1", "nested more than"},
		"deep":                     {strings.Repeat("[", 200) + strings.Repeat("]", 200), "f.yaml:1", "nested more than"},
		"very deep":                {strings.Repeat("[", 20000), "f.yaml:1", "nested more than"},
		"alias bomb":               {bomb, "f.yaml:", "too many values"},
		"large":                    {strings.Repeat("#", MaxFileSize+1), "f.yaml", "4 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, mistakes := ParseYAML("f.yaml", []byte(test.yaml))
			if got := mistakes.Error(); len(mistakes) != 1 || !strings.HasPrefix(got, test.place) || !strings.Contains(got, test.words) || strings.Contains(got, "hunter2") {
				t.Errorf("got %q, want one mistake at %s that says %q and quotes no value", got, test.place, test.words)
			}
		})
	}
}

func TestYAMLIsSafeForVersion11(t *testing.T) {
	got, err := parse(t, `{words: [yes, "on", N, "null", plain text, "a: b", "a #b"], digits: [007, 1.10, "3", 3, 1.5, "1:30", 2026-01-31], on: ~, text: "a\nb\n"}`).YAML()
	want := `digits:
  - "007"
  - "1.10"
  - "3"
  - 3
  - 1.5
  - "1:30"
  - "2026-01-31"
"on": null
text: |
  a
  b
words:
  - "yes"
  - "on"
  - "N"
  - "null"
  - plain text
  - "a: b"
  - "a #b"
`
	if err != nil || string(got) != want {
		t.Errorf("got %v\n%s\nwant\n%s", err, got, want)
	}
}

func TestMergeLeavesItsArgumentsAlone(t *testing.T) {
	under := parse(t, "{a: {x: 1, y: 1}, list: [1, 2], gone: {x: 1}}")
	before := string(under.JSON())
	merged := Merge(under, parse(t, "{a: {y: 2}, list: [3], gone: ~, b: 1}"))
	if got, want := string(merged.JSON()), `{"a":{"x":1,"y":2},"b":1,"gone":null,"list":[3]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if after := string(under.JSON()); after != before {
		t.Errorf("the lower value became %s", after)
	}
}

func FuzzParseYAML(f *testing.F) {
	for _, seed := range []string{"a: &x [1, {b: ~}]\n<<: {c: *x}", "- |+\n  a\n\n- \" b\\n\"", "a: {{ .x }}", "a:\r\tb"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		v, mistakes := ParseYAML("f.yaml", content)
		if len(mistakes) > 0 {
			return
		}
		if _, err := ParseJSON(v.JSON()); err != nil {
			t.Fatalf("%s: %v", v.JSON(), err)
		}
		if _, err := v.YAML(); err != nil {
			t.Fatalf("%s: %v", v.JSON(), err)
		}
	})
}
