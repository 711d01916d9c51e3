package kubetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const (
	argoHook = "argocd.argoproj.io/hook"
	helmHook = "helm.sh/hook"
)

var phaseOfHelmHook = map[string]string{"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync"}

func isSkipped(object *Object) bool { return object.GetAnnotations()[argoHook] == "Skip" }

func isHook(object *Object) bool {
	return !isSkipped(object) && object.GetAnnotations()[argoHook]+object.GetAnnotations()[helmHook] != ""
}

func runsIn(hook *Object, phases []string) bool {
	named := strings.Split(hook.GetAnnotations()[argoHook], ",")
	if named[0] == "" {
		for event := range strings.SplitSeq(hook.GetAnnotations()[helmHook], ",") {
			named = append(named, phaseOfHelmHook[event])
		}
	}
	return slices.ContainsFunc(named, func(phase string) bool { return slices.Contains(phases, phase) })
}

// deletePolicies are in lower case and without hyphens, so that Helm's equal Argo CD's.
func deletePolicies(hook *Object) string {
	written := hook.GetAnnotations()[argoHook+"-delete-policy"] + hook.GetAnnotations()[helmHook+"-delete-policy"]
	if written == "" {
		return "beforehookcreation"
	}
	return strings.ToLower(strings.ReplaceAll(written, "-", ""))
}

// runHooks starts each hook once in an operation, and says whether all have finished.
func (a *ArgoCD) runHooks(ctx context.Context, app *application, hooks []*Object, phases ...string) (finished bool, err error) {
	state := app.Status.OperationState
	for _, hook := range hooks {
		if !runsIn(hook, phases) {
			continue
		}
		run := fmt.Sprint(string(state.Operation), state.StartedAt.Unix(), phases, refOf(hook))
		if !a.startedHooks[run] {
			if err := a.startHook(ctx, hook); err != nil {
				return false, err
			}
			a.startedHooks[run] = true
		}
		if a.holds(hook) {
			state.Message = fmt.Sprintf("waiting for completion of hook %s/%s", hook.GetKind(), hook.GetName())
			return false, nil
		}
	}
	return true, nil
}

func (a *ArgoCD) startHook(ctx context.Context, hook *Object) error {
	if strings.Contains(deletePolicies(hook), "beforehookcreation") {
		if err := a.cluster.delete(ctx, refOf(hook)); err != nil {
			return err
		}
	}
	return a.write(ctx, hook, nil)
}

func (a *ArgoCD) deleteSucceededHooks(ctx context.Context, hooks []*Object) error {
	for _, hook := range hooks {
		if !strings.Contains(deletePolicies(hook), "hooksucceeded") {
			continue
		}
		if err := a.cluster.delete(ctx, refOf(hook)); err != nil {
			return err
		}
	}
	return nil
}
