package application

import (
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	// Manager is the name under which the controller writes objects.
	Manager = "argocd-controller"
	// OptionsAnnotation lists an object's own sync options.
	OptionsAnnotation = "argocd.argoproj.io/sync-options"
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
