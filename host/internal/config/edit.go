package config

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/textfile"
)

// WithKey returns a config's text with a key at its top set to a plain word, and
// all else as it was. It returns nil if the text is written so that it cannot tell how.
func WithKey(content []byte, key, word string) []byte {
	text := string(textfile.Decode(content))
	root, _ := value.ParseYAML(MainFile, []byte(text))
	if root == nil {
		return nil
	}
	wanted := value.Merge(root, value.Nest(value.Of(word), key))
	for _, edited := range editsOf(text, key, word) {
		got, mistakes := value.ParseYAML(MainFile, []byte(edited))
		if got != nil && mistakes.Err() == nil && sameEntries(got, wanted) {
			return []byte(edited)
		}
	}
	return nil
}

func sameEntries(a, b *value.Value) bool {
	return len(a.Entries) == len(b.Entries) && !slices.ContainsFunc(a.Entries, func(entry value.Entry) bool {
		other := b.Get(entry.Key)
		return other == nil || !bytes.Equal(other.JSON(), entry.Value.JSON())
	})
}

// editsOf lists the texts that may do, for YAML's block style and its flow style.
func editsOf(text, key, word string) (edits []string) {
	written := regexp.MustCompile(`(["']?` + key + `["']?[ \t]*:[ \t]*)(?:"[^"\n]*"|'[^'\n]*'|[\w*-]*)`)
	lineEnd := "\n"
	if strings.Contains(text, "\r\n") {
		lineEnd = "\r\n"
	}
	// Quoted, in case the word reads as a number or the text is JSON.
	for _, scalar := range []string{word, strconv.Quote(word)} {
		if strings.HasPrefix(strings.TrimSpace(text), "{") {
			scalar = strconv.Quote(word)
		}
		for _, at := range written.FindAllStringSubmatchIndex(text, MaxItems) {
			edits = append(edits, text[:at[3]]+scalar+text[at[1]:])
		}
		line := key + ": " + scalar + lineEnd
		edits = append(edits, line+text, strings.TrimRight(text, "\r\n")+lineEnd+line, strings.Replace(text, "{", "{"+strconv.Quote(key)+": "+scalar+", ", 1))
	}
	return edits
}
