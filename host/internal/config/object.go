package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
	"github.com/terrace-iac/terrace/internal/words"
)

// object reads a map with fixed keys. It notes each key that is asked for, so
// that close can refuse the others.
type object struct {
	*parser
	// path leads here from the top of the config, without list indexes.
	path  string
	pos   diag.Pos
	value *value.Value
	known []string
}

func (o *object) pathOf(key string) string {
	return strings.TrimPrefix(o.path+"."+key, ".")
}

// get returns a key's value, or nil if it is absent, null or not of the kind.
// String stands for any scalar.
func (o *object) get(key string, kind value.Kind) *value.Value {
	o.known = append(o.known, key)
	entry := o.value.Entry(key)
	if entry == nil {
		return nil
	}
	return o.expect(entry.Value, kind, key)
}

func (p *parser) expect(v *value.Value, kind value.Kind, what string) *value.Value {
	if v.Absent() || v.Kind == value.Unknown {
		return nil
	}
	if v.Kind == kind || kind == value.String && v.Scalar() {
		return v
	}
	fixes := map[value.Kind]string{
		value.String: "write one value, in quotes if it starts with a bracket or holds a colon",
		value.List:   "start each item with - on a line of its own, or write [a, b]",
		value.Map:    "write key: value pairs below it, indented, with a space after each colon",
	}
	p.mistakes.Add(v.Pos, fmt.Sprintf("%s must be %s, not %s", what, kind, v.Kind), fixes[kind])
	return nil
}

// has reports a key with a value, even one that was refused.
func (o *object) has(key string) bool {
	v := o.value.Get(key)
	return !v.Absent() && (v.Kind != value.String || v.Text != "")
}

// require reports a missing key, unless a misspelling of it will be reported.
func (o *object) require(key, owner, fix string) {
	misspelt := slices.ContainsFunc(o.value.Keys(), func(other string) bool {
		return other != key && words.Nearest(other, []string{key}) != ""
	})
	if !o.has(key) && !misspelt {
		o.mistakes.Add(o.pos, fmt.Sprintf("%s has no %s", owner, key), fix)
	}
}

func textOf(v *value.Value) Text {
	if v == nil {
		return Text{}
	}
	return Text{Value: v.Text, Pos: v.Pos}
}

// text reads a scalar whose tags are resolved later.
func (o *object) text(key string, place tags.Place) Text {
	v := o.get(key, value.String)
	o.checkTags(v, place)
	return textOf(v)
}

// word reads a scalar that is needed at once, with its .config tags filled in.
func (o *object) word(key string) Text {
	return o.static(o.get(key, value.String))
}

func (o *object) words(key string) []Text {
	list := o.get(key, value.List)
	if list == nil {
		return nil
	}
	texts := []Text{}
	for _, item := range list.Items {
		if word := o.static(o.expect(item, value.String, "an item of "+key)); word.Value != "" {
			texts = append(texts, word)
		}
	}
	return texts
}

func (o *object) choice(key string, choices ...string) string {
	word := o.word(key)
	if word.Value == "" || o.oneOf(word, key, choices) {
		return word.Value
	}
	return ""
}

func (p *parser) oneOf(word Text, what string, choices []string) bool {
	if !slices.Contains(choices, word.Value) {
		p.mistakes.Add(word.Pos, fmt.Sprintf("%s cannot be %q", what, word.Value), words.Suggest(word.Value, choices))
		return false
	}
	return true
}

func (o *object) flag(key string, otherwise bool) bool {
	v := o.get(key, value.String)
	if v == nil {
		return otherwise
	}
	on, valid := boolean(v)
	if !valid {
		o.mistakes.Add(v.Pos, key+" must be true or false", "write true or false")
		return otherwise
	}
	return on
}

// boolean also takes the spellings of YAML 1.1.
func boolean(v *value.Value) (on, valid bool) {
	word := strings.ToLower(v.Text)
	on = slices.Contains([]string{"true", "yes", "y", "on"}, word)
	return on, on || slices.Contains([]string{"false", "no", "n", "off"}, word)
}

// isBlank reports a value that asks for nothing.
func isBlank(v *value.Value) bool {
	if v.Scalar() {
		on, valid := boolean(v)
		return v.Text == "" || valid && !on
	}
	return len(v.Items) == 0 && !slices.ContainsFunc(v.Entries, func(e value.Entry) bool { return !isBlank(e.Value) })
}

// textMap reads a map of scalars under keys of the user's choice.
func (o *object) textMap(key string) []value.Entry {
	texts := o.get(key, value.Map)
	if texts == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(texts.Entries), func(entry value.Entry) bool {
		return o.expect(entry.Value, value.String, value.QuoteKey(entry.Key)+" in "+key) == nil
	})
}

func (o *object) textList(key string) {
	if list := o.get(key, value.List); list != nil {
		for _, item := range list.Items {
			o.expect(item, value.String, "an item of "+key)
		}
	}
}

func (o *object) settings(key string, place tags.Place) Settings {
	settings := Settings{Pos: o.keyPos(key), Value: o.get(key, value.Map)}
	o.checkTags(settings.Value, place)
	return settings
}

// keyPos is where a key stands, or else where the map starts.
func (o *object) keyPos(key string) diag.Pos {
	if entry := o.value.Entry(key); entry != nil {
		return entry.Pos
	}
	return o.pos
}

// child reads the map under a key, if there is one.
func (o *object) child(key string, read func(*object)) {
	if v := o.get(key, value.Map); v != nil {
		o.open(o.pathOf(key), v, read)
	}
}

// each reads the maps in the list under a key.
func (o *object) each(key string, read func(*object)) {
	list := o.get(key, value.List)
	if list == nil {
		return
	}
	if len(list.Items) > MaxItems {
		o.mistakes.Add(list.Items[MaxItems].Pos, fmt.Sprintf("%s has more than %d items", key, MaxItems), "spread them over several environments")
		return
	}
	for _, item := range list.Items {
		if o.expect(item, value.Map, "an item of "+key) != nil {
			o.open(o.pathOf(key), item, read)
		}
	}
}

func (p *parser) open(path string, v *value.Value, read func(*object)) {
	o := &object{parser: p, path: path, pos: v.Pos, value: v}
	read(o)
	o.close()
}

func (o *object) close() {
	for _, entry := range o.value.Entries {
		if slices.Contains(o.known, entry.Key) || o.path == "" && strings.HasPrefix(entry.Key, anchorKeyPrefix) {
			continue
		}
		fix := words.Suggest(entry.Key, o.known)
		if strings.Contains(entry.Key, ":") {
			fix = "put a space after the colon"
		}
		o.mistakes.Add(entry.Pos, "unknown key "+value.QuoteKey(entry.Key), fix)
	}
}
