package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

// keysOf returns the outputs of a config's first encryption module.
// They have no step if there is no such module, and no outputs until it is applied.
func (r *Rollout) keysOf(ctx context.Context, cfg *config.Config) (ledger.Keys, error) {
	for _, step := range cfg.Steps {
		for _, module := range step.Modules {
			if step.Type.Value != config.TypeTerraform || module.External() || module.Type() != r.env.Description.EncryptionModule {
				continue
			}
			keys := ledger.Keys{Step: step.Name, Module: module.Name, Outputs: map[string]string{}}
			outputs, err := r.env.Outputs(ctx, step.Name)
			for stored, output := range outputs.Values {
				var text string
				if name, own := strings.CutPrefix(stored, module.Name+"__"); own && !output.Sensitive && json.Unmarshal(output.Value, &text) == nil && text != "" {
					keys.Outputs[name] = text
				}
			}
			return keys, err
		}
	}
	return ledger.Keys{}, nil
}

// inheritedKeys returns those that the Infralib agent set. Only its stored
// config names them, which the first run replaces.
func (r *Rollout) inheritedKeys(ctx context.Context) (ledger.Keys, error) {
	inherited := func(name string) bool {
		return r.records.State.Step(name).Applied() && r.records.Step(name).Receipt == nil
	}
	if !slices.ContainsFunc(r.records.Names(), inherited) {
		return ledger.Keys{}, nil
	}
	tree, err := r.env.Ledger.Config(ctx)
	if errors.Is(err, sdk.ErrNotFound) {
		return ledger.Keys{}, nil
	} else if err != nil {
		return ledger.Keys{}, err
	}
	// Mistakes do not hide the module, and may be why the config is replaced.
	stored, _ := config.Parse(tree, r.env.Prefix)
	keys, err := r.keysOf(ctx, cmp.Or(stored, &config.Config{}))
	if !inherited(keys.Step) {
		return ledger.Keys{}, err
	}
	return keys, err
}

// encrypt brings the environment under the keys that the config's module has
// made, and out from under those that it is leaving. No step may be at work.
func (r *Rollout) encrypt(ctx context.Context) error {
	if !r.env.Description.Can(sdk.CanEncrypt) {
		return nil
	}
	keys, err := r.keysOf(ctx, r.env.Config)
	if err != nil {
		return err
	}
	installed, err := r.env.Ledger.Installation(ctx)
	if err == nil && installed.Keys.Step == "" && installed.Unkeyed == "" {
		installed.Keys, err = r.inheritedKeys(ctx)
	}
	if err != nil {
		return err
	}
	without := len(keys.Outputs) == 0 || installed.Unkeyed == keys.Step && !r.settledInThisRun(keys.Step)
	if without || installed.Keys.Step != keys.Step || installed.Keys.Module != keys.Module {
		if err := r.stopEncrypting(ctx, installed.Keys); err != nil || without {
			return err
		}
	}
	if maps.Equal(keys.Outputs, r.encryptedUnder) {
		return nil
	}
	if err := r.writer.UpdateInstallation(ctx, func(next *ledger.Installation) { next.Keys, next.Unkeyed = keys, "" }); err != nil {
		return err
	}
	if err := r.env.Backend.(sdk.Encrypter).Encrypt(ctx, keys.Outputs, r.setup()); err != nil {
		return fmt.Errorf("use the keys of step %s: %w", keys.Step, err)
	}
	r.encryptedUnder = keys.Outputs
	r.env.ForgetStates()
	return nil
}

// adoptNewKeys ends a rollout, so that the keys which it made need no further run.
func (r *Rollout) adoptNewKeys(ctx context.Context) error {
	if ctx.Err() == nil {
		return r.encrypt(ctx)
	}
	return nil
}

// settledInThisRun looks at a step's last turn.
func (r *Rollout) settledInThisRun(step string) bool {
	for _, result := range slices.Backward(r.summary.Steps) {
		if result.Name == step {
			return result.Status.Settled()
		}
	}
	return false
}

// checkKeys stops a plan that may remove the keys which the bucket is under.
// Freeing it needs every step at rest, so the end of the command does that.
func (t *turn) checkKeys(ctx context.Context) error {
	if !t.env.Description.Can(sdk.CanEncrypt) {
		return nil
	}
	installed, err := t.env.Ledger.Installation(ctx)
	if err != nil || installed.Keys.Step != t.name() {
		return err
	}
	for _, change := range t.result.Plan.Resources {
		if !strings.HasPrefix(change.Address, "module."+installed.Keys.Module+".") || change.Action != plan.Destroy && change.Action != plan.Replace {
			continue
		}
		if err := t.writer.UpdateInstallation(ctx, func(next *ledger.Installation) { next.Unkeyed = t.name() }); err != nil {
			return err
		}
		return fmt.Errorf("nothing was applied: the plan removes %s, and the bucket is encrypted with that module's keys.\n"+
			"terrace now takes it out from under them. Then run the same command again; an approval still holds", change.Address)
	}
	return nil
}

// releaseKeys comes before the first removal of a destroy, in case one takes the environment's keys along.
func (r *Rollout) releaseKeys(ctx context.Context, removals []*removal) error {
	if !r.env.Description.Can(sdk.CanEncrypt) {
		return nil
	}
	installed, err := r.env.Ledger.Installation(ctx)
	keys := installed.Keys
	if err == nil && keys.Step == "" {
		keys, err = r.keysOf(ctx, r.env.Config) // The Infralib agent may have set them.
	}
	if err != nil || !slices.ContainsFunc(removals, func(rm *removal) bool { return rm.name() == keys.Step }) {
		return err
	}
	if err := r.stopEncrypting(ctx, keys); err != nil {
		return err
	}
	for _, rm := range removals {
		rm.record = r.records.Step(rm.name())
	}
	return nil
}

// stopEncrypting frees the bucket from keys that are about to go, since nothing
// in it could be read afterwards. It reads the records again, as their versions change.
func (r *Rollout) stopEncrypting(ctx context.Context, keys ledger.Keys) (err error) {
	if len(keys.Outputs) == 0 {
		return nil
	}
	if err := r.env.Backend.(sdk.Encrypter).StopEncrypting(ctx, keys.Outputs, r.setup()); err != nil {
		return fmt.Errorf("stop using the keys of step %s: %w", keys.Step, err)
	}
	r.encryptedUnder = nil
	r.env.ForgetStates()
	if err := r.writer.UpdateInstallation(ctx, func(next *ledger.Installation) { next.Keys = ledger.Keys{} }); err != nil {
		return err
	}
	r.records, err = r.env.Records(ctx, nil)
	return err
}
