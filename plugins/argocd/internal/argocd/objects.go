package argocd

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

const parallelRequests = 8

// comparison is one rendered object against the cluster.
type comparison struct {
	compare.Forecast
	rendered, live *kube.Object
	// isReason says that it differs in more than values that the chart makes at random.
	isReason bool
}

func isDefinition(object *kube.Object) bool { return kube.KeyOf(object).GroupKind() == kube.Definition }

// compareDefinitions adds the kinds whose definition changes to redefined.
func (f *forecast) compareDefinitions(ctx context.Context, settings compare.Settings, redefined map[schema.GroupKind]bool) (err error) {
	f.skipExcluded(settings)
	f.comparer = compare.Comparer{Client: f.client, App: f.Application, Tracking: f.tracking, Redefined: redefined}
	if f.comparer.Ignorer, err = compare.NewIgnorer(slices.Concat(f.Spec.IgnoreDifferences, settings.Rules)); err != nil {
		return err
	}
	if err := f.compareObjects(ctx, isDefinition); err != nil {
		return err
	}
	for key, planned := range f.planned {
		if !planned.incidental {
			redefined[kube.DefinedKind(find(f.manifests.Objects, key))] = true
		}
		if !planned.incidental && planned.change.Action != sdk.ActionAdd {
			f.order.Definitions = append(f.order.Definitions, key)
		}
	}
	return nil
}

func (f *forecast) skipExcluded(settings compare.Settings) {
	var excluded []*kube.Object
	for _, list := range []*[]*kube.Object{&f.manifests.Objects, &f.manifests.Hooks} {
		*list = slices.DeleteFunc(slices.Clone(*list), func(object *kube.Object) bool {
			if !settings.Excludes(kube.KeyOf(object)) {
				return false
			}
			excluded = append(excluded, object)
			return true
		})
	}
	if excluded != nil {
		f.manifests.Skipped = append(f.manifests.Skipped, excluded...)
		f.say("%s: Argo CD's settings exclude %s, which no sync writes", f.name(f.Key()), kube.Names(keysOf(excluded)))
	}
}

// compareObjects plans the rendered objects that fit.
func (f *forecast) compareObjects(ctx context.Context, fits func(*kube.Object) bool) error {
	objects := slices.DeleteFunc(slices.Clone(f.manifests.Objects), func(object *kube.Object) bool { return !fits(object) })
	results := make([]comparison, len(objects))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, object := range objects {
		group.Go(func() (err error) {
			results[i], err = f.compareObject(groupCtx, object)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if slices.ContainsFunc(results, func(result comparison) bool { return apierrors.IsForbidden(result.Refusal) }) {
		f.say("%s: a dry run was not allowed, so fields that the chart no longer sets may not show", f.name(f.Key()))
	}
	for _, result := range results {
		f.planObject(result)
	}
	return nil
}

func (f *forecast) compareObject(ctx context.Context, object *kube.Object) (result comparison, err error) {
	result.rendered = object
	if result.live, err = f.client.Live(ctx, object); err != nil {
		return result, err
	}
	if result.Forecast, err = f.comparer.Compare(ctx, object, result.live); err != nil {
		return result, err
	}
	result.isReason = result.Reason.Differs()
	if result.live == nil || !result.isReason {
		return result, nil
	}
	second, err := f.again()
	if err != nil {
		return result, err
	}
	twin := find(second.Objects, kube.KeyOf(object))
	if twin == nil || !(compare.Difference{Before: object, After: twin}).Differs() {
		return result, nil
	}
	steady, err := f.comparer.Compare(ctx, compare.Steady(object, twin, result.live), result.live)
	result.isReason = steady.Reason.Differs()
	return result, err
}

func (f *forecast) planObject(result comparison) {
	key := kube.KeyOf(result.rendered)
	f.secrets.Collect(result.rendered)
	f.secrets.Collect(result.live)
	if left := result.LeftKeys(result.rendered, result.live); left != nil {
		f.say("%s: %s keeps the key %s, as Argo CD removes none that leaves stringData; remove it by hand", f.name(f.Key()), key, strings.Join(left, ", "))
	}
	if result.live == nil && (f.Replaces(result.rendered, nil) || application.Forces(result.rendered, nil)) {
		f.order.Fresh = append(f.order.Fresh, key)
	}
	if !result.Differs() && result.Replacement == "" {
		return
	}
	change := changeOf("", result.Difference)
	if result.Replacement != "" {
		change = asReplacement(change, result.Replacement)
	} else if result.isReason && apierrors.IsInvalid(result.Refusal) {
		f.say("%s: the sync may fail, as a dry run did: %v", f.name(f.Key()), result.Refusal)
	}
	f.planned[key] = plannedObject{change: change, version: result.rendered.GroupVersionKind().Version, incidental: !result.isReason}
}

// compareNamespace covers what CreateNamespace and managedNamespaceMetadata do. It is
// no reason to sync, since two Applications that disagree about a namespace would never settle.
func (f *forecast) compareNamespace(ctx context.Context) error {
	namespace := f.Namespace()
	key := kube.KeyOf(namespace)
	if f.Option(nil, "CreateNamespace") != "true" || !f.InCluster() || key.Name == "" || f.renders(key) {
		return nil
	}
	live, err := f.client.Get(ctx, key)
	if err != nil {
		return err
	}
	if live != nil && f.Spec.SyncPolicy.ManagedNamespaceMetadata == nil {
		return nil
	}
	result, err := f.comparer.Compare(ctx, namespace, live)
	if err != nil {
		return err
	}
	if result.Differs() {
		f.planned[key] = plannedObject{change: changeOf("", result.Difference), incidental: true}
	}
	return nil
}
