package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

const controllerSelector = "app.kubernetes.io/name=argocd-application-controller"

var (
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// argoModule returns the module that installs Argo CD, or nil.
func (s *session) argoModule() *wanted {
	if i := slices.IndexFunc(s.wanted, func(w *wanted) bool { return w.chart != "" && careOf(w.Application).isArgoCD }); i >= 0 {
		return s.wanted[i]
	}
	return nil
}

func (p *planner) planInstall(ctx context.Context) (err error) {
	module := p.argoModule()
	if module == nil {
		if !p.client.API().Has(application.Kind) {
			p.say("Argo CD is not installed. An earlier step must install it, or this step needs the module argocd.")
		}
		return nil
	}
	installed, err := p.installed(ctx, module)
	if err != nil {
		return err
	}
	if installed {
		return nil
	}
	if namespace := module.Spec.Destination.Namespace; namespace != p.home {
		return fmt.Errorf("%s: it would install Argo CD in the namespace %s, but the step looks for it in %s; rename the module, or set argocd_namespace: %[2]s",
			module.position, namespace, p.home)
	}
	p.orders.Install = true
	p.changes = append(p.changes, sdk.Change{Address: p.name(module.Key()) + ": first install of Argo CD", Action: sdk.ActionAdd})
	return nil
}

// installed is false after an install that broke off, too.
func (s *session) installed(ctx context.Context, module *wanted) (bool, error) {
	own, err := s.client.Get(ctx, module.Key())
	if err != nil {
		return true, err
	}
	if own != nil {
		return true, nil
	}
	if project, err := s.client.Get(ctx, kube.NewKey(application.ProjectKind, s.home, "default")); project == nil {
		return false, err
	}
	for _, kind := range []schema.GroupKind{statefulSetKind, deploymentKind} {
		controllers, err := s.client.List(ctx, kind, s.home, controllerSelector)
		if err != nil {
			return true, err
		}
		if len(controllers) > 0 {
			return true, nil
		}
	}
	return false, nil
}

// install does what `helm install --wait` would, but under the controller's
// name and with its tracking ids, so that Argo CD finds the objects its own.
// There is no Helm release, which nothing would keep up to date.
func (s *session) install(ctx context.Context, module *wanted) error {
	s.say("Installing Argo CD")
	release := s.releaseOf(module, s.client.API())
	release.Overrides = careOf(module.Application).firstValues
	manifests, err := release.Render()
	if err != nil {
		return fmt.Errorf("render the chart: %w", err)
	}
	var definitions, others []*kube.Object
	for _, object := range manifests.Objects {
		if isDefinition(object) {
			definitions = append(definitions, object)
		} else {
			others = append(others, module.Track(object, s.tracking))
		}
	}
	slices.SortStableFunc(others, byInstallOrder)
	if err := s.put(ctx, append(definitions, module.Namespace())...); err != nil {
		return err
	}
	served := s.client.API().With(definitions).Versions()
	err = kube.Await(ctx, func() (bool, error) {
		err := s.client.Discover(ctx)
		now := s.client.API().Versions()
		return !slices.ContainsFunc(served, func(version string) bool { return !slices.Contains(now, version) }), err
	})
	if err != nil {
		return fmt.Errorf("wait for its definitions: %w", err)
	}
	if err := s.runHooks(ctx, manifests.Hooks, "pre-install"); err != nil {
		return err
	}
	if err := s.put(ctx, others...); err != nil {
		return err
	}
	for _, object := range others {
		if key := kube.KeyOf(object); key.Group == "apps" {
			if err := s.awaitReady(ctx, key); err != nil {
				return err
			}
		}
	}
	if err := s.runHooks(ctx, manifests.Hooks, "post-install"); err != nil {
		return err
	}
	// Argo CD's server makes it when it starts.
	return s.awaitReady(ctx, kube.NewKey(application.ProjectKind, s.home, "default"))
}

func byInstallOrder(a, b *kube.Object) int {
	// The conversion puts a kind that Helm does not list last.
	rank := func(object *kube.Object) uint { return uint(slices.Index(releaseutil.InstallOrder, object.GetKind())) }
	return cmp.Compare(rank(a), rank(b))
}

func (s *session) put(ctx context.Context, objects ...*kube.Object) error {
	for _, object := range objects {
		if key := kube.KeyOf(object); !s.client.API().Has(key.GroupKind()) {
			s.say("Leaving %s to the first sync, as the cluster lacks its kind", key)
			continue
		}
		err := kube.Retry(ctx, func() error {
			_, err := s.client.Apply(ctx, object, application.Manager, kube.Store)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) runHooks(ctx context.Context, all []*kube.Object, event string) error {
	hooks := slices.DeleteFunc(slices.Clone(all), func(hook *kube.Object) bool {
		return !slices.Contains(kube.Words(hook, application.HelmHookAnnotation), event)
	})
	weight := func(hook *kube.Object) int {
		weight, _ := strconv.Atoi(hook.GetAnnotations()["helm.sh/hook-weight"])
		return weight
	}
	slices.SortStableFunc(hooks, func(a, b *kube.Object) int { return cmp.Or(cmp.Compare(weight(a), weight(b)), byInstallOrder(a, b)) })
	for _, hook := range hooks {
		key := kube.KeyOf(hook)
		if key.Kind != "Job" {
			if err := s.put(ctx, hook); err != nil {
				return err
			}
			continue
		}
		// A Job runs only when it is new.
		if err := s.client.AwaitGone(ctx, key); err != nil {
			return err
		}
		if err := s.put(ctx, hook); err != nil {
			return err
		}
		if err := s.awaitReady(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) awaitReady(ctx context.Context, key kube.Key) error {
	s.say("Waiting for %s", key)
	trouble := "does not exist"
	err := kube.Await(ctx, func() (bool, error) {
		live, err := s.client.Get(ctx, key)
		if live == nil {
			// A Job may be deleted the moment that it ends.
			return key.Kind == "Job", err
		}
		trouble = kube.Trouble(live)
		if kube.Holds(live, "Failed") {
			return false, errors.New("a hook failed")
		}
		return trouble == "", nil
	})
	if err != nil {
		return fmt.Errorf("%w\n  %s: %s", err, key, trouble)
	}
	return nil
}
