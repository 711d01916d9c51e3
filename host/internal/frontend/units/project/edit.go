package project

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/textfile"
)

var (
	// lineBreak is what YAML counts lines by.
	lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	// blankCommit matches the key with no value, and captures what stands for none.
	blankCommit = regexp.MustCompile(`^["']?commit["']?[ \t]*:([ \t]*(?:null|Null|NULL|~|""|''))?`)
	quotedToken = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	// digitsOnly matches an ID that some reader of YAML would take for a number.
	digitsOnly = regexp.MustCompile(`^(\d+(e\d+)?|0b[01]+)$`)
)

// splice puts text in place of a range of bytes.
type splice struct {
	from, to int
	text     string
}

// setCommit returns a file with the source.commit of one document set, or nil.
// It tries the ways to write that, and takes the first that means nothing else.
func setCommit(content []byte, index int, commit string) []byte {
	if !utf8.Valid(content) {
		return nil
	}
	text := textfile.Text(string(content))
	wanted, _ := value.ParseStream("", []byte(text))
	source := wanted[index].Root.Get("spec", "source")
	wanted[index].Root = value.Merge(wanted[index].Root, value.Nest(value.Of(commit), "spec", "source", "commit"))
	for _, s := range splices(text, source, commit) {
		edited := []byte(string(content[:len(content)-len(text)]) + text[:s.from] + s.text + text[s.to:])
		got, _ := value.ParseStream("", edited)
		if slices.EqualFunc(got, wanted, func(a, b value.Document) bool {
			return len(a.Mistakes) == len(b.Mistakes) && bytes.Equal(a.Root.JSON(), b.Root.JSON())
		}) {
			return edited
		}
	}
	return nil
}

func splices(text string, source *value.Value, commit string) []splice {
	revision := source.Entry("revision")
	// A new value is quoted as the revision is.
	quote := quoteAt(text, offset(text, revision.Value.Pos))
	if digitsOnly.MatchString(commit) {
		quote = cmp.Or(quote, `"`)
	}
	entry := source.Entry("commit")
	if entry == nil {
		return additions(text, revision, quote+commit+quote)
	}
	if old := scalar(entry.Value); old != "" {
		start := offset(text, entry.Value.Pos)
		within := strings.Index(text[start:], old)
		if within < 0 {
			return nil
		}
		if entry.Value.Plain && digitsOnly.MatchString(commit) {
			commit = quote + commit + quote
		}
		return []splice{{start + within, start + within + len(old), commit}}
	}
	key := offset(text, entry.Pos)
	blank := blankCommit.FindStringSubmatch(text[key:])
	if blank == nil {
		return nil
	}
	end := key + len(blank[0])
	quote = cmp.Or(quoteAt(text, end-1), quote)
	return []splice{{end - len(blank[1]), end, " " + quote + commit + quote}}
}

// additions are the ways to add the key beside the revision, in block maps and in flow maps.
func additions(text string, revision *value.Entry, commit string) []splice {
	key, start := offset(text, revision.Pos), offset(text, revision.Value.Pos)
	pair := quoteAt(text, key) + "commit" + quoteAt(text, key) + ": " + commit
	end := min(len(text), start+len(cmp.Or(quotedToken.FindString(text[start:]), revision.Value.Text)))
	indent := text[offset(text, diag.Pos{Line: revision.Pos.Line, Column: 1}):key]
	if strings.TrimSpace(indent) != "" {
		return []splice{{end, end, ", " + pair}, {key, key, pair + ", "}}
	}
	lineEnd, newLine := len(text), lineBreak.FindString(text)+indent
	if found := lineBreak.FindStringIndex(text[end:]); found != nil {
		lineEnd, newLine = end+found[0], text[end+found[0]:end+found[1]]+indent
	}
	return []splice{
		{lineEnd, lineEnd, newLine + pair},
		{lineEnd, lineEnd, newLine + pair + ","},
		{end, lineEnd, "," + text[end:lineEnd] + newLine + pair},
		{end, end, ", " + pair},
		{key, key, pair + newLine},
	}
}

func quoteAt(text string, at int) string {
	if at < len(text) && (text[at] == '"' || text[at] == '\'') {
		return text[at : at+1]
	}
	return ""
}

// offset finds the byte of a position, whose column counts characters.
func offset(text string, pos diag.Pos) (at int) {
	if breaks := lineBreak.FindAllStringIndex(text, pos.Line-1); len(breaks) > 0 {
		at = breaks[len(breaks)-1][1]
	}
	for range pos.Column - 1 {
		_, size := utf8.DecodeRuneInString(text[at:])
		at += size
	}
	return at
}
