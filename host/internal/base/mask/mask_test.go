package mask_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func masker(secrets ...string) *mask.Masker {
	m := mask.New()
	m.Add(secrets...)
	return m
}

func TestString(t *testing.T) {
	const awkward = `a "b" <c>/${d}\é`
	for _, test := range []struct {
		name       string
		secrets    []string
		text, want string
	}{
		{"each place", []string{"hunter2"}, "hunter2 or hunter2!", "# or #!"},
		{"overlap", []string{"abcdef", "defghi"}, "<abcdefghi>", "<#>"},
		{"one inside another", []string{"cdef", "abcdefgh"}, "<abcdefgh>", "<#>"},
		{"overlap with itself", []string{"abab"}, "<ababab>", "<#>"},
		{"JSON", []string{awkward}, `"a \"b\" <c>/${d}\\é"`, `"#"`},
		{"JSON for HTML", []string{awkward}, `"a \"b\" \u003cc\u003e/${d}\\é"`, `"#"`},
		{"JSON in JSON", []string{awkward}, `[a \\\"b\\\" <c>/${d}\\\\é]`, `[#]`},
		{"HCL", []string{awkward}, `"a \"b\" <c>/$${d}\\é"`, `"#"`},
		{"URL query", []string{"p@ss word/1"}, "?p=p%40ss+word%2F1&q=p%40ss%20word%2F1", "?p=#&q=#"},
		{"URL path", []string{"p@ss word/1"}, "/p@ss%20word%2F1/", "/#/"},
		{"padded base64", []string{"hunter2"}, "(aHVudGVyMg==)", "(#)"},
		{"a line", []string{"{\r\n  \"key\": 1,\r\n  }],}\r\n}"}, `x "key": 1, }],} }`, "x # }],} }"},
		{"a trivial line alone", []string{"{\nsecret\n}"}, "}", "}"},
		{"all lines", []string{"{\nsecret\n}"}, `"{\nsecret\n}"`, `"#"`},
		{"without its newline", []string{"$%^&*\n"}, "<$%^&*>", "<#>"},
		{"short, as a word", []string{"q7Z", "äöü", "    "}, "pin=q7Z äöü    x", "pin=# #    x"},
		{"short, within words", []string{"abc", "1"}, "abcd 10.1.0.1 v1", "abcd 10.1.0.1 v1"},
		{"short, ending a sentence", []string{"42"}, "It is 42.", "It is #."},
		{"short, whole", []string{"abc"}, "abc", "#"},
		{"empty", []string{""}, "", ""},
		{"not UTF-8", []string{"\xff\xfe\x00\x01"}, "<\xff\xfe\x00\x01>", "<#>"},
	} {
		t.Run(test.name, func(t *testing.T) {
			m, want := masker(test.secrets...), strings.ReplaceAll(test.want, "#", mask.Placeholder)
			if got := m.String(test.text); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if got := m.Contains(test.text); got != (want != test.text) {
				t.Errorf("Contains is %t", got)
			}
		})
	}
}

func TestBase64AtAnyAlignment(t *testing.T) {
	const secret = "tok~en???>>>~~~end"
	m := masker(secret)
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for before := range 4 {
			for after := range 4 {
				text := encoding.EncodeToString([]byte("user"[:before] + secret + "tail"[:after]))
				left := strings.Trim(strings.Replace(m.String(text), mask.Placeholder, "", 1), "=")
				// What is left may hold the neighbours, and share a character with each.
				if len(left) > (before+after)*8/6+2 {
					t.Errorf("%q is masked as %q", text, m.String(text))
				}
			}
		}
	}
}

func TestWrappedBase64(t *testing.T) {
	secret := strings.Repeat("0123456789", 12)
	encoded := base64.StdEncoding.EncodeToString([]byte(secret + "\n"))
	for line := range slices.Chunk([]byte(encoded), 76) {
		if got := masker(secret).String(string(line)); got != mask.Placeholder {
			t.Errorf("%s is masked as %s", line, got)
		}
	}
}

func TestAddJSON(t *testing.T) {
	m := mask.New()
	m.AddJSON([]byte(`{"key": ["text", {"n": 12345678901234567890123}, true, null]}`))
	m.AddJSON([]byte("1234 is no JSON"))
	if got, want := m.Secrets(), []string{"1234 is no JSON", "12345678901234567890123", "text"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func feed(t *testing.T, w io.WriteCloser, text string, size int) {
	t.Helper()
	for chunk := range slices.Chunk([]byte(text), size) {
		if _, err := w.Write(chunk); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestWritersMaskWhereverTheTextIsCut(t *testing.T) {
	m := masker("abcdef", "defghi", "ghij", "pin")
	const text = "x abcdefghij y\npin\r\n\nabcde abcdef"
	want := []string{"x (sensitive) y\n", "(sensitive)\r\n", "\n", "abcde (sensitive)"}
	for size := 1; size <= len(text); size++ {
		var lines, prompts writes
		feed(t, m.Writer(&lines), text, size)
		feed(t, m.PromptWriter(&prompts), text, size)
		if !slices.Equal(lines, want) || strings.Join(prompts, "") != strings.Join(want, "") {
			t.Errorf("in pieces of %d: lines %q, prompts %q", size, lines, prompts)
		}
	}
}

func TestPromptAppearsAtOnce(t *testing.T) {
	var got writes
	fmt.Fprint(masker("hunter2").PromptWriter(&got), "Use hunter2? Enter a value: hun")
	if want := "Use (sensitive)? Enter a value: "; strings.Join(got, "") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongLine(t *testing.T) {
	var got writes
	filler := strings.Repeat("x", 2<<20)
	feed(t, masker("hunter2").Writer(&got), filler+"hunter2\n", 4099)
	if !slices.Equal(got, []string{filler + "(sensitive)\n"}) {
		t.Errorf("got %d writes, or other text", len(got))
	}
}

func TestNilMasksNothing(t *testing.T) {
	var m *mask.Masker
	m.Add("hunter2")
	m.AddJSON([]byte(`"hunter2"`))
	var got writes
	feed(t, m.PromptWriter(&got), "hunter2", 7)
	if m.Contains("hunter2") || m.Secrets() != nil || !slices.Equal(got, []string{"hunter2"}) {
		t.Errorf("a nil Masker wrote %q", got)
	}
}

func TestConcurrentUse(t *testing.T) {
	m := mask.New()
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			secret := fmt.Sprintf("secret-%02d", i)
			m.Add(secret)
			if got := m.String("<" + secret + ">"); got != "<(sensitive)>" {
				t.Errorf("got %q", got)
			}
		})
	}
	group.Wait()
}

func TestAnOrdinaryPartOfASecretIsHiddenOnlyAlone(t *testing.T) {
	m := mask.New()
	m.AddJSON([]byte(`{"port": 22, "protocol": "tcp", "pin": "q7Z"}`))
	expect.Equal(t, "within a text", m.String("22 tcp q7Z"), "22 tcp (sensitive)")
	expect.Equal(t, "alone", m.String("tcp"), mask.Placeholder)
}
