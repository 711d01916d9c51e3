package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

// syncOrder lets an apply write one Application, and sync it.
type syncOrder struct {
	App kube.Key
	// Unchanged says that only its revision is new, so that it is written and not synced.
	// If it could not be rendered, it is synced after all if Argo CD finds a difference.
	Unchanged bool
	// Prunes and Replaces are the objects whose removal or replacement was planned.
	Prunes, Replaces []kube.Key
	// Fresh were planned as new, and a sync would replace them if they existed.
	Fresh []kube.Key
	// Rendered are all objects of the planned revision, or nil if they are not known.
	Rendered []kube.Key
	// Definitions are the CustomResourceDefinitions that were planned to change.
	Definitions []kube.Key
	// Random are those with values that differ in each rendering.
	Random []kube.Key
	// NewKinds says that its wave adds some, and CatchesUp that the chart renders otherwise once they exist.
	NewKinds, CatchesUp bool
	// Late and LateHooks are rendered only then.
	Late, LateHooks []kube.Key
	// Revisions are those of Argo CD's comparison, if the plan rests on that.
	Revisions []string
	// Unforeseen says that the plan has shown a replacement of objects that it could not name.
	Unforeseen bool
	// Unseen is the new value of unseenAnnotation.
	Unseen string
}

// forecast works out what a sync of one Application would do.
type forecast struct {
	*session
	*wanted
	rendering
	// live is nil for a new Application.
	live *application.Application
	// own is the change to the Application itself, and ownNeedsSync says that it is more than a new revision.
	own          compare.Difference
	ownNeedsSync bool
	// current says that live's status is about the wanted spec and revision.
	current  bool
	comparer compare.Comparer
	secrets  compare.Secrets

	planned map[kube.Key]plannedObject
	// isWritten says that the apply has anything to do with the Application.
	isWritten bool
	order     syncOrder
}

// plannedObject is an object's part of the plan. Its change has no address yet.
type plannedObject struct {
	change sdk.Change
	// version is that of the API in which the change is spelled, if any.
	version string
	// incidental says that the change is no reason to sync, and comes along with any sync.
	incidental bool
	// uncertain says that the sync may do less.
	uncertain bool
}

// compareApplication leaves out terrace's labels, and automated sync where the
// Infralib agent left it on, so that adopting an Application changes nothing.
func (f *forecast) compareApplication(ctx context.Context) (err error) {
	if f.live, err = f.handle(f.Key()).Get(ctx); err != nil {
		return err
	}
	written := application.Blank(f.Key())
	if f.live != nil {
		if err := f.owner.check(f.live.Object); err != nil {
			return err
		}
		if f.live.Object.GetDeletionTimestamp() != nil {
			return errors.New("it is being deleted; run again once it is gone")
		}
		written = f.live.Object.DeepCopy()
		if labelled(written) == (owner{}) && !f.Automated() {
			application.StopAutomation(written)
		}
		f.own.Before = application.Meaning(written)
	}
	unfinished := written.GetAnnotations()[unfinishedAnnotation]
	f.ownNeedsSync = !application.SameButForRevisions(written, f.Object) || unfinished != "" && unfinished != unconfirmed
	f.Overwrite(written)
	if f.live != nil {
		revisions := f.live.Revisions()
		// A comparison that failed marks every object for pruning.
		f.current = f.live.Compared() && len(f.live.Blockers()) == 0 &&
			!(compare.Difference{Before: f.own.Before, After: application.Meaning(written)}).Differs() &&
			(f.revision == "" || len(revisions) > 0 && revisions[0] == f.revision)
	}
	kube.Annotate(written, unfinishedAnnotation, "")
	f.own.After = application.Meaning(written)
	if !f.own.Differs() {
		return nil
	}
	f.own.DropEqualMetadata()
	// Other refusals are of a reader, or of a cluster that earlier work has yet to prepare.
	if err := f.client.Put(ctx, written, kube.DryRun); apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) {
		return fmt.Errorf("the cluster would refuse it: %w", errors.Unwrap(err))
	}
	return nil
}

// finish plans all but the definitions.
func (f *forecast) finish(ctx context.Context, moves []move) error {
	f.order.App, f.order.NewKinds = f.Key(), f.early != nil
	if f.isComplete() {
		f.order.Rendered = keysOf(slices.Concat(f.manifests.Objects, f.manifests.Skipped))
	} else {
		f.say("%s: its objects are planned from Argo CD's last comparison, because %s", f.name(f.Key()), f.incomplete)
		if f.current {
			f.order.Revisions = f.live.Revisions()
		}
	}
	if err := f.compareObjects(ctx, func(object *kube.Object) bool { return !isDefinition(object) }); err != nil {
		return err
	}
	if err := errors.Join(f.compareStatus(ctx, moves), f.compareEarly(ctx), f.compareNamespace(ctx)); err != nil {
		return err
	}
	isMoving := slices.ContainsFunc(moves, func(m move) bool { return m.From == f.Key() || m.To == f.Key() })
	f.isWritten = f.own.Differs() || f.hasReasonToSync() || isMoving
	if f.isWritten || f.revisionHasMoved() {
		if err := f.decideOnSync(ctx); err != nil {
			return err
		}
	}
	if !f.isWritten {
		f.sayWhatIsWrong()
		return nil
	}
	f.noteMoves(moves)
	f.noteReplacements()
	// A new Application is taken to have only new objects, which the apply checks where it can.
	f.order.Unforeseen = !f.isComplete() && (f.live != nil || !f.InCluster())
	return f.collectOtherSecrets(ctx)
}

func (f *forecast) hasReasonToSync() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.planned)), func(planned plannedObject) bool { return !planned.incidental })
}

// decideOnSync plans what comes along with a sync, or drops that if there is none.
func (f *forecast) decideOnSync(ctx context.Context) error {
	unseenChanged, err := f.compareUnseen(ctx)
	if err != nil {
		return err
	}
	f.isWritten = f.isWritten || unseenChanged
	// Argo CD itself would sync the new random values.
	syncsItself := f.own.Differs() && f.Automated() && len(f.order.Random) > 0
	f.order.Unchanged = !f.ownNeedsSync && !f.hasReasonToSync() && !unseenChanged && !syncsItself
	if f.order.Unchanged && f.isComplete() {
		clear(f.planned)
		return nil
	}
	if err := errors.Join(f.planHooks(ctx), f.planUnrenderedReplacements(ctx)); err != nil {
		return err
	}
	f.order.CatchesUp = f.rendersOtherwiseLate()
	for key, planned := range f.planned {
		planned.uncertain = planned.uncertain || planned.incidental || slices.Contains(f.order.Random, key)
		f.planned[key] = planned
	}
	return nil
}

func (f *forecast) noteReplacements() {
	for key, planned := range f.planned {
		if planned.change.Action == sdk.ActionReplace {
			f.order.Replaces = append(f.order.Replaces, key)
		}
	}
}

func (f *forecast) sayWhatIsWrong() {
	if blockers := f.live.Blockers(); len(blockers) > 0 {
		f.say("%s: Argo CD cannot compare it%s", f.name(f.Key()), listed(blockers))
	} else if health := f.live.Status.Health.Status; health != application.Healthy && health != "" {
		f.say("%s: nothing to change, but Argo CD finds it %s", f.name(f.Key()), health)
	}
}

// collectOtherSecrets reads the Application's Secrets that were not rendered
// here, since its old inputs may have gone into them.
func (f *forecast) collectOtherSecrets(ctx context.Context) error {
	if !f.own.Differs() {
		return nil
	}
	for _, object := range slices.Concat(f.manifests.Hooks, f.manifests.Skipped) {
		f.secrets.Collect(object)
	}
	for _, resource := range f.listed() {
		if resource.GroupKind() != kube.Secret || find(f.manifests.Objects, resource.Key) != nil {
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

// listed returns what the live Application's status has, hooks included.
func (f *forecast) listed() []application.Resource {
	if f.live == nil {
		return nil
	}
	return f.live.Status.Resources
}

// withNote adds to a change's new value something that is no field of the object.
func withNote(change sdk.Change, name, text string) sdk.Change {
	after := map[string]json.RawMessage{}
	// It is empty or a map that this plugin encoded, and text always encodes.
	_ = json.Unmarshal(change.After, &after)
	after[name], _ = json.Marshal(text)
	change.After, _ = json.Marshal(after)
	return change
}

func asReplacement(change sdk.Change, reason string) sdk.Change {
	change.Action = sdk.ActionReplace
	if len(change.Before) == 0 {
		change.Before = []byte("{}")
	}
	return withNote(change, "replaced_because", reason)
}
