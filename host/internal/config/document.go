package config

import (
	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// ReadDocument reads a map of another document than the config, and returns the
// mistakes in it. To the exported methods of Object, tags are plain text.
func ReadDocument(root *value.Value, read func(*Object)) diag.List {
	p := &parser{}
	p.readMap("", root, read)
	return p.mistakes
}

// Refuse records a mistake.
func (o *Object) Refuse(pos diag.Pos, message, fix string) { o.mistakes.Add(pos, message, fix) }

// Include records the mistakes that err holds.
func (o *Object) Include(pos diag.Pos, err error) { o.mistakes.Include(pos, err) }

// Any returns a key's value whatever its kind, or nil.
func (o *Object) Any(key string) *value.Value {
	o.known = append(o.known, key)
	return o.Value.Get(key)
}

// Text reads a scalar.
func (o *Object) Text(key string) Text { return textOf(o.Get(key, value.String)) }

// Name reads a scalar that must follow a rule. It is empty if it does not.
func (o *Object) Name(key string, rule Rule) Text {
	if name := o.Text(key); o.Fits(name, key, rule) {
		return name
	}
	return Text{}
}

// Choice reads one of some words. It is empty for any other.
func (o *Object) Choice(key string, choices ...string) string {
	if word := o.Text(key); word.Value != "" && o.oneOf(word, key, choices) {
		return word.Value
	}
	return ""
}

// Items returns a list's items, if there is one.
func (o *Object) Items(key string) []*value.Value {
	if list := o.Get(key, value.List); list != nil {
		return list.Items
	}
	return nil
}

// Entries returns the entries of a map with keys of the user's choice, if there is one.
func (o *Object) Entries(key string) []value.Entry {
	if entries := o.Get(key, value.Map); entries != nil {
		return entries.Entries
	}
	return nil
}

// Filled reads an item or an entry that must be a scalar with some text in it.
func (o *Object) Filled(v *value.Value, what string) Text {
	if v.Absent() || v.Kind == value.String && v.Text == "" {
		o.Refuse(v.Pos, what+" is empty", "fill it in, or remove it")
	}
	return textOf(o.expect(v, value.String, what))
}

// Texts reads a list of scalars.
func (o *Object) Texts(key string) (texts []Text) {
	for _, item := range o.Items(key) {
		if text := o.Filled(item, "an item of "+key); text.Value != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Open reads an item or an entry that must be a map. Null counts as an empty one.
func (o *Object) Open(v *value.Value, what string, read func(*Object)) {
	if v.Absent() || o.expect(v, value.Map, what) != nil {
		o.readMap(o.pathOf(what), v, read)
	}
}
