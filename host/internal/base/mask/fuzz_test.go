package mask_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

func FuzzWritersHideASecretHoweverItIsCut(f *testing.F) {
	f.Add("hunter2", "a hunhunter2ter2\r\naHVudGVyMg== hunt", uint8(3))
	f.Fuzz(func(t *testing.T, secret, text string, size uint8) {
		m := mask.New()
		m.Add(secret)
		text = strings.ReplaceAll(text, "@", secret)
		write := func(to func(io.Writer) io.WriteCloser, size int) string {
			var out strings.Builder
			w := to(&out)
			for piece := range slices.Chunk([]byte(text), size) {
				_, _ = w.Write(piece) // A builder cannot fail.
			}
			_ = w.Close()
			return out.String()
		}
		whole := write(m.Writer, len(text)+1)
		if cut := write(m.Writer, int(size)+1); cut != whole {
			t.Fatalf("in pieces %q, and whole %q", cut, whole)
		}
		// A short secret is hidden only where it stands alone, and one may be part of the mask.
		inMask := strings.Contains(mask.Placeholder, secret) //nolint:gocritic // The constant is what is searched.
		if utf8.RuneCountInString(strings.TrimSpace(secret)) < 4 || strings.ContainsAny(secret, "()\r\n") || inMask {
			return
		}
		for _, out := range []string{whole, write(m.PromptWriter, int(size)+1)} {
			if strings.Contains(out, secret) {
				t.Fatalf("the secret is in %q", out)
			}
		}
	})
}
