package kubetest

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

const (
	applicationKind    = "Application.argoproj.io"
	refreshAnnotation  = "argocd.argoproj.io/refresh"
	trackingAnnotation = "argocd.argoproj.io/tracking-id"
	optionsAnnotation  = "argocd.argoproj.io/sync-options"
	cascadeFinalizer   = "resources-finalizer.argocd.argoproj.io"
	preDeleteFinalizer = "pre-delete-finalizer.argocd.argoproj.io"
	controllerName     = "argocd-controller"
)

// application is written apart from the engine's type, so that one's mistake is not the other's.
type application struct {
	// noted counts the events of this round.
	noted  int
	object *Object
	Spec   struct {
		Source      json.RawMessage   `json:"source"`
		Sources     []json.RawMessage `json:"sources"`
		Destination destination
		SyncPolicy  struct {
			Automated                *struct{ Prune bool }
			SyncOptions              []string
			ManagedNamespaceMetadata *struct{ Labels map[string]string }
		}
	}
	Operation json.RawMessage
	Status    status
}

type destination struct {
	Namespace string `json:"namespace"`
}

type operation struct {
	Sync struct {
		Prune       bool     `json:"prune"`
		Revision    string   `json:"revision,omitempty"`
		Revisions   []string `json:"revisions,omitempty"`
		SyncOptions []string `json:"syncOptions,omitempty"`
		DryRun      bool     `json:"dryRun,omitempty"`
		// Resources, if set, are all that is synced. No hook runs then.
		Resources []Ref `json:"resources,omitempty"`
	} `json:"sync"`
}

func (o operation) selects(ref Ref) bool {
	return o.Sync.Resources == nil || slices.Contains(o.Sync.Resources, ref)
}

type status struct {
	Sync struct {
		Status     string   `json:"status,omitempty"`
		Revision   string   `json:"revision,omitempty"`
		Revisions  []string `json:"revisions,omitempty"`
		ComparedTo struct {
			Destination destination       `json:"destination"`
			Source      json.RawMessage   `json:"source,omitempty"`
			Sources     []json.RawMessage `json:"sources,omitempty"`
		} `json:"comparedTo"`
	} `json:"sync"`
	Health struct {
		Status string `json:"status,omitempty"`
	} `json:"health"`
	Conditions     []condition     `json:"conditions,omitempty"`
	Resources      []resource      `json:"resources,omitempty"`
	OperationState *operationState `json:"operationState,omitempty"`
}

type condition struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

type resource struct {
	Ref
	Version         string `json:"version"`
	Status          string `json:"status,omitempty"`
	Hook            bool   `json:"hook,omitempty"`
	RequiresPruning bool   `json:"requiresPruning,omitempty"`
	Message         string `json:"message,omitempty"`
}

type operationState struct {
	Operation  json.RawMessage `json:"operation"`
	Phase      string          `json:"phase"`
	Message    string          `json:"message,omitempty"`
	StartedAt  metav1.Time     `json:"startedAt"`
	SyncResult struct {
		Revision  string     `json:"revision"`
		Resources []resource `json:"resources,omitempty"`
	} `json:"syncResult"`
}

// convert copies between a typed value and a tree.
func convert(from, into any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	if tree, isTree := into.(*map[string]any); isTree {
		return kubejson.Unmarshal(encoded, tree)
	}
	return json.Unmarshal(encoded, into)
}

// reconcile takes one Application a step further.
func (a *ArgoCD) reconcile(ctx context.Context, object *Object) error {
	app := &application{object: object.DeepCopy()}
	if err := convert(object.Object, app); err != nil {
		return err
	}
	compared, state := app.Status.Sync.ComparedTo, app.Status.OperationState
	_, refresh := object.GetAnnotations()[refreshAnnotation]
	var err error
	switch {
	case object.GetDeletionTimestamp() != nil:
		err = a.cascade(ctx, app)
	case app.Operation != nil && (state == nil || state.Phase != "Running" && state.Phase != "Terminating"):
		app.Status.OperationState = &operationState{Operation: app.Operation, Phase: "Running", StartedAt: metav1.Now()}
	case refresh || !reflect.DeepEqual(compared.Source, rounded(app.Spec.Source)) || !reflect.DeepEqual(compared.Sources, allRounded(app.Spec.Sources)):
		unstructured.RemoveNestedField(app.object.Object, "metadata", "annotations", refreshAnnotation)
		err = a.compare(ctx, app)
	case app.Operation != nil:
		err = a.operate(ctx, app)
	case app.Spec.SyncPolicy.Automated != nil && app.Status.Sync.Status == "OutOfSync":
		var automatic operation
		automatic.Sync.Prune, automatic.Sync.SyncOptions = app.Spec.SyncPolicy.Automated.Prune, app.Spec.SyncPolicy.SyncOptions
		err = setTree(app.object, "operation", automatic)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return a.store(ctx, app, object)
}

// rounded is a source as Argo CD's status has it, where every number has been a float.
func rounded(source json.RawMessage) json.RawMessage {
	if source == nil {
		return nil
	}
	var tree any
	// It was read from JSON, and so decodes and encodes.
	_ = json.Unmarshal(source, &tree)
	encoded, _ := json.Marshal(tree)
	return encoded
}

func allRounded(sources []json.RawMessage) (all []json.RawMessage) {
	for _, source := range sources {
		all = append(all, rounded(source))
	}
	return all
}

func setTree(object *Object, field string, value any) error {
	var tree map[string]any
	err := convert(value, &tree)
	object.Object[field] = tree
	return err
}

// store writes status and metadata at once, as there is no status subresource.
// After a conflict the next round does the work again.
func (a *ArgoCD) store(ctx context.Context, app *application, read *Object) error {
	if err := setTree(app.object, "status", app.Status); err != nil {
		return err
	}
	if reflect.DeepEqual(app.object, read) {
		return nil
	}
	at, err := a.cluster.at(refOf(read))
	if err == nil {
		_, err = at.Update(ctx, app.object, metav1.UpdateOptions{FieldManager: controllerName})
	}
	if apierrors.IsConflict(err) {
		a.retract(app)
		return nil
	}
	return err
}

// cascade deletes an Application's objects, and lets it go when they are gone.
func (a *ArgoCD) cascade(ctx context.Context, app *application) error {
	// The hooks of a deletion are taken to have run.
	app.object.SetFinalizers(slices.DeleteFunc(app.object.GetFinalizers(), func(name string) bool { return name == preDeleteFinalizer }))
	if !slices.Contains(app.object.GetFinalizers(), cascadeFinalizer) {
		return nil
	}
	tracked, err := a.tracked(ctx, app, nil)
	tracked = slices.DeleteFunc(tracked, func(live *Object) bool {
		return hasOption(live, "Delete=false") || live.GetAnnotations()["helm.sh/resource-policy"] == "keep"
	})
	for _, live := range tracked {
		if err := a.cluster.delete(ctx, refOf(live)); err != nil {
			return err
		}
	}
	if len(tracked) == 0 && err == nil {
		a.note("delete", app)
		app.object.SetFinalizers(slices.DeleteFunc(app.object.GetFinalizers(), func(name string) bool { return name == cascadeFinalizer }))
	}
	return err
}
