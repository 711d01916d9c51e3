package compare

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

func (r rule) matches(key kube.Key) bool {
	group, _ := path.Match(r.Group, key.Group)
	kind, _ := path.Match(r.Kind, key.Kind)
	return group && kind && (r.Name == "" || r.Name == key.Name) && (r.Namespace == "" || r.Namespace == key.Namespace)
}

// strip passes over a path that does not fit the object, as Argo CD does.
func (ignorer Ignorer) strip(ctx context.Context, object, live *kube.Object) *kube.Object {
	tree := exactTree(encode(object.Object))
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
		owned := managedBy(live, func(entry metav1.ManagedFieldsEntry) bool {
			return slices.Contains(rule.ManagedFieldsManagers, entry.Manager)
		})
		tree = owned.removeFrom(tree, nil)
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
