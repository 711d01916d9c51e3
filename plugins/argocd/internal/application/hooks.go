package application

import (
	"slices"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	// HelmHookAnnotation lists the events at which Helm runs an object.
	HelmHookAnnotation = "helm.sh/hook"

	hookAnnotation = "argocd.argoproj.io/hook"
)

var (
	syncPhases = []string{"PreSync", "Sync", "PostSync", "SyncFail"}
	// Argo CD cannot tell an install from an upgrade, and runs the hooks of both in each sync.
	phaseOfHelmEvent    = map[string]string{"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync"}
	helmEventOfDeletion = map[string]string{"PreDelete": "pre-delete", "PostDelete": "post-delete"}
)

// IsSkipped tells an object that Argo CD neither applies nor prunes.
func IsSkipped(object *kube.Object) bool {
	words := kube.Words(object, hookAnnotation)
	return slices.Contains(words, "Skip") && len(Phases(object)) == 0
}

// IsHook tells an object that is run at some event, if at all, and never compared.
func IsHook(object *kube.Object) bool {
	if _, marked := object.GetAnnotations()[hookAnnotation]; marked {
		return !IsSkipped(object)
	}
	events, marked := object.GetAnnotations()[HelmHookAnnotation]
	return marked && events != "crd-install"
}

// Phases returns those of a sync in which a hook runs. Argo CD's own annotation wins over Helm's.
func Phases(hook *kube.Object) []string {
	named := kube.Words(hook, hookAnnotation)
	if !slices.ContainsFunc(named, func(word string) bool { return word == "Skip" || slices.Contains(syncPhases, word) }) {
		for _, event := range kube.Words(hook, HelmHookAnnotation) {
			named = append(named, phaseOfHelmEvent[event])
		}
	}
	return slices.DeleteFunc(slices.Clone(syncPhases), func(phase string) bool { return !slices.Contains(named, phase) })
}

// DeletionPhases returns those in which the Application runs hooks when it is deleted. Its finalizers tell.
func (a *Application) DeletionPhases() (phases []string) {
	for _, phase := range []string{"PreDelete", "PostDelete"} {
		if slices.Contains(a.Object.GetFinalizers(), helmEventOfDeletion[phase]+"-finalizer.argocd.argoproj.io") {
			phases = append(phases, phase)
		}
	}
	return phases
}

// RunsAtDeletion says whether a hook runs in one of the DeletionPhases.
func RunsAtDeletion(hook *kube.Object, phase string) bool {
	return slices.Contains(kube.Words(hook, hookAnnotation), phase) || slices.Contains(kube.Words(hook, HelmHookAnnotation), helmEventOfDeletion[phase])
}
