package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// unknownConfig stands for an applied config that nothing tells, and so differs from every other.
const unknownConfig = "unknown"

func (c *configured) decide(planned *plan.Plan) ruling {
	if holds := c.wave.holds; holds != nil {
		return ruling{Decision: approval.Decision{Verdict: approval.Ask, Reason: "a rollback always asks"}, operation: fmt.Sprint("rollback ", holds)}
	}
	written := c.step.Config
	keys := approval.Keys{Approve: written.Approve, Run: written.ManualApproveRun, Update: written.ManualApproveUpdate}
	ofRun := approval.Decide(keys.ForRun(), planned.Counts(), c.bump())
	ofUpdate := approval.Decide(keys.ForUpdate(), planned.Counts(), c.bump())
	c.carriesConfig = !planned.Empty() && (!c.wave.updating || c.hasConfigChange())
	decided := ofRun
	switch {
	case c.wave.updating && c.carriesConfig:
		ofRun.Reason += ", and it carries a config change that is not applied yet"
		decided = approval.Stricter(ofUpdate, ofRun)
	case c.wave.updating:
		decided = ofUpdate
	case c.records.LeftByAgent(c.name()):
		ofUpdate.Reason += ", and it finishes an update that the Infralib agent began"
		decided = approval.Stricter(ofRun, ofUpdate)
	}
	return ruling{Decision: decided, operation: "apply"}
}

// hasConfigChange says whether the step is due for anything that is not the release's doing.
func (c *configured) hasConfigChange() bool {
	recorded := c.record.Config
	if cmp.Or(recorded.Applied, c.inheritedConfigs[c.name()]) != c.configKey || recorded.Waited == c.configKey {
		return true
	}
	settledAt := c.result.AppliedAt
	if c.record.Receipt != nil {
		settledAt = c.record.Receipt.FinishedAt
	}
	return slices.ContainsFunc(c.reads, func(read string) bool { return c.records.Step(read).Config.OutputsChangedAt.After(settledAt) })
}

// noteConfig is for a new receipt.
func (c *configured) noteConfig(next *ledger.StepRecord) {
	next.Config = ledger.Config{Applied: c.configKey, OutputsChangedAt: next.Config.OutputsChangedAt}
	if (c.carriesConfig || c.wave.holds != nil) && c.result.Changes.Outputs > 0 {
		next.Config.OutputsChangedAt = next.Receipt.FinishedAt
	}
}

// waitedDigest names the last plan that waited with the step's present config, if one did.
func (t *turn) waitedDigest() string {
	if t.record.Config.Waited != t.configKey {
		return ""
	}
	return t.record.Config.Digest
}

// configWhileWaiting remembers a config change that has to wait. A plan that was rejected stays the one to remember.
func (t *turn) configWhileWaiting(ctx context.Context) (ledger.Config, error) {
	waiting := t.record.Config
	if !t.carriesConfig {
		return waiting, nil
	}
	rejection, err := t.rejection(ctx, t.waitedDigest())
	if rejection == nil {
		waiting.Waited, waiting.Digest = t.configKey, t.result.Digest
	}
	return waiting, err
}

func (r *Rollout) configKeyOf(cfg *config.Config, step string) string {
	return r.key.Seal("config", cfg.StepDigest(step))
}

// findInheritedConfigs takes the stored config for the applied one where a record does not say,
// as after a take-over. Call it before another config is stored.
func (r *Rollout) findInheritedConfigs(ctx context.Context) error {
	r.inheritedConfigs = map[string]string{}
	storedConfig := sync.OnceValues(func() (*config.Config, error) { return r.env.StoredConfig(ctx) })
	for _, name := range r.env.StepNames() {
		record := r.records.Step(name)
		if record.Config.Applied != "" || !r.records.Deployed(name) {
			continue
		}
		stored, err := storedConfig()
		if err != nil && !ledger.IsDamaged(err) {
			return err
		}
		r.inheritedConfigs[name] = r.configKeyOf(stored, name)
		if record.Waiting != nil && record.Waiting.Command[0] == "run" || record.Last != nil && record.Last.Status == event.Rejected {
			r.inheritedConfigs[name] = unknownConfig
		}
	}
	return nil
}

// saveInheritedConfigs records those that the next stored config would no longer tell.
func (r *Rollout) saveInheritedConfigs(ctx context.Context) error {
	if err := r.findInheritedConfigs(ctx); err != nil {
		return err
	}
	for name, applied := range r.inheritedConfigs {
		if applied == r.configKeyOf(r.env.Config, name) {
			continue
		}
		err := r.writer.UpdateStep(ctx, r.records.Step(name), func(next *ledger.StepRecord) {
			next.Type = cmp.Or(next.Type, r.env.Config.Step(name).Type.Value)
			next.Config.Applied = applied
		})
		if err != nil {
			return err
		}
	}
	return nil
}
