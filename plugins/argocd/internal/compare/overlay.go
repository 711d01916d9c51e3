package compare

import (
	"fmt"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// Overlay forecasts an apply without the API server. It cannot tell a field
// that is no longer rendered from a default, so it keeps both.
func Overlay(rendered, live *kube.Object) *kube.Object {
	merged, _ := overlay(rendered.Object, live.Object, false, omitted).(map[string]any)
	return &kube.Object{Object: merged}
}

// overlayCustom is Overlay for a custom resource, which stores false, 0 and "" like any other value.
func overlayCustom(rendered, live *kube.Object) *kube.Object {
	merged, _ := overlay(rendered.Object, live.Object, false, func(value any) bool { return value == nil }).(map[string]any)
	return &kube.Object{Object: merged}
}

// Contains says whether a live object has all that is rendered.
func Contains(live, rendered *kube.Object) bool {
	lay := overlayCustom
	if scheme.Scheme.Recognizes(rendered.GroupVersionKind()) || kube.KeyOf(rendered).GroupKind() == kube.Definition {
		lay = Overlay
	}
	return reflect.DeepEqual(lay(canonical(rendered), live), live)
}

// amounts are the fields below which the cluster respells values, 1000m as 1.
var amounts = map[string]bool{"limits": true, "requests": true, "hard": true, "sizeLimit": true, "divisor": true, "averageValue": true}

func overlay(rendered, live any, amount bool, unstored func(any) bool) any {
	switch rendered := rendered.(type) {
	case nil:
		return live
	case map[string]any:
		under, _ := live.(map[string]any)
		merged := map[string]any{}
		maps.Copy(merged, under)
		for key, value := range rendered {
			if under[key] != nil || !unstored(value) {
				merged[key] = overlay(value, under[key], amount || amounts[key], unstored)
			}
		}
		return merged
	case []any:
		under, _ := live.([]any)
		merged := make([]any, len(rendered))
		for i, item := range rendered {
			merged[i] = overlay(item, itemAt(under, i), amount, unstored)
		}
		return merged
	}
	if amount {
		wanted, errWanted := resource.ParseQuantity(fmt.Sprint(rendered))
		stored, errStored := resource.ParseQuantity(fmt.Sprint(live))
		if errWanted == nil && errStored == nil && wanted.Equal(stored) {
			return live
		}
	}
	return rendered
}

// omitted tells the values that the cluster does not store.
func omitted(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if inner != nil {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || reflect.ValueOf(value).IsZero()
}

func itemAt(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}

// Steady returns first with live's values wherever a second rendering differs
// from it, which is where the chart makes values at random.
func Steady(first, second, live *kube.Object) *kube.Object {
	merged, _ := withoutRandomValues(canonical(first).Object, canonical(second).Object, live.Object).(map[string]any)
	return &kube.Object{Object: merged}
}

func withoutRandomValues(first, second, live any) any {
	switch first := first.(type) {
	case map[string]any:
		again, _ := second.(map[string]any)
		stored, _ := live.(map[string]any)
		for key, value := range first {
			first[key] = withoutRandomValues(value, again[key], stored[key])
		}
	case []any:
		again, _ := second.([]any)
		stored, _ := live.([]any)
		for i, item := range first {
			first[i] = withoutRandomValues(item, itemAt(again, i), itemAt(stored, i))
		}
	default:
		if live != nil && !reflect.DeepEqual(first, second) {
			return live
		}
	}
	return first
}
