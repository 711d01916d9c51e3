package application

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	// TrackingAnnotation says which Application an object belongs to.
	TrackingAnnotation = "argocd.argoproj.io/tracking-id"

	installationAnnotation = "argocd.argoproj.io/installation-id"
	defaultInstanceLabel   = "app.kubernetes.io/instance"

	byLabel = "label"
	byBoth  = "annotation+label"
)

// Tracking is how an Argo CD marks the objects of its Applications.
type Tracking struct {
	home, method, label, installation string
}

// ReadTracking takes Argo CD's namespace, and its ConfigMap of settings, which may be nil.
func ReadTracking(home string, settings *kube.Object) Tracking {
	var data map[string]string
	if settings != nil {
		data, _, _ = unstructured.NestedStringMap(settings.Object, "data") // A stored ConfigMap has only text.
	}
	return Tracking{
		home: home, method: data["application.resourceTrackingMethod"], installation: data["installationID"],
		label: cmp.Or(data["application.instanceLabelKey"], defaultInstanceLabel),
	}
}

// Instance is the Application's name in tracking ids. home is Argo CD's namespace.
func (a *Application) Instance(home string) string {
	if a.Object.GetNamespace() == home {
		return a.Object.GetName()
	}
	return a.Object.GetNamespace() + "_" + a.Object.GetName()
}

// Track returns the object marked as the Application's, as the controller applies it.
func (a *Application) Track(object *kube.Object, tracking Tracking) *kube.Object {
	tracked, key := object.DeepCopy(), kube.KeyOf(object)
	if key.GroupKind() != kube.Definition {
		a.mark(tracked, key, tracking)
	}
	return tracked
}

func (a *Application) mark(object *kube.Object, key kube.Key, tracking Tracking) {
	instance := a.Instance(tracking.home)
	if tracking.method != byLabel {
		id := fmt.Sprintf("%s:%s/%s:%s/%s", instance, key.Group, key.Kind, cmp.Or(key.Namespace, a.Spec.Destination.Namespace), key.Name)
		kube.Annotate(object, TrackingAnnotation, id)
		kube.Annotate(object, installationAnnotation, tracking.installation)
	}
	if tracking.method == byBoth && len(instance) > validation.LabelValueMaxLength {
		instance = strings.TrimRight(instance[:validation.LabelValueMaxLength], "-_.")
	}
	if tracking.method == byLabel || tracking.method == byBoth {
		object.SetLabels(kube.Merged(object.GetLabels(), map[string]string{tracking.label: instance}))
	}
}

// Claim returns the patch that makes another Application's live object this one's.
func (a *Application) Claim(live *kube.Object, tracking Tracking) []byte {
	claim := &kube.Object{}
	claim.SetResourceVersion(live.GetResourceVersion())
	if live.GetAnnotations()[TrackingAnnotation] == "" {
		claim.SetLabels(map[string]string{tracking.label: a.Instance(tracking.home)})
	}
	a.mark(claim, kube.KeyOf(live), tracking)
	patch, _ := json.Marshal(claim.Object) // Text always encodes.
	return patch
}

// Tracks says whether a live object that the status lists is the Application's to remove.
// The label counts for one without an id whatever the settings say, as it was the default before Argo CD 3.
func (a *Application) Tracks(object *kube.Object, tracking Tracking) bool {
	instance, id := a.Instance(tracking.home), object.GetAnnotations()[TrackingAnnotation]
	if id != "" && tracking.method != byLabel {
		return strings.HasPrefix(id, instance+":")
	}
	return object.GetLabels()[tracking.label] == instance && kube.KeyOf(object).GroupKind() != kube.Definition
}
