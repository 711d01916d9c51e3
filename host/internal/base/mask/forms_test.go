package mask

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestNestedEncodingsAreMasked(t *testing.T) {
	const secret = `first"\<&'second`
	m := New()
	m.Add(secret)
	plain, html := func(text string) string { return jsonEscaped(text, false) }, func(text string) string { return jsonEscaped(text, true) }
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(`{"key": "` + text + `"}`)) }
	for _, form := range []string{html(plain(secret)), plain(html(html(secret))), encode(html(secret)), encode(plain(html(secret))), strings.ReplaceAll(secret, "'", "''")} {
		if !m.Contains(form) {
			t.Errorf("%s is shown", form)
		}
	}
}
