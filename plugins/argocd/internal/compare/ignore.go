package compare

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"sigs.k8s.io/yaml"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// queryLimit ends a jq expression that never would.
const queryLimit = 10 * time.Second

// Ignorer takes out of objects what ignoreDifferences names.
type Ignorer []rule

type rule struct {
	application.IgnoreRule
	deletions []*gojq.Code
}

// NewIgnorer checks and compiles rules.
func NewIgnorer(rules []application.IgnoreRule) (Ignorer, error) {
	var ignorer Ignorer
	for _, written := range rules {
		compiled := rule{IgnoreRule: written}
		for _, expression := range written.JQPathExpressions {
			var code *gojq.Code
			query, err := gojq.Parse("del(" + expression + ")")
			if err == nil {
				code, err = gojq.Compile(query)
			}
			if err != nil {
				return nil, fmt.Errorf("ignoreDifferences: %q is no jq path: %w", expression, err)
			}
			compiled.deletions = append(compiled.deletions, code)
		}
		ignorer = append(ignorer, compiled)
	}
	return ignorer, nil
}

// SystemRules returns the rules that Argo CD's own settings hold for all Applications.
func SystemRules(ctx context.Context, client *kube.Client, home string) ([]application.IgnoreRule, error) {
	object, err := client.Get(ctx, kube.NewKey(kube.ConfigMap, home, "argocd-cm"))
	if object == nil {
		return nil, err
	}
	settings, err := kube.View[struct{ Data map[string]string }](object)
	var rules []application.IgnoreRule
	for _, key := range slices.Sorted(maps.Keys(settings.Data)) {
		var found application.IgnoreRule
		target, isRule := strings.CutPrefix(key, "resource.customizations.ignoreDifferences.")
		if !isRule || yaml.Unmarshal([]byte(settings.Data[key]), &found) != nil {
			continue
		}
		if target == "all" {
			target = "*_*"
		}
		found.Group, found.Kind, _ = strings.Cut(target, "_")
		if found.Kind == "" {
			found.Group, found.Kind = "", target
		}
		rules = append(rules, found)
	}
	return rules, err
}

func (r rule) matches(key kube.Key) bool {
	group, _ := path.Match(r.Group, key.Group)
	kind, _ := path.Match(r.Kind, key.Kind)
	return group && kind && (r.Name == "" || r.Name == key.Name) && (r.Namespace == "" || r.Namespace == key.Namespace)
}

// strip passes over a path that does not fit the object, as Argo CD does.
func (ignorer Ignorer) strip(ctx context.Context, object, live *kube.Object) *kube.Object {
	var tree any
	encoded, _ := json.Marshal(object.Object) // What was decoded from JSON always encodes.
	decoder := json.NewDecoder(strings.NewReader(string(encoded)))
	decoder.UseNumber()
	_ = decoder.Decode(&tree)
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	for _, rule := range ignorer {
		if !rule.matches(kube.KeyOf(live)) {
			continue
		}
		for _, pointer := range rule.JSONPointers {
			tree = withoutPointer(tree, strings.Split(pointer, "/")[1:])
		}
		for _, deletion := range rule.deletions {
			result, _ := deletion.RunWithContext(ctx, tree).Next()
			if rest, fits := result.(map[string]any); fits {
				tree = rest
			}
		}
		for _, entry := range live.GetManagedFields() {
			var owned fieldSet
			if slices.Contains(rule.ManagedFieldsManagers, entry.Manager) && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil {
				owned.removeFrom(tree)
			}
		}
	}
	stripped, _ := tree.(map[string]any)
	return &kube.Object{Object: stripped}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func withoutPointer(tree any, steps []string) any {
	if len(steps) == 0 {
		return tree
	}
	step, last := pointerEscapes.Replace(steps[0]), len(steps) == 1
	switch tree := tree.(type) {
	case map[string]any:
		inner, found := tree[step]
		if !found {
			break
		}
		tree[step] = withoutPointer(inner, steps[1:])
		// A map that held only the ignored key equals one that is absent.
		if rest, isMap := tree[step].(map[string]any); last || isMap && len(rest) == 0 {
			delete(tree, step)
		}
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(tree) {
			if last {
				return slices.Delete(tree, i, i+1)
			}
			tree[i] = withoutPointer(tree[i], steps[1:])
		}
	}
	return tree
}

// fieldSet is the format of managedFields: f:NAME for a field, and k:JSON for the list item with these keys.
type fieldSet map[string]fieldSet

func (s fieldSet) removeFrom(tree any) {
	fields, _ := tree.(map[string]any)
	items, _ := tree.([]any)
	for step, inner := range s {
		var keys map[string]any
		switch kind, name, _ := strings.Cut(step, ":"); {
		case kind == "f" && len(inner) == 0:
			delete(fields, name)
		case kind == "f":
			inner.removeFrom(fields[name])
		case kind == "k" && json.Unmarshal([]byte(name), &keys) == nil:
			if i := slices.IndexFunc(items, func(item any) bool { return hasKeys(item, keys) }); i >= 0 {
				inner.removeFrom(items[i])
			}
		}
	}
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
