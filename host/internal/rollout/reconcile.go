package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/unit"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/tools"
)

// UnitOptions are the choices of a command on units.
type UnitOptions struct {
	// Set is nil for an environment of config.yaml.
	Set           *unit.Set
	AllowTeardown bool
	// Approved names the units that are approved as they stand when the command begins.
	Approved []string
	// Approver and ApprovalSource describe the approvals that come with the command.
	Approver, ApprovalSource string
}

// Reconcile applies the units that changed, and deals with those that left.
func (r *Rollout) Reconcile(ctx context.Context) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.surveyUnits(ctx); err != nil {
			return err
		}
		if err := r.announceBucket(ctx); err != nil {
			return err
		}
		if err := r.prepareAndLock(ctx); err != nil {
			return err
		}
		if err := r.storeApprovals(ctx); err != nil {
			return err
		}
		w := r.unitWave()
		if err := r.checkProject(ctx); err != nil {
			return err
		}
		if err := r.prepareForLeaving(ctx); err != nil {
			return err
		}
		w.noteApproved(ctx)
		w.addLeaving(ctx, r.leftUnits(), false, true)
		if w.roll(ctx) == event.Succeeded && r.mayBeOthers {
			return r.env.Claim(ctx, r.writer)
		}
		return nil
	})
}

// PlanUnits plans what Reconcile would do, and changes nothing.
func (r *Rollout) PlanUnits(ctx context.Context) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.surveyUnits(ctx); err != nil {
			return err
		}
		if err := r.prepareToRead(ctx); err != nil {
			return err
		}
		w := r.unitWave()
		if err := r.findUnowned(ctx); err != nil {
			return err
		}
		if err := r.checkProject(ctx); err != nil {
			return err
		}
		w.addLeaving(ctx, r.leftUnits(), false, true)
		r.inRelease(w.release, func() []event.StepResult {
			w.sideBySide(func(t *turn) {
				status, err := t.lookAtUnit(ctx)
				t.finish(ctx, status, err)
			})
			w.noteUncertainty(ctx)
			return w.results()
		})
		return nil
	})
}

// Teardown destroys the units in Options.Steps, whether or not they have left.
func (r *Rollout) Teardown(ctx context.Context, confirmed bool) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.lockDeployedUnits(ctx); err != nil {
			return err
		}
		if err := r.storeApprovals(ctx); err != nil {
			return err
		}
		w := r.emptyUnitWave()
		w.addLeaving(ctx, r.Steps, true, confirmed)
		w.roll(ctx)
		return nil
	})
}

// ForgetUnits drops the records of the units in Options.Steps, and leaves their resources and states.
func (r *Rollout) ForgetUnits(ctx context.Context) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.lockDeployedUnits(ctx); err != nil {
			return err
		}
		if err := r.checkFoldersSaved(r.Steps...); err != nil {
			return err
		}
		for _, name := range r.Steps {
			if err := r.forget(ctx, name); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Rollout) lockDeployedUnits(ctx context.Context) (err error) {
	check := func() error {
		if err := r.checkUnitNames(); err != nil {
			return err
		}
		if i := slices.IndexFunc(r.Steps, func(name string) bool { return !r.records.Deployed(name) }); i >= 0 {
			return fmt.Errorf("unit %s is not applied in %s", r.Steps[i], r.Units.Set.Name)
		}
		return nil
	}
	if r.records, err = r.env.Records(ctx, nil); err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	if err := r.lock(ctx); err != nil {
		return err
	}
	return check()
}

// surveyUnits reads the records and the sources, and finds what is wrong before anything is written.
func (r *Rollout) surveyUnits(ctx context.Context) (err error) {
	if r.records, err = r.env.Records(ctx, nil); err != nil {
		return err
	}
	if err := r.checkUnitNames(); err != nil {
		return err
	}
	set := r.Units.Set
	set.Follow(r.records, nil)
	diags := set.Check(ctx, r.selectedUnits())
	r.warn(diags.Warnings())
	if err := cmp.Or(ctx.Err(), diags.Err()); err != nil {
		return err
	}
	return r.checkUnitRunners(ctx)
}

func (r *Rollout) checkUnitRunners(ctx context.Context) error {
	if r.InJobs {
		if err := r.jobs.Check(ctx, []string{config.TypeUnit}); err != nil {
			return err
		}
	}
	var claims []tools.Claim
	for _, name := range r.selectedUnits() {
		// Learning the version of a tool starts it, which an unchanged unit must not.
		if want := r.Units.Set.Unit(name).Tool; want.Version == "" || !r.records.Deployed(name) {
			claims = append(claims, tools.Claim{User: tools.User{Name: name}, Want: want})
		}
	}
	return r.checkTools(ctx, claims)
}

func (r *Rollout) checkUnitNames() error {
	set := r.Units.Set
	known := slices.Concat(r.env.StepNames(), r.env.Orphans(r.records))
	for _, name := range slices.Concat(r.Steps, r.Units.Approved, slices.Sorted(maps.Keys(r.Approvals))) {
		if !slices.Contains(known, name) {
			return set.NoSuchUnit(name, known)
		}
	}
	for _, name := range r.Units.Approved {
		u, recorded := set.Unit(name), r.records.Step(name).Unit
		if u != nil && u.Approval.RequireDigest || u == nil && recorded != nil && recorded.RequireDigest {
			return diag.Errorf(diag.Pos{}, "give --approve "+name+"=DIGEST, with the digest that `terrace unit plan` shows", "unit %s has requireDigest, so its name alone approves nothing", name)
		}
	}
	return nil
}

func (r *Rollout) named(name string) bool { return len(r.Steps) == 0 || slices.Contains(r.Steps, name) }

func (r *Rollout) selectedUnits() []string {
	return slices.DeleteFunc(slices.Clone(r.Units.Set.Graph.Order), func(name string) bool { return !r.named(name) })
}

// leftUnits names the selected units that are no longer in the environment, and are not retained yet.
func (r *Rollout) leftUnits() []string {
	return slices.DeleteFunc(r.env.Orphans(r.records), func(name string) bool { return !r.named(name) || r.records.Step(name).Unit.Retained })
}

func (r *Rollout) emptyUnitWave() *wave {
	set := r.Units.Set
	set.Follow(r.records, r.key)
	return &wave{Rollout: r, release: event.Release{Index: 1, Of: 1}, maySkip: true}
}

func (r *Rollout) unitWave() *wave {
	w, set := r.emptyUnitWave(), r.Units.Set
	for _, name := range r.selectedUnits() {
		u := set.Unit(name)
		t := w.addTurn(name, config.TypeUnit, set.Graph.Needs(name), set.Reads(u))
		t.origin, t.want, t.after = &declared{turn: t, unit: u}, u.Tool, set.Graph.Before(name)
		t.renamedFrom = r.renamedUnit(u)
	}
	return w
}

// noteApproved binds each approval by name to the key that its unit has now.
func (w *wave) noteApproved(ctx context.Context) {
	for _, name := range w.Units.Approved {
		if t := w.turn(name); t != nil && t.origin.render(ctx) == nil {
			t.origin.(*declared).approvedKey = t.contentKey
		}
	}
	w.Units.Set.Follow(w.records, w.key)
}

// lookAtUnit plans a unit with the outputs that exist, whatever evidence it lacks.
func (t *turn) lookAtUnit(ctx context.Context) (event.Status, error) {
	if err := t.origin.render(ctx); err != nil {
		return "", err
	}
	if status, err := t.origin.shortcut(ctx); status != "" || err != nil {
		return status, err
	}
	return t.planToShow(ctx)
}
