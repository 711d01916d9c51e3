package argocd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/chart"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

// syncOrder lets an apply sync one Application.
type syncOrder struct {
	App kube.Key
	// Prunes are the objects whose removal was planned.
	Prunes []kube.Key
	// Rendered are all objects of the planned revision, or nil if they are not known.
	Rendered []kube.Key
	// Revisions are those of Argo CD's comparison, if the plan rests on that.
	Revisions []string
}

// forecast works out what a sync of one Application would do.
type forecast struct {
	*session
	*wanted
	// live is nil for a new Application.
	live     *application.Application
	rendered []*kube.Object
	secrets  compare.Secrets
	// current says that live's status is about the wanted spec and revision.
	current bool

	changes []sdk.Change
	order   syncOrder
}

func (f *forecast) make(ctx context.Context, api *kube.API, rules []application.IgnoreRule) (err error) {
	f.order.App = f.Key()
	if f.live, err = f.handle(f.Key()).Get(ctx); err != nil {
		return err
	}
	own, err := f.compareApplication(ctx)
	if err != nil {
		return err
	}
	release := chart.Release{Dir: f.chart, App: f.Application, API: api}
	manifests, complete, err := f.render(release)
	if err != nil {
		return err
	}
	for _, hook := range manifests.Hooks {
		f.secrets.Collect(hook)
	}
	f.rendered = manifests.Objects
	if complete {
		f.order.Rendered = []kube.Key{}
		for _, object := range f.rendered {
			f.order.Rendered = append(f.order.Rendered, kube.KeyOf(object))
		}
	} else if f.current {
		f.order.Revisions = f.live.Revisions()
	}
	random, err := f.compareObjects(ctx, release, rules)
	if err != nil {
		return err
	}
	if err := errors.Join(f.compareStatus(ctx), f.compareNamespace(ctx)); err != nil {
		return err
	}
	if own.Differs() {
		if err := f.collectOtherSecrets(ctx); err != nil {
			return err
		}
		change := changeOf(f.address(f.Key(), f.Key()), f.secrets.HideInValues(own))
		change.Forecast = false
		f.changes = append(f.changes, change)
	}
	// New random values are no reason to sync, but any sync brings them along.
	if len(f.changes) > 0 {
		f.changes = append(f.changes, random...)
	} else if blockers := f.live.Blockers(); len(blockers) > 0 {
		f.say("%s: Argo CD cannot compare it%s", f.name(f.Key()), listed(blockers))
	} else if health := f.live.Status.Health.Status; health != application.Healthy && health != "" {
		f.say("%s: nothing to change, but Argo CD finds it %s", f.name(f.Key()), health)
	}
	return nil
}

// collectOtherSecrets reads the Application's Secrets that were not rendered
// here, since its old inputs may have gone into them.
func (f *forecast) collectOtherSecrets(ctx context.Context) error {
	if f.live == nil {
		return nil
	}
	for _, resource := range f.live.Resources() {
		if resource.GroupKind() != kube.Secret || f.renders(resource.Key) {
			continue
		}
		live, err := f.lookUp(ctx, f.live, resource.Key)
		if err != nil {
			return err
		}
		f.secrets.Collect(live)
	}
	return nil
}

// render says whether the manifests are all that the Application has.
func (f *forecast) render(release chart.Release) (manifests chart.Manifests, complete bool, err error) {
	var reason string
	switch {
	case f.chart == "":
		reason = "it is an included file"
	case !f.InCluster():
		reason = "its destination is another cluster"
	default:
		manifests, err = release.Render()
		switch {
		case errors.Is(err, chart.ErrIncomplete):
			reason = err.Error()
		case err != nil:
			return manifests, false, fmt.Errorf("render the chart: %w", err)
		case len(f.Sources()) > 1:
			reason = "it has more sources than its chart"
		}
	}
	if reason != "" {
		f.say("%s: its objects are planned from Argo CD's last comparison, because %s", f.name(f.Key()), reason)
	}
	return manifests, reason == "", nil
}

// compareApplication leaves out terrace's labels, and automated sync where the
// Infralib agent left it on, so that adopting an Application changes nothing.
func (f *forecast) compareApplication(ctx context.Context) (compare.Difference, error) {
	written := application.Blank(f.Key())
	var difference compare.Difference
	if f.live != nil {
		if err := f.owner.check(f.live.Object); err != nil {
			return difference, err
		}
		if f.live.Object.GetDeletionTimestamp() != nil {
			return difference, errors.New("it is being deleted; run again once it is gone")
		}
		written = f.live.Object.DeepCopy()
		if labelled(written) == (owner{}) && !f.Automated() {
			application.StopAutomation(written)
		}
		difference.Before = application.Meaning(written)
	}
	f.Overwrite(written)
	if f.live != nil {
		revisions := f.live.Revisions()
		// A comparison that failed marks every object for pruning.
		f.current = f.live.Compared() && len(f.live.Blockers()) == 0 &&
			!(compare.Difference{Before: difference.Before, After: application.Meaning(written)}).Differs() &&
			(f.revision == "" || len(revisions) > 0 && revisions[0] == f.revision)
	}
	kube.Annotate(written, unfinishedAnnotation, "")
	difference.After = application.Meaning(written)
	if !difference.Differs() {
		return difference, nil
	}
	difference.DropEqualMetadata()
	// Other refusals are of a reader, or of a cluster that earlier work has yet to prepare.
	if err := f.client.Put(ctx, written, kube.DryRun); apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) {
		return difference, fmt.Errorf("the cluster would refuse it: %w", errors.Unwrap(err))
	}
	return difference, nil
}

// compareNamespace covers what CreateNamespace and managedNamespaceMetadata do.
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
	difference := compare.Difference{After: namespace}
	if live != nil {
		difference = compare.Difference{Before: compare.Bare(live), After: compare.Bare(compare.Overlay(namespace, live))}
	}
	// Argo CD syncs the metadata only along with something else, and two
	// Applications that disagree about a namespace would never settle.
	if difference.Differs() && (!f.current || len(f.changes) > 0) {
		f.changes = append(f.changes, changeOf(f.address(f.Key(), key), difference))
	}
	return nil
}

func (f *forecast) renders(key kube.Key) bool {
	return slices.ContainsFunc(f.rendered, func(object *kube.Object) bool { return kube.KeyOf(object) == key })
}

// compareStatus finds what a sync would prune, and what Argo CD has found
// among objects that were not rendered here.
func (f *forecast) compareStatus(ctx context.Context) error {
	if f.live == nil {
		return nil
	}
	for _, resource := range f.live.Resources() {
		address := f.address(f.Key(), resource.Key)
		// Where Argo CD is known to prune, its word counts, or no plan could approve that.
		marked := resource.RequiresPruning && (f.current || f.order.Rendered == nil)
		if f.renders(resource.Key) && !marked || f.order.Rendered == nil && resource.Status != application.OutOfSync {
			continue
		}
		live, err := f.lookUp(ctx, f.live, resource.Key)
		switch {
		case err != nil:
			return err
		case marked || f.order.Rendered != nil:
			if live != nil && f.prunes(f.Application, resource, live) {
				f.changes = slices.DeleteFunc(f.changes, func(change sdk.Change) bool { return change.Address == address })
				f.changes, f.order.Prunes = append(f.changes, removalOf(address)), append(f.order.Prunes, resource.Key)
			}
		case f.current:
			f.changes = append(f.changes, unrenderedChange(address, live != nil, f.order.Revisions))
		}
	}
	return nil
}

// lookUp gets one of an Application's objects. One in another cluster is taken to exist.
func (s *session) lookUp(ctx context.Context, app *application.Application, key kube.Key) (*kube.Object, error) {
	if !app.InCluster() {
		return app.Track(kube.NewCore(key), s.home), nil
	}
	return s.client.Get(ctx, key)
}

// prunes says whether a sync deletes a live object that is no longer rendered.
func (s *session) prunes(app *application.Application, resource application.Resource, live *kube.Object) bool {
	if app.Option(live, "Prune") == "false" || live.GetDeletionTimestamp() != nil {
		return false
	}
	// The status lists a managed namespace, which no chart renders. It also lists, with
	// no sync status, what Argo CD leaves alone, such as a copy of a tracked object.
	return resource.RequiresPruning || resource.Status != "" && app.Tracks(live, s.home) && resource.Key != kube.KeyOf(app.Namespace())
}
