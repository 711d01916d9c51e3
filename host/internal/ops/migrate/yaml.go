package migrate

import (
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/words"
)

// reader collects the mistakes of an import file or a types file.
type reader struct{ diags diag.List }

// readYAML returns a file that must have the list with this key.
func readYAML(path, what, list string) (*value.Value, error) {
	content, err := value.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the %s: %w", what, err)
	}
	root, diags := value.ParseYAML(path, content)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	if root.Entry(list) == nil {
		return nil, diag.Errorf(diag.Pos{File: path}, fmt.Sprintf("start it with `%s:`, followed by a list", list), "the %s has no key %q", what, list)
	}
	return root, nil
}

// checkMap wants v to be a map with no other keys than these.
func (r *reader) checkMap(v *value.Value, what string, keys ...string) {
	if v.Absent() {
		return
	}
	if v.Kind != value.Map {
		r.diags.Add(v.Pos, fmt.Sprintf("%s must be a map, not %s", what, v.Kind), "give it keys such as "+keys[0])
	}
	for _, entry := range v.Entries {
		if !slices.Contains(keys, entry.Key) && !entry.Anchored {
			r.diags.Add(entry.Pos, fmt.Sprintf("unknown key %s in %s", value.QuoteKey(entry.Key), what), words.Suggest(entry.Key, keys))
		}
	}
}

func (r *reader) list(parent *value.Value, name string) []*value.Value {
	v := parent.Get(name)
	if !v.Absent() && v.Kind != value.List {
		r.diags.Add(v.Pos, fmt.Sprintf("%s must be a list, not %s", name, v.Kind), "start each item with -, or put the items in [ ]")
	}
	return itemsOf(v)
}

func (r *reader) text(parent *value.Value, name string) string {
	v := parent.Get(name)
	if v.Absent() {
		return ""
	}
	if !v.Scalar() {
		r.diags.Add(v.Pos, fmt.Sprintf("%s must be text, not %s", name, v.Kind), "put it in quotes")
	}
	return v.Text
}

func (r *reader) required(parent *value.Value, name string) string {
	before := len(r.diags)
	text := r.text(parent, name)
	if text == "" && len(r.diags) == before {
		r.diags.Add(parent.Pos, "this item has no "+name, "add `"+name+":` to it")
	}
	return text
}
