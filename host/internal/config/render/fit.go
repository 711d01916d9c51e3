package render

import (
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
)

var switchWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// fitter settles what an input's spelling leaves open by the type of its variable.
type fitter struct {
	*renderer
	in scope
	// mayWantText says that a number could be meant as text.
	mayWantText bool
}

// fitVariable returns nil for an input that is left to the variable's default.
func (r *renderer) fitVariable(module *config.Module, name string, written, resolved *value.Value) *value.Value {
	v, declared := r.files(module).declarations().variables[name]
	f := fitter{renderer: r, in: r.scopeOf(module), mayWantText: module.External() || declared && v.shape.word != "number"}
	return f.fit(v.shape, written, resolved)
}

func (f fitter) fit(s shape, written, resolved *value.Value) *value.Value {
	if s.isCollection() {
		// No text would fit here, so a lone tag passes its list or map whole.
		if whole, nothing := f.singleTag(written); whole != nil || nothing {
			return whole
		}
	}
	switch word := switchWords[strings.ToLower(written.Text)]; {
	case written.Kind == value.List && resolved.Kind == value.List:
		return f.fitList(s, written, resolved)
	case written.Kind == value.Map && resolved.Kind == value.Map:
		return f.fitMap(s, written, resolved)
	case s.word == "bool" && written.Plain && word != "":
		return value.Infer(word)
	case f.mayWantText:
		return mapScalars(resolved, (*value.Value).KeepDigits)
	default:
		return withoutNulls(resolved)
	}
}

func (f fitter) fitList(s shape, written, resolved *value.Value) *value.Value {
	list := &value.Value{Kind: value.List, Pos: resolved.Pos}
	for i, item := range written.Items {
		whole, nothing := f.singleTag(item)
		switch {
		case nothing && s.isOpenList():
		case nothing:
			list.Items = append(list.Items, resolved.Items[i])
		case whole != nil && whole.Kind == value.List && s.isOpenList() && !s.item(i).isList():
			list.Items = append(list.Items, whole.Items...)
		default:
			list.Items = append(list.Items, f.fit(s.item(i), item, resolved.Items[i]))
		}
	}
	return list
}

func (f fitter) fitMap(s shape, written, resolved *value.Value) *value.Value {
	fitted := &value.Value{Kind: value.Map, Pos: resolved.Pos}
	for i, entry := range resolved.Entries {
		entry.Value = f.fit(s.entry(entry.Key), written.Entries[i].Value, entry.Value)
		if !entry.Value.Absent() {
			fitted.Entries = append(fitted.Entries, entry)
		}
	}
	return fitted
}

// singleTag returns the list or map of a text that is one tag, or else reports
// whether that tag is optional and found nothing.
func (f fitter) singleTag(written *value.Value) (whole *value.Value, nothing bool) {
	if written.Kind != value.String {
		return nil, false
	}
	switch l := f.leaf(f.in, written); {
	case l.whole == nil:
		return nil, false
	case l.whole.Kind == value.List || l.whole.Kind == value.Map:
		return l.whole, false
	case !tags.IsEmpty(l.whole):
		return nil, false
	default:
		return nil, !slices.ContainsFunc(l.tags[0].Attempts, func(a tags.Attempt) bool { return !a.Lookup.Optional })
	}
}
