package migrate

import (
	"cmp"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// Item is one entry of an import file.
type Item struct {
	pos                 diag.Pos
	typ                 string
	source, destination selector
}

// selector is what an item says of one side. Any part may be empty.
type selector struct {
	module, name string
	keys         []key
}

// ReadImports reads an import file, and reports all of its mistakes.
func ReadImports(path string) ([]Item, error) {
	root, err := readYAML(path, "import file", "import")
	if err != nil {
		return nil, err
	}
	var r reader
	var items []Item
	r.checkMap(root, "an import file", "import")
	for _, v := range r.list(root, "import") {
		r.checkMap(v, "an item", "type", "module", "name", "index_keys", "source", "destination")
		items = append(items, Item{pos: v.Pos, typ: r.required(v, "type"), source: r.selector(v, "source"), destination: r.selector(v, "destination")})
	}
	return items, r.diags.Sorted().Err()
}

// selector reads one side, which the item's own module, name and keys override.
func (r *reader) selector(item *value.Value, side string) selector {
	own := item.Get(side)
	r.checkMap(own, side, "name", "module", "index_key", "index_keys")
	s := selector{module: cmp.Or(r.module(item), r.module(own)), keys: r.keys(item)}
	if ownKeys := r.keys(own); s.keys == nil {
		s.keys = ownKeys
	}
	named := cmp.Or(r.name(item), r.name(own))
	s.name = named.name
	if named.key != (key{}) {
		if s.keys != nil {
			r.diags.Add(item.Pos, fmt.Sprintf("the %s has a key in its name, and index_key or index_keys too", side), "remove one of the two")
		}
		s.keys = []key{named.key}
	}
	return s
}

func (r *reader) module(v *value.Value) string {
	text := r.text(v, "module")
	module, valid := parseModule(text)
	if !valid {
		r.diags.Add(v.Get("module").Pos, fmt.Sprintf("%q is not a module's address", text), `write it in full, as in module.a.module.b["key"]`)
	}
	return module
}

func (r *reader) name(v *value.Value) part {
	text := r.text(v, "name")
	if text == "" {
		return part{}
	}
	parts, valid := parseParts(text)
	if !valid || len(parts) != 1 {
		r.diags.Add(v.Get("name").Pos, fmt.Sprintf("%q is not a resource's name", text), `write it without module and type, as in this, this[0] or this["key"]`)
		return part{}
	}
	return parts[0]
}

func (r *reader) keys(v *value.Value) (keys []key) {
	given := r.list(v, "index_keys")
	if one := v.Get("index_key"); !one.Absent() {
		if len(given) > 0 {
			r.diags.Add(one.Pos, "index_key and index_keys are both given", "remove one of the two")
		}
		given = []*value.Value{one}
	}
	for _, one := range given {
		k, valid := keyOf(one)
		if !valid || one.Absent() {
			r.diags.Add(one.Pos, "a key must be a whole number or text", "put a key of for_each in quotes")
		}
		keys = append(keys, k)
	}
	return keys
}
