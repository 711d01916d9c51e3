package compare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// fieldSet is the format of managedFields: f:NAME for a field, k:JSON for the
// list item with these keys, and v:JSON for the one with this value.
type fieldSet map[string]fieldSet

// managedBy unites the fields of the entries that fit.
func managedBy(object *kube.Object, fits func(metav1.ManagedFieldsEntry) bool) fieldSet {
	all := fieldSet{}
	for _, entry := range object.GetManagedFields() {
		if fits(entry) {
			all.add(fieldsOf(entry))
		}
	}
	return all
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (fields fieldSet) {
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) // The API server wrote it.
	}
	return fields
}

func (s fieldSet) add(other fieldSet) {
	for step, inner := range other {
		if s[step] == nil {
			s[step] = fieldSet{}
		}
		s[step].add(inner)
	}
}

// fieldsIn returns the fields that a tree has, with each list as a whole.
func fieldsIn(tree any) fieldSet {
	all := fieldSet{}
	fields, _ := tree.(map[string]any)
	for name, value := range fields {
		all["f:"+name] = fieldsIn(value)
	}
	if _, isList := tree.([]any); isList {
		all[wholeList] = fieldSet{}
	}
	return all
}

// wholeList, in a set of fields to keep, stands for all items.
const wholeList = "*"

// removeFrom returns a tree without these fields, other than the kept ones, and
// without the maps and lists that this leaves empty. It changes its argument.
func (s fieldSet) removeFrom(tree any, kept fieldSet) any {
	switch tree := tree.(type) {
	case map[string]any:
		for name, value := range tree {
			var gone bool
			if tree[name], gone = s.removeAt("f:"+name, value, kept); gone {
				delete(tree, name)
			}
		}
	case []any:
		if kept[wholeList] != nil {
			return tree
		}
		rest := []any{}
		for _, item := range tree {
			if item, gone := s.removeAt(s.stepTo(item), item, kept); !gone {
				rest = append(rest, item)
			}
		}
		return rest
	}
	return tree
}

func (s fieldSet) removeAt(step string, value any, kept fieldSet) (rest any, gone bool) {
	inner, listed := s[step]
	if !listed {
		return value, false
	}
	rest = inner.removeFrom(value, kept[step])
	fields, isMap := rest.(map[string]any)
	items, isList := rest.([]any)
	isEmpty := isMap && len(fields) == 0 || isList && len(items) == 0
	return rest, kept[step] == nil && (len(inner) == 0 || isEmpty)
}

// stepTo returns the step that names a list's item, or "".
func (s fieldSet) stepTo(item any) string {
	for step := range s {
		var keys map[string]any
		if written, isKeyed := strings.CutPrefix(step, "k:"); isKeyed && json.Unmarshal([]byte(written), &keys) == nil && hasKeys(item, keys) {
			return step
		}
	}
	value, _ := json.Marshal(item) // What was decoded from JSON always encodes.
	return "v:" + string(value)
}

func hasKeys(item any, keys map[string]any) bool {
	fields, _ := item.(map[string]any)
	for key, value := range keys {
		if fmt.Sprint(fields[key]) != fmt.Sprint(value) {
			return false
		}
	}
	return true
}

// WithoutOthers leaves out of both sides the fields of an object that others than Argo CD have written.
func (d Difference) WithoutOthers(written *kube.Object) Difference {
	others := managedBy(written, func(entry metav1.ManagedFieldsEntry) bool { return !isArgoCD(entry) })
	d.Before, d.After = d.Before.DeepCopy(), d.After.DeepCopy()
	others.removeFrom(d.Before.Object, nil)
	others.removeFrom(d.After.Object, nil)
	return d
}

// isArgoCD also tells a replacement, which is made under the program's name.
func isArgoCD(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(entry.Manager, "argocd")
}

// touchesOwn says whether the sides differ in a field that Argo CD has written. Some fields are nobody's, such as a volume claim's finalizer.
func (d Difference) touchesOwn(live *kube.Object) bool {
	rest := live.DeepCopy()
	managedBy(live, isArgoCD).removeFrom(rest.Object, nil)
	own := ChangedFields(encode(live.Object), encode(rest.Object))
	return slices.ContainsFunc(ChangedFields(encode(d.Before.Object), encode(d.After.Object)), func(field string) bool { return slices.Contains(own, field) })
}

// ChangedFields names the values in which two JSON documents differ, such as spec.containers[].image.
func ChangedFields(before, after []byte) []string {
	from, to := leavesOf(before), leavesOf(after)
	paths := slices.Concat(slices.Collect(maps.Keys(from)), slices.Collect(maps.Keys(to)))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return slices.Equal(from[path], to[path]) })
}

func leavesOf(document []byte) map[string][]string {
	leaves := map[string][]string{}
	var walk func(path string, tree any)
	walk = func(path string, tree any) {
		switch tree := tree.(type) {
		case nil:
		case map[string]any:
			for name, value := range tree {
				walk(strings.TrimPrefix(path+"."+name, "."), value)
			}
		case []any:
			for _, item := range tree {
				walk(path+"[]", item)
			}
		default:
			leaves[path] = append(leaves[path], fmt.Sprint(tree))
		}
	}
	walk("", exactTree(document))
	return leaves
}

// exactTree decodes JSON without rounding its numbers. It is nil for an empty document.
func exactTree(document []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // This package encoded it.
	return tree
}
