package argocd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/chart"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

// rendering is what an Application's chart comes to.
type rendering struct {
	release chart.Release
	// manifests are for the API as the Application's wave leaves it.
	manifests chart.Manifests
	// early are for the API as the wave finds it. They are nil if the wave adds no kinds.
	early *chart.Manifests
	// again renders manifests a second time, which shows the values that the chart makes at random.
	again func() (chart.Manifests, error)
	// incomplete, if set, says why the manifests are not all that the Application has.
	incomplete string
}

func (s *session) releaseOf(w *wanted, api *kube.API) chart.Release {
	return chart.Release{Dir: w.chart, App: w.Application, API: api, Home: s.home, Revision: w.revision}
}

// renderAll renders a wave twice if it adds kinds, since a chart may test for those.
func (p *planner) renderAll(ctx context.Context) error {
	api := p.client.API()
	var failures []error
	for _, wave := range application.Waves(p.forecasts) {
		err := p.each(ctx, wave, func(f *forecast) error { return f.render(api) })
		before := api.Versions()
		for _, f := range wave {
			api = api.With(slices.Concat(f.manifests.Objects, f.manifests.Hooks))
		}
		if err == nil && !slices.Equal(before, api.Versions()) {
			err = p.each(ctx, wave, func(f *forecast) error {
				f.early = new(f.manifests)
				return f.render(api)
			})
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (f *forecast) render(api *kube.API) (err error) {
	f.release = f.releaseOf(f.wanted, api)
	f.again = func() (chart.Manifests, error) { return chart.Manifests{}, nil }
	switch {
	case f.chart == "":
		f.incomplete = "it is an included file"
		return nil
	case !f.InCluster():
		f.incomplete = "its destination is another cluster"
		return nil
	}
	f.manifests, err = f.release.Render()
	switch {
	case errors.Is(err, chart.ErrIncomplete):
		f.incomplete = err.Error()
		return nil
	case err != nil:
		return fmt.Errorf("render the chart: %w", err)
	case len(f.Sources()) > 1:
		f.incomplete = "it has more sources than its chart"
	}
	f.again = sync.OnceValues(f.release.Render)
	return nil
}

func (r *rendering) isComplete() bool { return r.incomplete == "" }

// renders says whether an object is among those that a sync does not prune.
func (r *rendering) renders(key kube.Key) bool {
	return find(r.manifests.Objects, key) != nil || find(r.manifests.Skipped, key) != nil
}

// find returns nil if no object has the key.
func find(objects []*kube.Object, key kube.Key) *kube.Object {
	for _, object := range objects {
		if object.GetName() == key.Name && kube.KeyOf(object) == key {
			return object
		}
	}
	return nil
}

// keysOf returns the keys of some objects that are not among the others.
func keysOf(objects []*kube.Object, others ...*kube.Object) []kube.Key {
	keys := []kube.Key{}
	for _, object := range objects {
		if key := kube.KeyOf(object); find(others, key) == nil {
			keys = append(keys, key)
		}
	}
	return keys
}
