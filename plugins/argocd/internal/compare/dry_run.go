package compare

import (
	"cmp"
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// apply forecasts the controller's apply. If the API server will not say, it
// returns the refusal, and what the two objects alone tell.
func (c Comparer) apply(ctx context.Context, rendered, live *kube.Object) (predicted *kube.Object, refusal, err error) {
	serverSide := c.App.AppliesOnServer(rendered) && !c.App.Replaces(rendered, live)
	redefined := c.Redefined[kube.KeyOf(rendered).GroupKind()]
	if serverSide {
		predicted, err = c.applyOnServer(ctx, rendered, live)
	} else {
		predicted, err = c.applyOnClient(ctx, rendered, live)
	}
	switch {
	case err != nil && !kube.Refused(err):
		return nil, nil, err
	case err != nil && redefined:
		return overlayCustom(rendered, withoutDropped(rendered, live)), nil, nil
	case err != nil:
		return Overlay(canonical(rendered), live), err, nil
	case redefined:
		// The dry run went by the old definition, and has dropped the new fields.
		return overlayCustom(rendered, predicted), nil, nil
	}
	return predicted, nil, nil
}

// withoutDropped returns live without what the controller has written, and rendered lacks.
func withoutDropped(rendered, live *kube.Object) *kube.Object {
	rest := live.DeepCopy()
	own := managedBy(live, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == application.Manager })
	own.removeFrom(rest.Object, fieldsIn(rendered.Object))
	return rest
}

// applyOnClient removes only what the last client-side apply has recorded.
func (c Comparer) applyOnClient(ctx context.Context, rendered, live *kube.Object) (*kube.Object, error) {
	original := []byte("{}")
	if earlier := lastApplied(live); earlier != nil {
		original = encode(earlier.Object)
	}
	kind, patch, err := threeWay(original, rendered, live)
	if err != nil {
		// The sync cannot make this patch either. The server's own merge is the best guess at what is meant.
		return c.Client.Apply(ctx, rendered, application.Manager, kube.DryRun)
	}
	return c.Client.Patch(ctx, rendered, kind, patch, kube.DryRun)
}

// lastApplied is nil for an object without a sound record.
func lastApplied(live *kube.Object) *kube.Object {
	earlier := &kube.Object{}
	if earlier.UnmarshalJSON([]byte(live.GetAnnotations()[LastApplied])) != nil {
		return nil
	}
	return withoutNullData(sendable(earlier), nil)
}

func threeWay(original []byte, rendered, live *kube.Object) (types.PatchType, []byte, error) {
	// What was decoded from JSON always encodes.
	wanted, _ := json.Marshal(rendered)
	current, _ := json.Marshal(live)
	builtIn, err := scheme.Scheme.New(rendered.GroupVersionKind())
	if err != nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, wanted, current)
		return types.MergePatchType, patch, err
	}
	mergeKeys, err := strategicpatch.NewPatchMetaFromStruct(builtIn)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, wanted, current, mergeKeys, true)
	return types.StrategicMergePatchType, patch, err
}

// applyOnServer also forecasts how the controller takes over the fields of client-side
// applies, and drops those that are no longer rendered. No dry run can do that in one request.
func (c Comparer) applyOnServer(ctx context.Context, rendered, live *kube.Object) (*kube.Object, error) {
	applied, err := c.Client.Apply(ctx, rendered, application.Manager, kube.DryRun)
	if err != nil {
		return nil, err
	}
	takenOver := c.takenOver(live)
	dropped := managedBy(applied, takenOver)
	if len(dropped) == 0 {
		return applied, nil
	}
	kept := managedBy(applied, func(entry metav1.ManagedFieldsEntry) bool { return !takenOver(entry) })
	// The keys of stringData are stored as data.
	kept.add(fieldsIn(map[string]any{"data": canonical(rendered).Object["data"]}))
	dropped.removeFrom(applied.Object, kept)
	// The server fills in the defaults again.
	defaulted, err := c.Client.TryReplace(ctx, applied)
	if kube.Refused(err) {
		return applied, nil
	}
	return defaulted, err
}

// takenOver tells the entries of managedFields that become the controller's in a server-side apply.
func (c Comparer) takenOver(live *kube.Object) func(metav1.ManagedFieldsEntry) bool {
	managers := map[string]bool{}
	if c.App.Option(nil, "ClientSideApplyMigration") != "false" {
		managers[cmp.Or(c.App.Object.GetAnnotations()["argocd.argoproj.io/client-side-apply-migration-manager"], "kubectl-client-side-apply")] = true
	}
	for _, entry := range live.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationUpdate && fieldsOf(entry)["f:metadata"]["f:annotations"]["f:"+LastApplied] != nil {
			managers[entry.Manager] = true
		}
	}
	return func(entry metav1.ManagedFieldsEntry) bool {
		return managers[entry.Manager] && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == ""
	}
}
