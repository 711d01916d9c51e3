package argocd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

// move is an object that goes from one of the step's Applications to another.
type move struct{ Object, From, To kube.Key }

func movesAway(moves []move, app, object kube.Key) bool {
	return slices.ContainsFunc(moves, func(m move) bool { return m.From == app && m.Object == object })
}

// findMoves finds the objects that one Application would delete, and that another renders.
func (p *planner) findMoves(ctx context.Context) error {
	takers := map[kube.Key]kube.Key{}
	for _, f := range p.forecasts {
		for _, key := range keysOf(f.manifests.Objects) {
			takers[key] = f.Key()
		}
	}
	for _, giver := range p.stored {
		for _, resource := range giver.Resources() {
			taker, isTaken := takers[resource.Key]
			if !isTaken || taker == giver.Key() || !p.givesUp(giver, resource) {
				continue
			}
			live, err := p.client.Get(ctx, resource.Key)
			if err != nil {
				return p.failure(giver.Key(), err)
			}
			if live != nil && giver.Tracks(live, p.tracking) {
				p.orders.Moves = append(p.orders.Moves, move{Object: resource.Key, From: giver.Key(), To: taker})
			}
		}
	}
	return nil
}

func (p *planner) givesUp(app *application.Application, resource application.Resource) bool {
	if !app.InCluster() || !p.owner.mayTouch(app.Object) {
		return false
	}
	for _, f := range p.forecasts {
		if f.Key() == app.Key() {
			return !f.renders(resource.Key) && (f.isComplete() || resource.RequiresPruning)
		}
	}
	return p.leaves(app)
}

func (f *forecast) noteMoves(moves []move) {
	for _, m := range moves {
		if m.To != f.Key() {
			continue
		}
		planned, changes := f.planned[m.Object]
		if !changes {
			planned.change.Action = sdk.ActionKeep
		}
		planned.change.MovedFrom = f.address(m.From, m.Object)
		f.planned[m.Object] = planned
	}
}

// handOver marks the objects as their new Applications' before any sync, so that the old ones neither prune nor delete them.
func (s *session) handOver(ctx context.Context, moves []move) error {
	for _, m := range moves {
		// A sync of either old spec would take the object back, or prune it.
		if err := errors.Join(s.endEarlierSync(ctx, s.handle(m.From)), s.endEarlierSync(ctx, s.handle(m.To))); err != nil {
			return err
		}
		s.say("%s: taking over %s from %s", s.name(m.To), m.Object, s.name(m.From))
		if err := kube.Retry(ctx, func() error { return s.claim(ctx, m) }); err != nil {
			return s.failure(m.To, err)
		}
	}
	return nil
}

func (s *session) claim(ctx context.Context, m move) error {
	live, err := s.client.Get(ctx, m.Object)
	if err != nil {
		return err
	}
	giver := application.Application{Object: application.Blank(m.From)}
	if live == nil || !giver.Tracks(live, s.tracking) {
		return nil
	}
	taker := s.wanted[slices.IndexFunc(s.wanted, func(w *wanted) bool { return w.Key() == m.To })]
	_, err = s.client.Patch(ctx, live, types.MergePatchType, taker.Claim(live, s.tracking), kube.Store)
	return err
}

// awaitHandOver returns a comparison in which Argo CD has seen the objects go.
func (s *session) awaitHandOver(ctx context.Context, app *application.Application, moves []move) (*application.Application, error) {
	return s.refreshUntil(ctx, app, func(app *application.Application) error {
		for _, resource := range app.Resources() {
			if resource.RequiresPruning && movesAway(moves, app.Key(), resource.Key) {
				return fmt.Errorf("not synced, because Argo CD would still prune %s, which has moved; run again", resource.Key)
			}
		}
		return nil
	})
}
