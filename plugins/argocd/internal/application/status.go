package application

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// Values of the controller's.
const (
	Synced    = "Synced"
	OutOfSync = "OutOfSync"
	Healthy   = "Healthy"
)

// Status is what the controller last found.
type Status struct {
	Sync struct {
		Status, Revision string
		Revisions        []string
	}
	Health         Health
	Conditions     []kube.Condition
	Resources      []Resource
	OperationState *OperationState
}

// Health is that of an Application or of one object.
type Health struct{ Status, Message string }

// Resource is an object that an Application renders or tracks.
type Resource struct {
	kube.Key
	Status                string
	Health                Health
	Hook, RequiresPruning bool
}

// Operation is a request to sync.
type Operation struct {
	InitiatedBy struct {
		Username string `json:"username"`
	} `json:"initiatedBy"`
	Info  []Info                     `json:"info"`
	Retry map[string]json.RawMessage `json:"retry,omitempty"`
	Sync  struct {
		Prune       bool       `json:"prune"`
		Revision    string     `json:"revision,omitempty"`
		Revisions   []string   `json:"revisions,omitempty"`
		SyncOptions []string   `json:"syncOptions,omitempty"`
		DryRun      bool       `json:"dryRun,omitempty"`
		Resources   []kube.Key `json:"resources,omitempty"`
	} `json:"sync"`
}

// Info is a note on an operation.
type Info struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// OperationState is how far an operation has come.
type OperationState struct {
	Operation      Operation
	Phase, Message string
	SyncResult     struct{ Resources []SyncResult }
}

// SyncResult is what a sync did with one object.
type SyncResult struct {
	kube.Key
	Status, HookPhase, Message string
}

func (s *OperationState) final() bool {
	return s != nil && slices.Contains([]string{"Succeeded", "Failed", "Error"}, s.Phase)
}

// Revisions returns what each source resolved to in the last comparison.
func (a *Application) Revisions() []string {
	if len(a.Spec.Sources) == 0 {
		return []string{a.Status.Sync.Revision}
	}
	return a.Status.Sync.Revisions
}

// Compared says whether the status is about the sources that the spec has now.
func (a *Application) Compared() bool {
	field := "sources"
	if len(a.Spec.Sources) == 0 {
		field = "source"
	}
	wanted, _, _ := unstructured.NestedFieldCopy(a.Object.Object, "spec", field)
	compared, _, _ := unstructured.NestedFieldCopy(a.Object.Object, "status", "sync", "comparedTo", field)
	return reflect.DeepEqual(withoutZeros(asInStatus(wanted)), withoutZeros(asInStatus(compared)))
}

// asInStatus drops nulls and rounds long numbers, as the merge patch does with
// which the controller writes the status. It changes its argument.
func asInStatus(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for key, value := range tree {
			tree[key] = asInStatus(value)
			if value == nil {
				delete(tree, key)
			}
		}
	case []any:
		for i, item := range tree {
			tree[i] = asInStatus(item)
		}
	case int64:
		return float64(tree)
	}
	return tree
}

// Complaints returns the messages of the conditions of these types.
func (a *Application) Complaints(types ...string) []string {
	var messages []string
	for _, condition := range a.Status.Conditions {
		if slices.Contains(types, condition.Type) {
			messages = append(messages, condition.Type+": "+condition.Message)
		}
	}
	return messages
}

// Blockers says what keeps Argo CD from syncing at all.
func (a *Application) Blockers() []string { return a.Complaints("ComparisonError", "InvalidSpecError") }

// Lists says whether the status has an object.
func (a *Application) Lists(key kube.Key) bool {
	return slices.ContainsFunc(a.Status.Resources, func(r Resource) bool { return r.Key == key })
}

// Ran says whether the last sync dealt with an object or a hook.
func (a *Application) Ran(key kube.Key) bool { return a.resultOf(key) != nil }

// WouldReplace says whether the last sync was a dry run that replaced an object. Only kubectl's words tell.
func (a *Application) WouldReplace(key kube.Key) bool {
	result := a.resultOf(key)
	if result == nil || !a.Status.OperationState.Operation.Sync.DryRun {
		return false
	}
	return strings.Contains(result.Message, " replaced") || strings.Contains(result.Message, "required recreate")
}

// resultOf returns nil if the last sync has none for the object.
func (a *Application) resultOf(key kube.Key) *SyncResult {
	if a.Status.OperationState == nil {
		return nil
	}
	for _, result := range a.Status.OperationState.SyncResult.Resources {
		// The result gives a namespace to cluster-wide objects too.
		if result.GroupKind() == key.GroupKind() && result.Name == key.Name && (key.Namespace == "" || result.Namespace == key.Namespace) {
			return &result
		}
	}
	return nil
}

// Resources lists the Application's objects, without hooks.
func (a *Application) Resources() []Resource {
	return slices.DeleteFunc(slices.Clone(a.Status.Resources), func(r Resource) bool { return r.Hook })
}
