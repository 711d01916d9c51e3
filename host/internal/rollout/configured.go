package rollout

import (
	"cmp"
	"context"
	"encoding/hex"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// configured is the origin of a step of config.yaml. It also keeps the bucket
// as the Infralib agent has it: state.yaml, and each step's files and outputs.
type configured struct {
	*turn
	step *stack.Step
	// rendered stays nil for as long as earlier stands in for it.
	rendered *stack.Rendered
	// earlier is the step's last rendering in this command, at any release.
	earlier rendering
}

type rendering struct {
	*stack.Rendered
	contentKey string
}

func (w *wave) addConfigured(step *stack.Step) {
	t := w.addTurn(step.Name, step.Config.Type.Value, step.Needs, step.Reads)
	t.origin, t.logins, t.want = &configured{turn: t, step: step}, step.Logins, w.env.Config.ToolOf(step.Config)
	t.after, t.renamedFrom = w.pass.Graph.Before(step.Name), w.renamedStep(step.Config)
	if w.records.LeftByAgent(step.Name) && t.record.Attempt == nil {
		t.warnOfStep("it is partly applied: the Infralib agent began an update and did not finish it, so the step stays on that release until it succeeds or is rolled back")
	}
	applied := w.records.State.Step(step.Name)
	for _, module := range step.Modules {
		t.result.Modules = append(t.result.Modules, event.ModuleVersion{
			Name: module.Name, Version: module.Pin.Version, AppliedVersion: applied.AppliedVersion(module.Name),
		})
	}
}

func (c *configured) render(ctx context.Context) (err error) {
	facts := c.env.Facts(ctx)
	if c.earlier.Rendered != nil && c.skips(c.earlier.contentKey) && c.step.Repeats(ctx, c.earlier.Rendered, facts) {
		c.contentKey = c.earlier.contentKey
		return nil
	}
	if c.rendered == nil || !c.rendered.Current(facts) {
		if c.rendered, err = c.step.Render(ctx, facts); err != nil {
			return err
		}
		c.rendered.LearnSensitive()
		c.contentKey = c.key.Seal("content", hex.EncodeToString(c.rendered.Content))
		c.configKey = c.configKeyOf(c.env.Config, c.name())
		c.warn(c.rendered.Warnings)
	}
	c.placement, err = c.step.Place(facts, c.InJobs)
	return err
}

// ownRendering also renders a step that was skipped without, since its files name the release.
func (c *configured) ownRendering(ctx context.Context) (_ *stack.Rendered, err error) {
	if c.rendered == nil {
		if c.rendered, err = c.step.RenderLike(ctx, c.earlier.Rendered, c.env.Facts(ctx)); err == nil {
			c.rendered.LearnSensitive()
		}
	}
	return c.rendered, err
}

func (c *configured) skips(contentKey string) bool {
	return c.wave.maySkip && c.record.IsApplied(contentKey) && !c.step.HasExternal()
}

func (c *configured) shortcut(context.Context) (event.Status, error) {
	if !c.skips(c.contentKey) {
		return "", nil
	}
	return event.Skipped, nil
}

func (c *configured) pack(ctx context.Context) (*bundle.Bundle, error) { return c.rendered.Pack(ctx) }

func (c *configured) bump() approval.Bump {
	if c.step.HasExternal() {
		return approval.UnknownBump
	}
	bump := approval.NoBump
	for _, module := range c.result.Modules {
		bump = max(bump, release.BumpBetween(module.AppliedVersion, module.Version))
	}
	return bump
}

func (c *configured) describe(work *ledger.Work) {
	for i, module := range c.step.Modules {
		work.Modules = append(work.Modules, ledger.Module{
			Name: module.Name, Source: c.env.Secrets.String(module.URL), Version: module.Pin.Version, Revision: c.rendered.Modules[i].Revision,
			Path: c.env.Secrets.String(module.Config.Source.Value),
		})
	}
}

func (c *configured) amend(next *ledger.StepRecord) {
	if next.Attempt == nil {
		next.Receipt.AppliedAt = c.records.State.Step(c.name()).AppliedAt
		c.noteConfig(next)
	}
	next.Holds = map[string]string{}
	for _, module := range c.step.Modules {
		if held := cmp.Or(c.wave.holds[module.Name], c.record.Holds[module.Name]); held != "" && held == module.Pin.Version {
			next.Holds[module.Name] = held
		}
	}
}

func (c *configured) checkpoint(ctx context.Context, applying bool) error {
	if applying {
		if err := c.checkKeys(ctx); err != nil {
			return err
		}
	}
	if err := c.wave.checkpoint(ctx); err != nil || !applying || c.wave.holds == nil {
		return err
	}
	// An update must not resume at the release that this step is leaving.
	return c.writer.SaveProgress(ctx, c.records, c.wave.versions(false))
}

func (c *configured) conclude(ctx context.Context, applied bool, outputs plan.Outputs) (event.Status, error) {
	// After an empty plan too, state.yaml gets ahead of the receipt.
	if err := c.wave.checkpoint(ctx); err != nil {
		return "", err
	}
	if err := c.keepOutputs(ctx, applied, outputs); err != nil {
		return "", err
	}
	ctx = context.WithoutCancel(ctx)
	stored, err := c.env.Outputs(ctx, c.name())
	if err != nil {
		return "", err
	}
	return c.recordReceipt(ctx, applied, stored.Values, func(fresh bool) error {
		if fresh {
			if err := c.publishFiles(ctx); err != nil {
				return err
			}
		}
		// An empty plan can be the first news of an apply that outlived its terrace.
		c.advanceVersions(applied || c.record.Attempt != nil && c.record.Attempt.ContentKey == c.contentKey)
		return c.writer.SaveState(ctx, c.records.State)
	})
}

func (c *configured) keepOutputs(ctx context.Context, applied bool, outputs plan.Outputs) (err error) {
	switch {
	case !applied && !c.wroteState && c.outputsCurrent(ctx):
		return nil
	case !applied && !c.wroteState, c.result.Plan.Empty() && c.result.Type != config.TypeTerraform:
		err = c.refreshOutputs(ctx)
	default:
		err = c.saveOutputs(ctx, outputs)
	}
	if err == nil && (applied || c.wroteState) {
		c.state, err = c.stateVersion(ctx)
	}
	return err
}
