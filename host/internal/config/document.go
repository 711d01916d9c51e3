package config

import (
	"regexp"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// Object lends the config's reader to other documents, in which tags are plain
// text. A key that is never asked for is refused.
type Object struct{ o *object }

// Rule says what a text may look like.
type Rule struct{ rule nameRule }

// The rules that other documents share with the config.
var (
	StepName  = Rule{folderName}
	Namespace = Rule{kubernetesName}
	GitRef    = Rule{reference}
)

// NewRule takes a regular expression, and what to tell those who miss it.
func NewRule(pattern, fix string) Rule {
	return Rule{nameRule{regexp.MustCompile(pattern), fix}}
}

// Allows reports whether text follows the rule.
func (r Rule) Allows(text string) bool { return r.rule.pattern.MatchString(text) }

// ReadDocument reads a map, and returns the mistakes in it.
func ReadDocument(root *value.Value, read func(Object)) diag.List {
	p := &parser{}
	p.open("", root, asReader(read))
	return p.mistakes
}

func asReader(read func(Object)) func(*object) {
	return func(o *object) { read(Object{o}) }
}

// Value is the whole map.
func (d Object) Value() *value.Value { return d.o.value }

// KeyPos is where a key stands, or else where the map starts.
func (d Object) KeyPos(key string) diag.Pos { return d.o.keyPos(key) }

// Refuse records a mistake.
func (d Object) Refuse(pos diag.Pos, message, fix string) { d.o.mistakes.Add(pos, message, fix) }

// Include records the mistakes that err holds.
func (d Object) Include(pos diag.Pos, err error) { d.o.mistakes.Include(pos, err) }

// Has reports a key with a value, even one that was refused.
func (d Object) Has(key string) bool { return d.o.has(key) }

// Require reports each of the keys that is missing.
func (d Object) Require(owner, fix string, keys ...string) {
	for _, key := range keys {
		d.o.require(key, owner, fix)
	}
}

// Any returns a key's value whatever its kind, or nil.
func (d Object) Any(key string) *value.Value {
	d.o.known = append(d.o.known, key)
	return d.o.value.Get(key)
}

// Get returns a key's value, or nil if it is absent, null or not of the kind.
func (d Object) Get(key string, kind value.Kind) *value.Value { return d.o.get(key, kind) }

// Text reads a scalar.
func (d Object) Text(key string) Text { return textOf(d.o.get(key, value.String)) }

// Name reads a scalar that must follow a rule. It is empty if it does not.
func (d Object) Name(key string, rule Rule) Text {
	if name := d.Text(key); d.Fits(name, key, rule) {
		return name
	}
	return Text{}
}

// Fits reports a text that is there and follows the rule.
func (d Object) Fits(text Text, what string, rule Rule) bool { return d.o.fits(text, what, rule.rule) }

// Choice reads one of some words. It is empty for any other.
func (d Object) Choice(key string, choices ...string) string {
	if word := d.Text(key); word.Value != "" && d.o.oneOf(word, key, choices) {
		return word.Value
	}
	return ""
}

// Flag reads true or false.
func (d Object) Flag(key string, otherwise bool) bool { return d.o.flag(key, otherwise) }

// Items returns a list's items, if there is one.
func (d Object) Items(key string) []*value.Value {
	if list := d.o.get(key, value.List); list != nil {
		return list.Items
	}
	return nil
}

// Entries returns the entries of a map with keys of the user's choice, if there is one.
func (d Object) Entries(key string) []value.Entry {
	if entries := d.o.get(key, value.Map); entries != nil {
		return entries.Entries
	}
	return nil
}

// Filled reads an item or an entry that must be a scalar with some text in it.
func (d Object) Filled(v *value.Value, what string) Text {
	if v.Absent() || v.Kind == value.String && v.Text == "" {
		d.Refuse(v.Pos, what+" is empty", "fill it in, or remove it")
	}
	return textOf(d.o.expect(v, value.String, what))
}

// Texts reads a list of scalars.
func (d Object) Texts(key string) (texts []Text) {
	for _, item := range d.Items(key) {
		if text := d.Filled(item, "an item of "+key); text.Value != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// TextMap reads a map of scalars under keys of the user's choice.
func (d Object) TextMap(key string) []value.Entry { return d.o.textMap(key) }

// Child reads the map under a key, if there is one.
func (d Object) Child(key string, read func(Object)) { d.o.child(key, asReader(read)) }

// Each reads the maps in the list under a key.
func (d Object) Each(key string, read func(Object)) { d.o.each(key, asReader(read)) }

// Open reads an item or an entry that must be a map. Null counts as an empty one.
func (d Object) Open(v *value.Value, what string, read func(Object)) {
	if v.Absent() || d.o.expect(v, value.Map, what) != nil {
		d.o.open(d.o.pathOf(what), v, asReader(read))
	}
}
