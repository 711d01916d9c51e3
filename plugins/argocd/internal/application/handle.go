package application

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	refreshAnnotation = "argocd.argoproj.io/refresh"
	cascadeFinalizer  = "resources-finalizer.argocd.argoproj.io"
)

// ErrGone means that an Application was deleted while it was being worked on.
var ErrGone = errors.New("it no longer exists")

// Handle drives one stored Application.
type Handle struct {
	Client *kube.Client
	Key    kube.Key
}

// Get returns nil if there is no such Application.
func (h Handle) Get(ctx context.Context) (*Application, error) {
	object, err := h.Client.Get(ctx, h.Key)
	if err != nil {
		return nil, err
	}
	return From(object)
}

// Await reads the Application until check is content, and returns the last that it read.
func (h Handle) Await(ctx context.Context, check func(*Application) (bool, error)) (last *Application, err error) {
	err = kube.Await(ctx, func() (bool, error) {
		app, err := h.Get(ctx)
		if err != nil {
			return false, err
		}
		if app == nil {
			return false, ErrGone
		}
		last = app
		return check(app)
	})
	return last, err
}

// Edit stores a change on condition of the version read. An Application that
// does not exist reaches change without a resourceVersion.
func (h Handle) Edit(ctx context.Context, change func(*kube.Object) error) error {
	return kube.Retry(ctx, func() error {
		live, err := h.Client.Get(ctx, h.Key)
		if err != nil {
			return err
		}
		if live == nil {
			live = Blank(h.Key)
		}
		changed := live.DeepCopy()
		if err := change(changed); err != nil {
			return err
		}
		if reflect.DeepEqual(changed, live) {
			return nil
		}
		return h.Client.Put(ctx, changed, kube.Store)
	})
}

// Blank returns an Application with nothing but its name.
func Blank(key kube.Key) *kube.Object {
	object := kube.NewCore(key)
	object.SetGroupVersionKind(Kind.WithVersion("v1alpha1"))
	return object
}

// patch is a merge patch on condition of the version read.
type patch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Operation *Operation      `json:"operation,omitempty"`
	Status    json.RawMessage `json:"status,omitempty"`
}

func (h Handle) send(ctx context.Context, app *Application, change patch) error {
	change.Metadata.ResourceVersion = app.Object.GetResourceVersion()
	encoded, err := json.Marshal(change)
	if err == nil {
		_, err = h.Client.Patch(ctx, app.Object, types.MergePatchType, encoded, kube.Store)
	}
	return err
}

// Refresh has the controller compare again, and waits for the result.
func (h Handle) Refresh(ctx context.Context) (*Application, error) {
	var request patch
	request.Metadata.Annotations = map[string]string{refreshAnnotation: "normal"}
	if app, err := h.Await(ctx, func(app *Application) (bool, error) { return true, h.send(ctx, app, request) }); err != nil {
		return app, err
	}
	return h.Await(ctx, func(app *Application) (bool, error) {
		// A spec that is invalid is never compared.
		return app.Object.GetAnnotations()[refreshAnnotation] == "" && (app.Compared() || len(app.Complaints("InvalidSpecError")) > 0), nil
	})
}

// SyncRequest says what to sync.
type SyncRequest struct {
	Revisions []string
	// Only, if set, names the objects. No hook runs then.
	Only   []kube.Key
	DryRun bool
}

// Sync runs one sync, with pruning, and waits for its end.
// It gives up if the spec is no longer that of checked, since each retry reads it anew.
func (h Handle) Sync(ctx context.Context, checked *Application, request SyncRequest) (*Application, error) {
	run, spec := Info{Name: "terrace run", Value: rand.Text()}, Meaning(checked.Object).Object["spec"]
	return h.Await(ctx, func(app *Application) (bool, error) {
		state := app.Status.OperationState
		switch {
		case !reflect.DeepEqual(Meaning(app.Object).Object["spec"], spec):
			return false, errors.New("someone else changed its spec")
		case app.Operation != nil:
			return false, nil
		case state != nil && slices.Contains(state.Operation.Info, run):
			return state.final(), nil
		}
		// The controller takes options and retries from the operation alone.
		operation := &Operation{Info: []Info{run}, Retry: app.Spec.SyncPolicy.Retry}
		// With this, a retry would sync the newest revision.
		delete(operation.Retry, "refresh")
		operation.InitiatedBy.Username, operation.Sync.Prune, operation.Sync.SyncOptions = "terrace", true, app.Spec.SyncPolicy.SyncOptions
		operation.Sync.Resources, operation.Sync.DryRun = request.Only, request.DryRun
		if request.DryRun {
			operation.Retry = nil
		}
		if len(app.Spec.Sources) > 0 {
			operation.Sync.Revisions = request.Revisions
		} else if len(request.Revisions) > 0 {
			operation.Sync.Revision = request.Revisions[0]
		}
		return false, h.send(ctx, app, patch{Operation: operation, Status: json.RawMessage(`{"operationState":null}`)})
	})
}

// Terminate ends the running operation, if there is one. One that the
// controller has yet to take up can only be ended after it has.
func (h Handle) Terminate(ctx context.Context) error {
	_, err := h.Await(ctx, func(app *Application) (bool, error) {
		if state := app.Status.OperationState; app.Operation != nil && state != nil && state.Phase == "Running" {
			return false, h.send(ctx, app, patch{Status: json.RawMessage(`{"operationState":{"phase":"Terminating"}}`)})
		}
		return app.Operation == nil, nil
	})
	return err
}

// Delete removes the Application, with its objects if cascade is set, and waits for its end.
func (h Handle) Delete(ctx context.Context, cascade bool) error {
	err := h.Edit(ctx, func(live *kube.Object) error {
		cascades := func(finalizer string) bool { return strings.HasPrefix(finalizer, cascadeFinalizer) }
		switch finalizers := live.GetFinalizers(); {
		case live.GetResourceVersion() == "":
		case !cascade && slices.ContainsFunc(finalizers, cascades):
			live.SetFinalizers(slices.DeleteFunc(finalizers, cascades))
		case cascade && !slices.ContainsFunc(finalizers, cascades) && live.GetDeletionTimestamp() == nil:
			addFinalizer(live, cascadeFinalizer)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return h.Client.AwaitGone(ctx, h.Key)
}

func addFinalizer(object *kube.Object, finalizer string) {
	if finalizers := object.GetFinalizers(); !slices.Contains(finalizers, finalizer) {
		object.SetFinalizers(append(finalizers, finalizer))
	}
}
