package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/words"
)

func group(apiVersion string) string {
	name, _, _ := strings.Cut(apiVersion, "/")
	return name
}

func scalar(v *value.Value) string {
	if !v.Scalar() {
		return ""
	}
	return v.Text
}

// meantAPI returns the known API version that one is, or is likely meant to be.
func meantAPI(written, kind string) string {
	const slip = 2
	for _, api := range slices.Sorted(maps.Keys(kinds)) {
		if group(written) == group(api) || slices.Contains(kinds[api], kind) && levenshtein.Distance(strings.ToLower(written), api, nil) <= slip {
			return api
		}
	}
	return ""
}

// identify passes over the documents of other tools, and refuses those that
// are nearly terrace's: a unit that is passed over would be torn down.
func (l *loader) identify(root *value.Value) (api, kind string, known bool) {
	written, kind := scalar(root.Get("apiVersion")), scalar(root.Get("kind"))
	api = meantAPI(written, kind)
	switch {
	case api == "":
		l.refuseDisguised(root, kind)
	case written != api:
		l.mistakes.Add(root.Get("apiVersion").Pos, fmt.Sprintf("unknown apiVersion %q", written), "write "+api)
	case kind == "":
		l.mistakes.Add(root.Pos, "the document has no kind", words.Suggest("", kinds[api]))
	case !slices.Contains(kinds[api], kind):
		l.mistakes.Add(root.Get("kind").Pos, fmt.Sprintf("terrace has no kind %q in %s", kind, api), words.Suggest(kind, kinds[api]))
	default:
		return api, kind, true
	}
	return "", "", false
}

func (l *loader) refuseDisguised(root *value.Value, kind string) {
	items := root.Items
	if list := root.Get("items"); list != nil && strings.HasSuffix(kind, "List") {
		items = list.Items
	}
	for _, item := range items {
		if _, known := kinds[scalar(item.Get("apiVersion"))]; known && item.Get("metadata") != nil && item.Get("spec") != nil {
			l.mistakes.Add(item.Pos, "a document cannot be an item of a list", "write each at the top level, with a --- line between them")
		}
	}
	for _, entry := range root.Entries {
		if _, known := kinds[scalar(entry.Value)]; known && words.Nearest(entry.Key, []string{"apiVersion"}) != "" {
			l.mistakes.Add(entry.Pos, "unknown key "+value.QuoteKey(entry.Key), `did you mean "apiVersion"?`)
			return
		}
	}
	if slices.Contains(kinds[UnitsAPI], kind) && root.Get("metadata") != nil && scalar(root.Get("apiVersion")) == "" {
		l.mistakes.Add(root.Pos, "the document has no apiVersion", "add apiVersion: "+UnitsAPI)
	}
}
