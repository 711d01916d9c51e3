package argocd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
)

const (
	// unseenAnnotation has an Application's revision, and a digest of what the cluster cannot show of it:
	// its hooks, which may delete themselves, and whatever goes into its random values.
	unseenAnnotation = "terrace/rendered"

	hookReplacement = "each sync runs this hook anew"
	// anyName ends the name of a hook that gets another in each sync.
	anyName = "*"
)

// hook is one that a sync runs.
type hook struct {
	key kube.Key
	// twin is the same hook in a second rendering.
	object, twin *kube.Object
}

// newHook takes the hooks of two renderings, whose difference shows the random names.
func newHook(object *kube.Object, first, second []*kube.Object) hook {
	h := hook{key: kube.KeyOf(object), object: object, twin: find(second, kube.KeyOf(object))}
	switch {
	case h.key.Name == "":
		h.key.Name = object.GetGenerateName() + anyName
	case h.twin == nil:
		h.key.Name = steadyName(h.key, keysOf(second, first...))
	}
	return h
}

func (h hook) hasFixedName() bool { return !strings.HasSuffix(h.key.Name, anyName) }

func (f *forecast) hooks() ([]hook, error) {
	second, err := f.again()
	if err != nil {
		return nil, err
	}
	all := f.manifests.Hooks
	if f.early != nil {
		all = slices.Concat(all, f.early.Hooks)
	}
	var hooks []hook
	for _, object := range all {
		h := newHook(object, f.manifests.Hooks, second.Hooks)
		isKnown := slices.ContainsFunc(hooks, func(other hook) bool { return other.key == h.key })
		if len(application.Phases(object)) > 0 && !isKnown && find(f.manifests.Skipped, h.key) == nil {
			hooks = append(hooks, h)
		}
	}
	return hooks, nil
}

// steadyName drops the words at the end of a name that another rendering lacks, so that an approval outlasts a new plan.
func steadyName(key kube.Key, others []kube.Key) string {
	for start := key.Name; start != ""; {
		start = start[:strings.LastIndex(strings.TrimSuffix(start, "-"), "-")+1]
		if slices.ContainsFunc(others, func(other kube.Key) bool {
			return other.Kind == key.Kind && len(other.Name) == len(key.Name) && strings.HasPrefix(other.Name, start)
		}) {
			return start + anyName
		}
	}
	return key.Name
}

// liveHook is nil for a hook that does not exist.
func (f *forecast) liveHook(ctx context.Context, h hook) (*kube.Object, error) {
	if !h.hasFixedName() {
		return nil, nil
	}
	return f.client.Live(ctx, h.object)
}

// planHooks counts every hook that exists as replaced, whether it is deleted before its run or after.
func (f *forecast) planHooks(ctx context.Context) error {
	hooks, err := f.hooks()
	if err != nil {
		return err
	}
	for _, h := range hooks {
		live, err := f.liveHook(ctx, h)
		if err != nil {
			return err
		}
		change := withNote(changeOf("", compare.Hook(h.object, live)), "runs_in", strings.Join(application.Phases(h.object), ", "))
		if live != nil {
			change = asReplacement(change, hookReplacement)
			// Argo CD marks an object for pruning that is in a hook's place, and is no hook itself.
			f.order.Prunes = append(f.order.Prunes, h.key)
		} else if h.hasFixedName() {
			f.order.Fresh = append(f.order.Fresh, h.key)
		}
		f.planned[h.key] = plannedObject{change: change, incidental: true}
		if f.early != nil && h.hasFixedName() && find(f.early.Hooks, h.key) == nil {
			f.order.LateHooks = append(f.order.LateHooks, h.key)
		}
	}
	return nil
}

// recordedUnseen reads unseenAnnotation. Both are empty if there is none.
func (f *forecast) recordedUnseen() (revision, digest string) {
	if f.live != nil {
		digest, revision, _ = strings.Cut(f.live.Object.GetAnnotations()[unseenAnnotation], " ")
	}
	return revision, digest
}

// revisionHasMoved tells a branch that has a new commit.
func (f *forecast) revisionHasMoved() bool {
	revision, digest := f.recordedUnseen()
	return digest != "" && revision != f.revision
}

// compareUnseen finds the objects with random values, and says whether something has changed that no dry run shows.
func (f *forecast) compareUnseen(ctx context.Context) (changed bool, err error) {
	second, err := f.again()
	if err != nil {
		return false, err
	}
	for _, object := range f.manifests.Objects {
		if key := kube.KeyOf(object); !reflect.DeepEqual(object, find(second.Objects, key)) {
			f.order.Random = append(f.order.Random, key)
		}
	}
	digest := f.unseenDigest()
	f.order.Unseen = strings.TrimSpace(digest + " " + f.revision)
	if _, recorded := f.recordedUnseen(); recorded != "" {
		return recorded != digest, nil
	}
	return f.hooksLookChanged(ctx)
}

// unseenDigest covers the hooks and the objects with random values, rendered so that only a real change shows.
func (f *forecast) unseenDigest() string {
	manifests := f.manifests
	if len(manifests.Hooks)+len(f.order.Random) > 0 {
		release := f.release
		release.Fixed = true
		// A chart that refuses the stand-ins counts as changed in each revision.
		if fixed, err := release.Render(); err == nil {
			manifests = fixed
		}
	}
	objects := slices.DeleteFunc(slices.Clone(manifests.Hooks), func(hook *kube.Object) bool { return len(application.Phases(hook)) == 0 })
	for _, key := range f.order.Random {
		objects = append(objects, find(manifests.Objects, key))
	}
	encoded, _ := json.Marshal(objects) // What was decoded from JSON always encodes.
	return fmt.Sprintf("%.16x", sha256.Sum256(encoded))
}

// hooksLookChanged is for an Application without a digest. It goes by the hooks that exist.
// One that has left no trace may have changed with any new revision.
func (f *forecast) hooksLookChanged(ctx context.Context) (bool, error) {
	hooks, err := f.hooks()
	if err != nil {
		return false, err
	}
	for _, h := range hooks {
		live, err := f.liveHook(ctx, h)
		if err != nil {
			return false, err
		}
		if live != nil && compare.Hook(compare.Steady(h.object, cmp.Or(h.twin, h.object), live), live).Differs() {
			return true, nil
		}
		onlyOnFailure := slices.Equal(application.Phases(h.object), []string{"SyncFail"})
		neverRan := h.hasFixedName() && (f.live == nil || !f.live.Ran(h.key))
		if live == nil && !onlyOnFailure && (neverRan || f.own.Differs()) {
			return true, nil
		}
	}
	return false, nil
}
