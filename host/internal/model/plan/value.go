package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// value is decoded JSON of any shape. The plan format gives its marks as two
// more trees of the same shape, in which true covers everything below.
type value struct {
	Data      any
	Sensitive any
	Unknown   any
}

// step leads into a value: a key of an object, or else an index of a list.
type step struct {
	key     string
	index   int
	isIndex bool
}

type shape int

const (
	absent shape = iota
	leaf
	object
	list
)

func (v value) isUnknown() bool   { return v.Unknown == true }
func (v value) isSensitive() bool { return v.Sensitive == true }

func (v value) shape() shape {
	if v.isUnknown() {
		return leaf
	}
	switch v.Data.(type) {
	case nil:
		return absent
	case map[string]any:
		return object
	case []any:
		return list
	default:
		return leaf
	}
}

func (v value) at(s step) value {
	return value{Data: descend(v.Data, s), Sensitive: markAt(v.Sensitive, s), Unknown: descend(v.Unknown, s)}
}

// markAt is descend for a tree of marks, in which true covers everything below.
func markAt(marks any, s step) any {
	if marks == true {
		return true
	}
	return descend(marks, s)
}

func descend(tree any, s step) any {
	switch tree := tree.(type) {
	case map[string]any:
		if !s.isIndex {
			return tree[s.key]
		}
	case []any:
		if s.isIndex && s.index < len(tree) {
			return tree[s.index]
		}
	}
	return nil
}

// steps lists the ways into any of the values, in order. An unknown attribute
// is missing from the data, and named only by its mark.
func steps(values ...value) []step {
	keys, length := map[string]bool{}, 0
	for _, v := range values {
		for _, tree := range []any{v.Data, v.Unknown} {
			switch tree := tree.(type) {
			case map[string]any:
				for key := range tree {
					keys[key] = true
				}
			case []any:
				length = max(length, len(tree))
			}
		}
	}
	var all []step
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		all = append(all, step{key: key})
	}
	for index := range length {
		all = append(all, step{index: index, isIndex: true})
	}
	return all
}

// scalar returns the text of a string or a number.
func (v value) scalar() (string, bool) {
	switch data := v.Data.(type) {
	case string:
		return data, true
	case json.Number:
		return data.String(), true
	}
	return "", false
}

// addSecrets adds the parts that are marked sensitive to a masker.
func (v value) addSecrets(secrets *mask.Masker) {
	if v.Sensitive == nil || v.Sensitive == false {
		return
	}
	if text, ok := v.scalar(); ok && v.isSensitive() {
		secrets.AddParts(text)
	}
	for _, s := range steps(v) {
		v.at(s).addSecrets(secrets)
	}
}

// holdsSecret says whether any part is marked sensitive or holds a known secret.
func (v value) holdsSecret(secrets *mask.Masker) bool {
	if text, ok := v.scalar(); v.isSensitive() || ok && secrets.Contains(text) {
		return true
	}
	return slices.ContainsFunc(steps(v), func(s step) bool {
		return secrets.Contains(s.key) || v.at(s).holdsSecret(secrets)
	})
}

// isEmpty tells the values that providers give in place of null.
func (v value) isEmpty() bool {
	if v.shape() == leaf {
		return v.Data == ""
	}
	return len(steps(v)) == 0
}

// text is the value as JSON, with Unknown in place of each part that is.
func (v value) text() string {
	if v.isUnknown() {
		return Unknown
	}
	var parts []string
	for _, s := range steps(v) {
		part := v.at(s).text()
		if !s.isIndex {
			part = toJSON(s.key) + ":" + part
		}
		parts = append(parts, part)
	}
	switch v.shape() {
	case object:
		return "{" + strings.Join(parts, ",") + "}"
	case list:
		return "[" + strings.Join(parts, ",") + "]"
	default:
		return toJSON(v.Data)
	}
}

// toJSON takes only what decodeJSON gave, which always encodes.
func toJSON(data any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(data)
	return strings.TrimSuffix(text.String(), "\n")
}

// decodeJSON keeps numbers as text, so that large ones stay whole.
func decodeJSON(raw []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(into)
}
