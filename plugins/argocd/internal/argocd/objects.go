package argocd

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/chart"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

const parallelRequests = 8

// comparison is one rendered object against the cluster.
type comparison struct {
	compare.Difference
	live *kube.Object
	// random says that it differs only in values that the chart makes at random.
	random bool
}

// compareObjects plans the rendered objects, and returns apart the changes that are only random.
func (f *forecast) compareObjects(ctx context.Context, release chart.Release, rules []application.IgnoreRule) (random []sdk.Change, err error) {
	comparer := compare.Comparer{Client: f.client, App: f.Application, Home: f.home}
	if comparer.Ignorer, err = compare.NewIgnorer(slices.Concat(f.Spec.IgnoreDifferences, rules)); err != nil {
		return nil, err
	}
	again := sync.OnceValues(release.Render)
	results := make([]comparison, len(f.rendered))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, object := range f.rendered {
		group.Go(func() (err error) {
			results[i], err = compareObject(groupCtx, comparer, object, again)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(results, func(result comparison) bool { return apierrors.IsForbidden(result.Refusal) }) {
		f.say("%s: a dry run was not allowed, so fields that the chart no longer sets may not show", f.name(f.Key()))
	}
	for i, result := range results {
		key := kube.KeyOf(f.rendered[i])
		f.secrets.Collect(f.rendered[i])
		f.secrets.Collect(result.live)
		if !result.Differs() || f.excluded(key) {
			continue
		}
		if change := changeOf(f.address(f.Key(), key), result.Difference); result.random {
			random = append(random, change)
		} else {
			f.changes = append(f.changes, change)
			if apierrors.IsInvalid(result.Refusal) {
				f.say("%s: the sync may fail, as a dry run did: %v", f.name(f.Key()), result.Refusal)
			}
		}
	}
	return random, nil
}

func compareObject(ctx context.Context, comparer compare.Comparer, object *kube.Object, again func() (chart.Manifests, error)) (result comparison, err error) {
	if result.live, err = comparer.Client.Live(ctx, object); err != nil {
		return result, err
	}
	result.Difference, err = comparer.Compare(ctx, object, result.live)
	if err != nil {
		return result, err
	}
	if result.live == nil || !result.Differs() {
		return result, nil
	}
	second, err := again()
	twin := slices.IndexFunc(second.Objects, func(other *kube.Object) bool { return kube.KeyOf(other) == kube.KeyOf(object) })
	if twin < 0 || !(compare.Difference{Before: object, After: second.Objects[twin]}).Differs() {
		return result, err
	}
	steady, err := comparer.Compare(ctx, compare.Steady(object, second.Objects[twin], result.live), result.live)
	result.random = !steady.Differs()
	return result, err
}

// excluded tells an object that Argo CD has compared this very spec without,
// as it does with the kinds in its resource.exclusions. No sync would write it.
func (f *forecast) excluded(key kube.Key) bool {
	return f.current && f.live.Status.Sync.Status == application.Synced &&
		!slices.ContainsFunc(f.live.Status.Resources, func(resource application.Resource) bool { return resource.Key == key })
}
