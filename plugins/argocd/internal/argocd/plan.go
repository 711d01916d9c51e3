package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

// orders is a plan's private part: what its apply may do.
type orders struct {
	// Server is the cluster. A kubeconfig's current context may change while a plan waits.
	Server   string
	Install  bool
	Syncs    []syncOrder
	Removals []removalOrder
	// Spared are the Applications that leave the step and stay in the cluster.
	Spared []kube.Key
	// Leftovers are the namespaces of a removal that broke off, and Unmarked those that no longer count as such.
	Leftovers, Unmarked []string
}

// planner collects one plan.
type planner struct {
	*session
	orders  orders
	changes []sdk.Change
}

func (e engine) Plan(ctx context.Context, step sdk.Step, log io.Writer) (sdk.Plan, error) {
	s, err := e.open(ctx, step, log, true)
	if err != nil {
		return sdk.Plan{}, err
	}
	p := &planner{session: s, orders: orders{Server: s.client.Server}}
	if !step.Destroy {
		err = p.planWanted(ctx)
	}
	if err == nil {
		err = p.planRemovals(ctx)
	}
	if err == nil && !step.Destroy {
		err = p.planRepositories(ctx)
	}
	if err != nil {
		return sdk.Plan{}, err
	}
	slices.SortFunc(p.changes, func(a, b sdk.Change) int { return cmp.Compare(a.Address, b.Address) })
	private, err := json.Marshal(p.orders)
	return sdk.Plan{Changes: p.changes, Private: private}, err
}

func (p *planner) planWanted(ctx context.Context) error {
	if err := p.planInstall(ctx); err != nil {
		return err
	}
	rules, err := compare.SystemRules(ctx, p.client, p.home)
	if err != nil {
		return err
	}
	// A chart is rendered for the API that the waves before it leave.
	api := p.client.API()
	var failures []error
	for _, wave := range application.Waves(p.wanted) {
		before := api
		for _, w := range wave {
			f := &forecast{session: p.session, wanted: w, secrets: compare.Secrets{}}
			if err := f.make(ctx, before, rules); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				failures = append(failures, fmt.Errorf("%s: Application %s: %w", w.position, p.name(w.Key()), err))
			}
			api = api.With(f.rendered)
			if len(f.changes) > 0 {
				p.changes, p.orders.Syncs = append(p.changes, f.changes...), append(p.orders.Syncs, f.order)
			}
		}
	}
	return errors.Join(failures...)
}

// address names an object within its Application, such as "web: Deployment.apps web/server".
func (s *session) address(app, object kube.Key) string {
	if app == object {
		object.Group = ""
	}
	return s.name(app) + ": " + object.String()
}

// changeOf adds or changes an object. Charts make some values at random, so they are a forecast.
func changeOf(address string, d compare.Difference) sdk.Change {
	change := sdk.Change{Address: address, Action: sdk.ActionChange, Forecast: true}
	change.Before, change.After = d.Show()
	if d.Before == nil {
		change.Action = sdk.ActionAdd
	}
	return change
}

// unrenderedChange has no values to show, so an approval binds the revisions that decide them.
func unrenderedChange(address string, exists bool, revisions []string) sdk.Change {
	after, _ := json.Marshal(map[string][]string{"revisions": revisions}) // Text always encodes.
	if exists {
		return sdk.Change{Address: address, Action: sdk.ActionChange, Before: []byte("{}"), After: after}
	}
	return sdk.Change{Address: address, Action: sdk.ActionAdd, After: after}
}

// removalOf shows no values: what an earlier config put there may be secrets that no masker knows.
func removalOf(address string) sdk.Change {
	return sdk.Change{Address: address, Action: sdk.ActionDestroy}
}
