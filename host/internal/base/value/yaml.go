package value

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// ParseYAML reads a file of one document. The value is Null for an empty file
// and nil for one that cannot be read; a broken part of it is Unknown.
func ParseYAML(name string, content []byte) (*Value, diag.List) {
	file, mistakes := File(name, content)
	if file == nil {
		return nil, mistakes
	}
	documents, mistakes := Documents(name, file.Text)
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	documents = slices.DeleteFunc(documents, func(document *yaml.Node) bool {
		return len(document.Content) == 0 || document.Content[0].Tag == "!!null"
	})
	if len(documents) == 0 {
		return &Value{Pos: diag.Pos{File: name, Line: 1}}, nil
	}
	r := reader{file: name}
	if len(documents) > 1 {
		r.mistakes.Add(r.pos(documents[1]), "a second YAML document starts here", "remove the --- line, so that the file is one document")
	}
	root := r.read(documents[0].Content[0], true)
	return root, r.mistakes.Sorted()
}

type reader struct {
	file     string
	mistakes diag.List
}

func (r *reader) pos(node *yaml.Node) diag.Pos {
	return diag.Pos{File: r.file, Line: node.Line, Column: node.Column}
}

func (r *reader) broken(node *yaml.Node, message, fix string) *Value {
	r.mistakes.Add(r.pos(node), message, fix)
	return &Value{Kind: Unknown, Pos: r.pos(node)}
}

// read takes nodes that Documents has weighed, so following aliases ends.
func (r *reader) read(node *yaml.Node, top bool) *Value {
	switch {
	case node.Kind == yaml.AliasNode:
		return r.read(node.Alias, false)
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!seq", "!!map"}, node.Tag):
		return r.broken(node, "a value that starts with ! names a YAML type, and this is not one that terrace reads", "quote the value if it is text")
	case node.Kind == yaml.MappingNode:
		return r.readMap(node, top)
	case node.Kind == yaml.SequenceNode:
		list := &Value{Kind: List, Pos: r.pos(node)}
		for _, item := range node.Content {
			list.Items = append(list.Items, r.read(item, false))
		}
		return list
	default:
		if node.Style == 0 && inCurlyQuotes.MatchString(node.Value) {
			r.mistakes.Add(r.pos(node), "this value is in curly quotes, which YAML would keep as part of it", curlyQuotesFix)
		}
		block := node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
		return &Value{Kind: scalarKind(node), Text: node.Value, Pos: r.pos(node), Block: block, Plain: node.Style == 0}
	}
}

// scalarKind goes by the text, because the library takes 012345678901 for a
// float and 2026-01-31 for a time.
func scalarKind(node *yaml.Node) Kind {
	if node.Style != 0 && node.Tag == "!!str" {
		return String
	}
	switch node.Value {
	case "", "~", "null", "Null", "NULL":
		return Null
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return Bool
	}
	if numberPattern.MatchString(node.Value) {
		return Number
	}
	return String
}

func (r *reader) readMap(node *yaml.Node, top bool) *Value {
	result := &Value{Kind: Map, Pos: r.pos(node)}
	lines := map[string]int{}
	var inherited []Entry
	for pair := range slices.Chunk(node.Content, 2) {
		keyNode, valueNode := pair[0], pair[1]
		if keyNode.Kind == yaml.MappingNode && keyNode.Style&yaml.FlowStyle != 0 {
			return r.broken(node, unquotedTagMessage, unquotedTagFix)
		}
		if keyNode.Tag == "!!merge" {
			inherited = append(inherited, r.readMerge(valueNode)...)
			continue
		}
		key := r.read(keyNode, false)
		if key.Kind == List || key.Kind == Map {
			r.broken(keyNode, "a key must be text, not "+key.Kind.String(), "quote the key")
			continue
		}
		if first, repeated := lines[key.Text]; repeated {
			r.broken(keyNode, fmt.Sprintf("the key %s is already set on line %d", QuoteKey(key.Text), first), "remove one of the two, or start a new list item with - or a new document with ---")
			continue
		}
		lines[key.Text] = keyNode.Line
		result.Entries = append(result.Entries, Entry{Key: key.Text, Pos: r.pos(keyNode), Value: r.read(valueNode, false), Anchored: top && hasAnchor(valueNode)})
	}
	for _, entry := range inherited {
		if _, set := lines[entry.Key]; !set {
			lines[entry.Key] = entry.Pos.Line
			result.Entries = append(result.Entries, entry)
		}
	}
	return result
}

// readMerge returns what a << key brings in. Of equal keys, the first counts.
func (r *reader) readMerge(node *yaml.Node) (entries []Entry) {
	merged := r.read(node, false)
	sources := []*Value{merged}
	if merged.Kind == List {
		sources = merged.Items
	}
	for _, source := range sources {
		if source.Kind != Map && source.Kind != Unknown {
			r.broken(node, "<< merges maps, and this is "+source.Kind.String(), "name the anchor of a map, as in <<: *defaults")
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}

// QuoteKey quotes a key for a message. With no space after its colon a key
// runs into its value, which may be a password, so that part is left out.
func QuoteKey(key string) string {
	if i := strings.IndexAny(key, ":= "); i > 0 {
		key = key[:i+1] + "…"
	}
	return fmt.Sprintf("%q", key)
}
