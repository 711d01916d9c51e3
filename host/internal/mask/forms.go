package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

var (
	templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")
	urlAlphabet     = strings.NewReplacer("+", "-", "/", "_")
)

// forms lists the ways in which a secret may appear, with repeats.
func forms(secret string) []string {
	if tooShort(secret) {
		return nil
	}
	all := append(encodings(secret), wrappedBase64(secret)...)
	for _, line := range strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if line == strings.TrimSpace(secret) || !trivial(line) {
			all = append(all, encodings(line)...)
		}
	}
	return all
}

// trivial tells a line such as "}," that says nothing about its secret.
func trivial(line string) bool {
	return tooShort(line) || !strings.ContainsFunc(line, func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	})
}

func encodings(text string) []string {
	plainJSON, htmlJSON := jsonEscaped(text, false), jsonEscaped(text, true)
	quoted := strconv.Quote(text)
	quoted = quoted[1 : len(quoted)-1]
	query := url.QueryEscape(text)
	all := []string{
		text,
		plainJSON, htmlJSON,
		// A policy or a request body is JSON, and is then quoted in a message.
		jsonEscaped(plainJSON, false), jsonEscaped(htmlJSON, true),
		quoted, templateEscapes.Replace(quoted), templateEscapes.Replace(plainJSON), templateEscapes.Replace(text),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(text), url.User(text).String(),
	}
	for _, form := range base64Forms(text) {
		all = append(all, form, urlAlphabet.Replace(form))
	}
	return all
}

func jsonEscaped(text string, html bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(html)
	_ = encoder.Encode(text) // a string always encodes
	return quoted.String()[1 : quoted.Len()-len("\"\n")]
}

// base64Forms returns the encoding of text alone, and for each of the three
// alignments inside a longer text, the characters that only it determines.
func base64Forms(text string) []string {
	all := []string{
		base64.StdEncoding.EncodeToString([]byte(text)),
		base64.RawStdEncoding.EncodeToString([]byte(text)),
	}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), text...))
		firstBit, endBit := offset*8, (offset+len(text))*8
		all = append(all, encoded[(firstBit+5)/6:endBit/6])
	}
	return all
}

// wrappedBase64 returns the lines that openssl and base64 print for a secret.
func wrappedBase64(secret string) []string {
	var lines []string
	for _, input := range []string{secret, secret + "\n"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(input))
		for _, width := range []int{64, 76} {
			for start := 0; start < len(encoded); start += width {
				lines = append(lines, encoded[start:min(start+width, len(encoded))])
			}
		}
	}
	return lines
}
