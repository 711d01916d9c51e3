package pipelines

import (
	"cmp"
	"context"

	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// target is the configuration of the branch that a pull request goes into, which the request cannot change.
type target struct {
	// config is nil outside a pull request, and if the branch's has mistakes.
	config *Config
	blocks []Authentication
	// applyOnly holds the keys of the identities that it has for applies, and for no plan.
	applyOnly map[string]bool
}

func (p *Project) target(ctx context.Context) (*target, error) {
	t := p.request.Trigger
	if !t.Proposed {
		return &target{}, nil
	}
	return p.signIn.target.Get(struct{}{}, func() (*target, error) {
		branch := cmp.Or(t.Target, t.DefaultBranch, p.DeployBranch())
		commit := cmp.Or(p.clone.branch(ctx, branch), p.clone.commit(ctx, t.Base), p.clone.commit(ctx, p.request.Base))
		if commit == "" {
			return nil, p.clone.lacks(ctx, fmt.Sprintf("the branch %q", branch), "fetch it, or name a commit with --base")
		}
		checkout, err := p.earlier(ctx, commit, "target")
		if err != nil {
			return nil, err
		}
		return newTarget(checkout.config), nil
	})
}

func newTarget(config *Config) *target {
	t := &target{config: config, applyOnly: map[string]bool{}}
	if config != nil {
		t.blocks = config.authentications()
	}
	for _, auth := range t.blocks {
		if auth.tradesToken() {
			t.applyOnly[identityKey(auth.identity(true).Value)] = true
		}
	}
	for _, auth := range t.blocks {
		delete(t.applyOnly, identityKey(auth.identity(false).Value))
	}
	return t
}

// authentication returns nil if the branch has no block for a unit of that name.
func (t *target) authentication(unit string) *Authentication {
	if t.config == nil {
		return nil
	}
	auth, _ := t.config.authentication(unit)
	return auth
}

func (t *target) checkIdentity(identity Setting[string]) error {
	if !t.applyOnly[identityKey(identity.Value)] {
		return nil
	}
	return diag.Errorf(*identity.From, "name one that only reads", "a pull request cannot plan under %s, which is for applies on its target branch", identity.Value)
}

// authentication returns a unit's block. It keeps a pull request from getting an identity that
// applies, by naming it for plans or by putting the job's own credentials in the place of a plan's.
func (p *Project) authentication(ctx context.Context, unit member, access Access) (*Authentication, error) {
	auth, err := unit.tree.authentication(unit.name)
	if err != nil {
		return nil, err
	}
	if !p.request.Trigger.Proposed {
		return auth, nil
	}
	if access.Own {
		return nil, diag.Errorf(diag.Pos{}, "drop --own-credentials", "a pull request runs only under the identities for plans")
	}
	target, err := p.target(ctx)
	if err != nil {
		return nil, err
	}
	if auth.tradesToken() {
		return auth, target.checkIdentity(auth.identity(false))
	}
	if agreed := target.authentication(unit.name); agreed != nil && agreed.tradesToken() {
		return nil, unauthenticated{diag.Errorf(*auth.Kind.From, "merge the change of its authentication first, in a pull request that changes no unit",
			"a pull request cannot plan %s under the job's own credentials, because its target branch gives it an identity with %s", unit.name, agreed.Kind.Value)}
	}
	return auth, nil
}

// mayActAsJob says whether a unit without an identity of its own gets what is withheld from the others.
// In a pull request, it does only if the target branch says so too.
func (p *Project) mayActAsJob(ctx context.Context, unit string) (bool, error) {
	target, err := p.target(ctx)
	if err != nil {
		return false, err
	}
	guarded := slices.ContainsFunc(target.blocks, func(auth Authentication) bool { return auth.tradesToken() })
	return !guarded || target.authentication(unit) != nil, nil
}
