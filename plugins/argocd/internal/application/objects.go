package application

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	// Manager is the name under which the controller writes objects.
	Manager = "argocd-controller"
	// TrackingAnnotation says which Application an object belongs to.
	TrackingAnnotation = "argocd.argoproj.io/tracking-id"
	// OptionsAnnotation lists an object's own sync options.
	OptionsAnnotation = "argocd.argoproj.io/sync-options"

	// instanceLabel takes the place of TrackingAnnotation if Argo CD is set to track by label.
	instanceLabel = "app.kubernetes.io/instance"
)

// Option says whether a sync option is true or false for an object, which may
// be nil, or else for the Application. It is empty if neither says.
func (a *Application) Option(object *kube.Object, name string) string {
	options := a.Spec.SyncPolicy.SyncOptions
	if object != nil {
		options = slices.Concat(kube.Words(object, OptionsAnnotation), options)
	}
	for _, option := range options {
		if value, found := strings.CutPrefix(option, name+"="); found {
			return value
		}
	}
	return ""
}

// AppliesOnServer says whether an object is written by server-side apply, unless it is replaced.
func (a *Application) AppliesOnServer(rendered *kube.Object) bool {
	return a.Option(rendered, "ServerSideApply") == "true"
}

// Replaces says whether a sync writes an object whole. The option counts on either side, and no object can turn it off.
func (a *Application) Replaces(rendered, live *kube.Object) bool {
	return a.Option(nil, "Replace") == "true" || hasOption("Replace=true", rendered, live)
}

// Forces says whether a sync deletes an object that it cannot change, and makes it anew. Argo CD takes this option only from objects.
func Forces(rendered, live *kube.Object) bool { return hasOption("Force=true", rendered, live) }

// AlwaysRecreates says whether each sync deletes an object and makes it anew, changed or not.
func (a *Application) AlwaysRecreates(rendered, live *kube.Object) bool {
	kind := kube.KeyOf(rendered).GroupKind()
	return a.Replaces(rendered, live) && Forces(rendered, live) && kind != kube.Definition && kind != kube.Namespace
}

func hasOption(option string, objects ...*kube.Object) bool {
	return slices.ContainsFunc(objects, func(object *kube.Object) bool {
		return object != nil && slices.Contains(kube.Words(object, OptionsAnnotation), option)
	})
}

// Outlives says whether a live object stays when the Application is deleted.
func (a *Application) Outlives(object *kube.Object) bool {
	return kube.KeyOf(object).GroupKind() == kube.Definition || a.Option(object, "Delete") == "false" ||
		object.GetAnnotations()["helm.sh/resource-policy"] == "keep"
}

// Instance is the Application's name in tracking ids. home is Argo CD's namespace.
func (a *Application) Instance(home string) string {
	if a.Object.GetNamespace() == home {
		return a.Object.GetName()
	}
	return a.Object.GetNamespace() + "_" + a.Object.GetName()
}

// Track returns the object marked as the Application's, as the controller applies it.
func (a *Application) Track(object *kube.Object, home string) *kube.Object {
	tracked, key := object.DeepCopy(), kube.KeyOf(object)
	if key.GroupKind() != kube.Definition {
		id := fmt.Sprintf("%s:%s/%s:%s/%s", a.Instance(home), key.Group, key.Kind, cmp.Or(key.Namespace, a.Spec.Destination.Namespace), key.Name)
		kube.Annotate(tracked, TrackingAnnotation, id)
	}
	return tracked
}

// Claim returns the patch that makes another Application's live object this one's.
func (a *Application) Claim(live *kube.Object, home string) []byte {
	claim := &kube.Object{}
	claim.SetResourceVersion(live.GetResourceVersion())
	if live.GetAnnotations()[TrackingAnnotation] == "" {
		claim.SetLabels(map[string]string{instanceLabel: a.Instance(home)})
	} else {
		kube.Annotate(claim, TrackingAnnotation, a.Track(live, home).GetAnnotations()[TrackingAnnotation])
	}
	patch, _ := json.Marshal(claim.Object) // Text always encodes.
	return patch
}

// Tracks says whether a live object that the status lists is the Application's
// to remove. Argo CD may also track by a label, and then leaves no id.
func (a *Application) Tracks(object *kube.Object, home string) bool {
	if id := object.GetAnnotations()[TrackingAnnotation]; id != "" {
		return strings.HasPrefix(id, a.Instance(home)+":")
	}
	return object.GetLabels()[instanceLabel] == a.Instance(home) && kube.KeyOf(object).GroupKind() != kube.Definition
}
