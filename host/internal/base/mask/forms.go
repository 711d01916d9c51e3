package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// longestNested keeps the many nested forms from multiplying the memory of a large value.
const longestNested = 16 << 10

var (
	templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")
	urlAlphabet     = strings.NewReplacer("+", "-", "/", "_")
)

// forms lists the ways in which a secret may appear, with repeats.
func forms(secret string) []string {
	if IsShort(secret) {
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
	return IsShort(line) || !strings.ContainsFunc(line, isAlphanumeric)
}

// encodings also has those that are laid over one another. A policy is JSON within
// the state's JSON, user data is JSON in base64, and a message quotes either again.
func encodings(text string) []string {
	quoted := strconv.Quote(text)
	quoted = quoted[1 : len(quoted)-1]
	once := distinct(spellings(text), escapedAgain([]string{text}), []string{
		quoted, templateEscapes.Replace(quoted), templateEscapes.Replace(jsonEscaped(text, false)), templateEscapes.Replace(text),
	})
	twice := escapedAgain(once)
	query := url.QueryEscape(text)
	all := []string{query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(text), url.User(text).String()}
	inBase64 := []string{text}
	if len(text) <= longestNested {
		inBase64, all = twice, append(all, escapedAgain(twice)...)
	}
	for _, inner := range inBase64 {
		for _, form := range base64Forms(inner) {
			all = append(all, form, urlAlphabet.Replace(form))
		}
	}
	return append(all, twice...)
}

// escapedAgain returns texts, and each as it stands within a JSON string.
func escapedAgain(texts []string) []string {
	var escaped []string
	for _, text := range texts {
		escaped = append(escaped, jsonEscaped(text, false), jsonEscaped(text, true))
	}
	return distinct(texts, escaped)
}

func distinct(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// spellings are a secret within the quotes of HCL and of YAML, whose escapes are not all JSON's.
func spellings(secret string) []string {
	lines := strings.Split(secret, "\n")
	for i, line := range lines {
		if !strings.ContainsFunc(line, mayBeEscaped) {
			continue
		}
		if written, err := value.Of(line).YAML(); err == nil && written[0] == '"' {
			lines[i] = string(written[len(`"`) : len(written)-len("\"\n")])
		}
	}
	return []string{value.EscapeHCL(secret), strings.ReplaceAll(secret, "'", "''"), strings.Join(lines, "\n"), strings.Join(lines, `\n`)}
}

func mayBeEscaped(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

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
