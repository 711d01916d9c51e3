package compare

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// What stands in for Secret data.
const (
	hidden        = "(hidden)"
	hiddenChanged = "(hidden, changed)"
)

// Show returns both sides as JSON that is fit to print, and empty where the object is absent.
func (d Difference) Show() (before, after []byte) {
	from, to := trees(d)
	for _, side := range []map[string]any{from, to} {
		if side["kind"] == kube.Definition.Kind {
			shortenSchemas(side)
		}
	}
	if to["kind"] == kube.Secret.Kind {
		hide(from["data"], to["data"], func(string) bool { return true })
	}
	// The change's address already says these.
	for _, side := range []map[string]any{from, to} {
		metadata, _ := side["metadata"].(map[string]any)
		delete(side, "kind")
		delete(metadata, "name")
		delete(metadata, "namespace")
		if len(metadata) == 0 {
			delete(side, "metadata")
		}
	}
	return encode(from), encode(to)
}

// Secrets is a set of the values that Secrets hold.
type Secrets map[string]bool

// Collect adds an object's values if it is a Secret. It may be nil.
func (s Secrets) Collect(object *kube.Object) {
	if object == nil || kube.KeyOf(object).GroupKind() != kube.Secret {
		return
	}
	data, _ := canonical(object).Object["data"].(map[string]any)
	for _, value := range data {
		encoded, _ := value.(string)
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(plain) > 0 {
			s[encoded], s[string(plain)] = true, true
		}
	}
}

// shortestPart keeps common words from counting as a part of a secret.
const shortestPart = 6

// touch says whether a text is a Secret's value, is part of one, or holds one.
func (s Secrets) touch(text string) bool {
	for value := range s {
		if len(text) >= shortestPart && strings.Contains(value, text) || len(value) >= shortestPart && strings.Contains(text, value) {
			return true
		}
	}
	return s[text]
}

// HideInValues hides the Helm values of an Application that end up as Secret data.
func (s Secrets) HideInValues(d Difference) Difference {
	from, to := trees(d)
	helm := func(app map[string]any) any {
		spec, _ := app["spec"].(map[string]any)
		sources, _ := spec["sources"].([]any)
		var all []any
		for _, source := range append(sources, spec["source"]) {
			if source, given := source.(map[string]any); given {
				all = append(all, source["helm"])
			}
		}
		return all
	}
	hide(helm(from), helm(to), s.touch)
	shown := Difference{After: &kube.Object{Object: to}}
	if from != nil {
		shown.Before = &kube.Object{Object: from}
	}
	return shown
}

func trees(d Difference) (before, after map[string]any) {
	if d.Before != nil {
		before = d.Before.DeepCopy().Object
	}
	return before, d.After.DeepCopy().Object
}

// hide replaces both sides of a value if either is secret, and keeps them
// different if they were. It changes maps and lists in place.
func hide(before, after any, secret func(string) bool) (shownBefore, shownAfter any) {
	fromMap, _ := before.(map[string]any)
	toMap, _ := after.(map[string]any)
	fromList, _ := before.([]any)
	toList, _ := after.([]any)
	keys := map[string]bool{}
	for _, side := range []map[string]any{fromMap, toMap} {
		for key := range side {
			keys[key] = true
		}
	}
	for key := range keys {
		from, to := hide(fromMap[key], toMap[key], secret)
		if fromMap[key] != nil {
			fromMap[key] = from
		}
		if toMap[key] != nil {
			toMap[key] = to
		}
	}
	for i := range max(len(fromList), len(toList)) {
		from, to := hide(itemAt(fromList, i), itemAt(toList, i), secret)
		if i < len(fromList) {
			fromList[i] = from
		}
		if i < len(toList) {
			toList[i] = to
		}
	}
	switch {
	case !isSecret(before, secret) && !isSecret(after, secret):
		return before, after
	case before == nil || reflect.DeepEqual(before, after):
		return hidden, hidden
	}
	return hidden, hiddenChanged
}

func isSecret(value any, secret func(string) bool) bool {
	switch value.(type) {
	case nil, bool, map[string]any, []any:
		return false
	}
	return secret(fmt.Sprint(value))
}

// shortenSchemas puts a digest in place of each schema, which has thousands of lines.
func shortenSchemas(definition map[string]any) {
	spec, _ := definition["spec"].(map[string]any)
	versions, _ := spec["versions"].([]any)
	for _, version := range versions {
		if version, _ := version.(map[string]any); version["schema"] != nil {
			encoded, _ := json.Marshal(version["schema"]) // What was decoded from JSON always encodes.
			version["schema"] = fmt.Sprintf("(schema %.4x)", sha256.Sum256(encoded))
		}
	}
}

func encode(tree map[string]any) []byte {
	if tree == nil {
		return nil
	}
	encoded, _ := json.Marshal(tree) // What was decoded from JSON always encodes.
	return encoded
}
