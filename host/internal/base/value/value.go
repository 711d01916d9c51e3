// Package value is the tree that inputs, settings and outputs share. It reads
// YAML and JSON without changing a digit, and writes YAML, JSON and HCL.
package value

import (
	"regexp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Kind is the type of a Value.
type Kind int

// The kinds of value.
const (
	Null Kind = iota
	String
	Number
	Bool
	List
	Map
	// Expression is HCL that only OpenTofu can evaluate.
	Expression
	// Unknown stands in for a value that is broken or does not exist yet, so
	// that one pass can go on to find other mistakes.
	Unknown
)

func (k Kind) String() string {
	return [...]string{"nothing", "text", "a number", "true or false", "a list", "a map", "an expression", "unknown"}[k]
}

// Value is a node of the tree. Nodes are shared, so never change one.
type Value struct {
	Kind Kind
	// Text is a scalar as it was written.
	Text    string
	Items   []*Value
	Entries []Entry
	Pos     diag.Pos
	// Block says that Text starts on the line after Pos and keeps the file's lines.
	Block bool
	// Plain says that YAML held Text with no quotes and no type.
	Plain bool
}

// Entry is one key of a map.
type Entry struct {
	Key   string
	Pos   diag.Pos
	Value *Value
	// Anchored marks a top-level key whose value defines a YAML anchor.
	Anchored bool
}

var numberPattern = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// Of returns text as a value.
func Of(text string) *Value {
	return &Value{Kind: String, Text: text}
}

// Infer reads text as a number or a bool if that loses nothing.
func Infer(text string) *Value {
	if text == "true" || text == "false" {
		return &Value{Kind: Bool, Text: text}
	}
	if number := (&Value{Kind: Number, Text: text}); numberPattern.MatchString(text) && !number.LosesDigits() {
		return number
	}
	return Of(text)
}

// LosesDigits reports a number, such as 1.10 or 12e4, that a reader of numbers
// would print another way. Such a one is often a version or a commit.
func (v *Value) LosesDigits() bool {
	return v.Kind == Number && (strings.ContainsAny(v.Text, "eE") || v.Text == "-0" ||
		strings.Contains(v.Text, ".") && strings.HasSuffix(v.Text, "0"))
}

// KeepDigits is for a variable that may want text. OpenTofu would make "1.1"
// of the number 1.10, but it takes "1.10" where it wants a number.
func (v *Value) KeepDigits() *Value {
	if v.LosesDigits() {
		return Of(v.Text)
	}
	return v
}

// Absent reports a nil or null value.
func (v *Value) Absent() bool {
	return v == nil || v.Kind == Null
}

// Scalar reports text, a number or a bool.
func (v *Value) Scalar() bool {
	return v != nil && (v.Kind == String || v.Kind == Number || v.Kind == Bool)
}

// Entry returns a map's entry, or nil. v may be nil.
func (v *Value) Entry(key string) *Entry {
	if v == nil {
		return nil
	}
	if i := slices.IndexFunc(v.Entries, func(e Entry) bool { return e.Key == key }); i >= 0 {
		return &v.Entries[i]
	}
	return nil
}

// Get follows keys through maps, and returns nil if one is missing. v may be nil.
func (v *Value) Get(keys ...string) *Value {
	for _, key := range keys {
		entry := v.Entry(key)
		if entry == nil {
			return nil
		}
		v = entry.Value
	}
	return v
}

// Dotted is Get for a path that was split at every dot, although some keys,
// such as grafana.ini, hold one.
func (v *Value) Dotted(path []string) *Value {
	if len(path) == 0 || v == nil {
		return v
	}
	for n := 1; n <= len(path); n++ {
		if found := v.Get(strings.Join(path[:n], ".")).Dotted(path[n:]); found != nil {
			return found
		}
	}
	return nil
}

// Keys returns a map's keys in order. v may be nil.
func (v *Value) Keys() []string {
	if v == nil {
		return nil
	}
	keys := make([]string, len(v.Entries))
	for i, entry := range v.Entries {
		keys[i] = entry.Key
	}
	return keys
}

// Holds reports whether v, or anything within it, is of the kind.
func (v *Value) Holds(kind Kind) bool {
	return v.Kind == kind ||
		slices.ContainsFunc(v.Items, func(item *Value) bool { return item.Holds(kind) }) ||
		slices.ContainsFunc(v.Entries, func(e Entry) bool { return e.Value.Holds(kind) })
}

// Merge lays over on under: maps merge at any depth, and all else is replaced.
// Either may be nil.
func Merge(under, over *Value) *Value {
	if over == nil {
		return under
	}
	if under == nil || under.Kind != Map || over.Kind != Map {
		return over
	}
	merged := &Value{Kind: Map, Pos: over.Pos, Entries: slices.Clone(under.Entries)}
	places := make(map[string]int, len(under.Entries))
	for i, entry := range under.Entries {
		places[entry.Key] = i
	}
	for _, entry := range over.Entries {
		if i, ok := places[entry.Key]; ok {
			entry.Value = Merge(under.Entries[i].Value, entry.Value)
			merged.Entries[i] = entry
		} else {
			merged.Entries = append(merged.Entries, entry)
		}
	}
	return merged
}

// Nest returns maps that hold leaf at the path.
func Nest(leaf *Value, path ...string) *Value {
	for _, key := range slices.Backward(path) {
		leaf = &Value{Kind: Map, Pos: leaf.Pos, Entries: []Entry{{Key: key, Pos: leaf.Pos, Value: leaf}}}
	}
	return leaf
}

// sorted returns a map's entries by key, so that moving a line changes no output.
func (v *Value) sorted() []Entry {
	return slices.SortedStableFunc(slices.Values(v.Entries), func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
}
