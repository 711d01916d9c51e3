package project

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/words"
)

const (
	literalFix   = "to keep braces as text, write {{ '{{' }}, or put {% raw %} and {% endraw %} around them"
	blockMessage = "a template cannot hold a {% block %}"
	blockFix     = "put what differs into the Environment's values, and substitute it whole, as in \"{{ values.zones }}\""

	quoted = `'[^'\\]*'|"[^"\\]*"`
	// selector is .key, [0] or ['key'].
	selector = `\.[\pL\pN_][\pL\pN_-]*|\[(?:\d+|` + quoted + `)\]`

	// maxFilled bounds what substitutions add to one document.
	maxFilled = 16 << 20
)

var (
	opener          = regexp.MustCompile(`\{\{|\{%`)
	commentPattern  = regexp.MustCompile(`\{#\s[^{}]*#\}`)
	rawPattern      = regexp.MustCompile(`(?s)^\{%\s*raw\s*%\}(.*?)\{%\s*endraw\s*%\}`)
	literalPattern  = regexp.MustCompile(`^\{\{\s*(` + quoted + `)\s*\}\}`)
	lookupPattern   = regexp.MustCompile(`^\{\{[\s\pZ]*([A-Za-z_]\w*)((?:` + selector + `)*)[\s\pZ]*\}\}`)
	selectorPattern = regexp.MustCompile(selector)
	filterPattern   = regexp.MustCompile(`^\{\{\s*(?:values|environment)\b[^|}]*\|\s*(\w+)`)
)

// filler makes the substitutions in a tree. What cannot be filled in becomes Unknown.
type filler struct {
	// environment is nil to check only how the templates are written.
	environment *environmentDocument
	filled      int
	mistakes    diag.List
}

func (f *filler) fill(v *value.Value) *value.Value {
	filled := &value.Value{Kind: v.Kind, Pos: v.Pos}
	switch v.Kind {
	case value.String:
		return f.fillText(v)
	case value.List:
		for _, item := range v.Items {
			filled.Items = append(filled.Items, f.fill(item))
		}
	case value.Map:
		seen := map[string]bool{}
		for _, entry := range v.Entries {
			switch key := f.fillText(&value.Value{Kind: value.String, Text: entry.Key, Pos: entry.Pos}); {
			case key.Kind == value.Unknown:
			case !key.Scalar():
				f.refuse(entry.Pos, "a key must be text, not "+key.Kind.String(), "name a single value")
			case seen[key.AsText()]:
				f.refuse(entry.Pos, fmt.Sprintf("the key %s is set twice once the templates are filled in", value.QuoteKey(key.AsText())), "remove one of the two")
			default:
				seen[key.AsText()] = true
				filled.Entries = append(filled.Entries, value.Entry{Key: key.AsText(), Pos: entry.Pos, Value: f.fill(entry.Value)})
			}
		}
	default:
		return v
	}
	return filled
}

func (f *filler) refuse(pos diag.Pos, message, fix string) *value.Value {
	f.mistakes.Add(pos, message, fix)
	return &value.Value{Kind: value.Unknown, Pos: pos}
}

func (f *filler) fillText(v *value.Value) *value.Value {
	var text strings.Builder
	rest, line, known := v.Text, 1, true
	for rest != "" {
		start := len(rest)
		if found := opener.FindStringIndex(rest); found != nil {
			start = found[0]
		}
		plain := rest[:start]
		if commentPattern.MatchString(plain) {
			return f.refuse(v.LinePos(line), "a template cannot hold a {# comment #}", "write a YAML comment; "+literalFix)
		}
		if len(plain) == len(v.Text) {
			return v
		}
		text.WriteString(plain)
		rest, line = rest[start:], line+strings.Count(plain, "\n")
		if rest == "" {
			break
		}
		pos := v.LinePos(line)
		if f.filled > maxFilled {
			return &value.Value{Kind: value.Unknown, Pos: pos}
		}
		part, length := f.next(rest, pos)
		f.filled += len(part.AsText())
		switch {
		case f.filled > maxFilled:
			return f.refuse(pos, "with this, the document's templates add up to more than 16 MiB", "keep large data in a file")
		case length == len(v.Text):
			whole := *part
			whole.Pos, whole.Block = v.Pos, false
			return &whole
		case part.Kind == value.Unknown:
			known = false
		case !part.Scalar():
			return f.refuse(pos, fmt.Sprintf("%s is %s, which cannot be part of a text", rest[:length], part.Kind), "name a single value, or let the substitution stand alone")
		default:
			text.WriteString(part.AsText())
		}
		rest, line = rest[length:], line+strings.Count(rest[:length], "\n")
	}
	if !known {
		return &value.Value{Kind: value.Unknown, Pos: v.Pos}
	}
	return &value.Value{Kind: value.String, Text: text.String(), Pos: v.Pos}
}

// next reads what an opener starts, and returns its value and its length. Its
// messages quote no text that may be a password.
func (f *filler) next(text string, pos diag.Pos) (*value.Value, int) {
	if raw := rawPattern.FindStringSubmatch(text); raw != nil {
		return value.Of(raw[1]), len(raw[0])
	}
	if literal := literalPattern.FindStringSubmatch(text); literal != nil {
		return value.Of(literal[1][1 : len(literal[1])-1]), len(literal[0])
	}
	if lookup := lookupPattern.FindStringSubmatch(text); lookup != nil && (lookup[1] == "values" || lookup[1] == "environment") {
		return f.lookUp(lookup[1], selectorPattern.FindAllString(lookup[2], -1), pos), len(lookup[0])
	}
	switch filter := filterPattern.FindStringSubmatch(text); {
	case strings.HasPrefix(text, "{%") && !strings.Contains(text, "%}"):
		return value.Of("{%"), len("{%") // As in a format for printf.
	case strings.HasPrefix(text, "{%"):
		return f.refuse(pos, blockMessage, blockFix), len(text)
	case filter != nil:
		return f.refuse(pos, fmt.Sprintf("a template cannot use the filter %q, or any other", filter[1]), "put the finished value into the Environment's values"), len(text)
	case !strings.Contains(text, "}}"):
		return f.refuse(pos, "{{ is not closed", "end it with }}; "+literalFix), len(text)
	default:
		return f.refuse(pos, "a template can only name one of values or environment, and cannot hold an expression", "write {{ values.KEY }} or {{ environment.name }}; "+literalFix), len(text)
	}
}

func (f *filler) lookUp(path string, selectors []string, pos diag.Pos) *value.Value {
	if f.environment == nil {
		return &value.Value{Kind: value.Unknown, Pos: pos}
	}
	at := f.environment.scope.Get(path)
	for _, written := range selectors {
		key := written[1:]
		if written[0] == '[' {
			key = written[1 : len(written)-1]
			if strings.ContainsAny(key[:1], `'"`) {
				key = key[1 : len(key)-1]
			}
		}
		path += written
		next := at.Get(key)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(at.Items) {
			next = at.Items[i]
		}
		if next == nil {
			fix := fmt.Sprintf("add it to the values of the Environment at %s", f.environment.Pos)
			if words.Nearest(key, at.Keys()) != "" || strings.HasPrefix(path, "environment") {
				fix = words.Suggest(key, at.Keys())
			}
			return f.refuse(pos, fmt.Sprintf("environment %q has no %s", f.environment.Name, path), fix)
		}
		at = next
	}
	return at
}
