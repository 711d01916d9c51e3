package environment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/sdk"
)

// readStored takes the config from the bucket. That config may pin the
// backend that just read it, or give it settings, so the backend starts anew.
func (e *Environment) readStored(ctx context.Context) error {
	tree, err := e.Ledger.Config(ctx)
	switch {
	case errors.Is(err, sdk.ErrNotFound) && e.options.Need == NeedAccount,
		errors.Is(err, sdk.ErrNotFound) && e.options.Need == NeedBucket && e.Ledger.InUse(ctx):
		return nil
	case errors.Is(err, sdk.ErrNotFound):
		return e.NoStoredConfig(ctx)
	case err != nil:
		return err
	}
	e.stored = maps.Clone(tree.Files)
	if e.options.Unpinned {
		return nil
	}
	if err := e.parse(tree, e.Prefix); err != nil {
		return fmt.Errorf("the config stored in %s is not valid; get it with `terrace pull`, and upload a corrected one with `terrace run --config FILE`:\n%w", e.Identity.Bucket, err)
	}
	cfg := e.Config
	if _, locked := tree.Files[config.LockFile]; !locked && len(cfg.Plugins)+len(cfg.Certificates) == 0 && cfg.CloudSettings.IsZero() {
		return e.checkAccount()
	}
	return e.restart(ctx)
}

// CheckStoredConfig refuses to go on with a config from the bucket that another
// run has replaced since, and whose changes this one would undo.
func (e *Environment) CheckStoredConfig(ctx context.Context) error {
	if e.stored == nil {
		return nil
	}
	tree, err := e.Ledger.Config(ctx)
	if err == nil && !reflect.DeepEqual(tree.Files, e.stored) {
		err = errors.New("another run stored a new config while this one was starting; run the command again")
	}
	return err
}

// NoStoredConfig is the error for a bucket without a config.
func (e *Environment) NoStoredConfig(ctx context.Context) error {
	if records, err := e.Ledger.Records(ctx, nil, nil); err == nil && records.HoldsUnits() {
		return fmt.Errorf("%s holds units, which store no config; work in their project, with the commands that `terrace unit --help` lists", e.Identity.Bucket)
	}
	return fmt.Errorf("%s has no stored config; check the prefix and the backend, or upload one with `terrace run --config FILE`", e.Identity.Bucket)
}

// StoredConfig parses the config in the bucket, whatever its mistakes. It returns nil if there is none.
func (e *Environment) StoredConfig(ctx context.Context) (*config.Config, error) {
	if e.stored != nil {
		return e.Config, nil
	}
	tree, err := e.Ledger.Config(ctx)
	if err != nil {
		return nil, ignoring(err, sdk.ErrNotFound)
	}
	stored, _ := config.Parse(tree, e.Prefix)
	return stored, nil
}

// CheckEmptiedInputs refuses an input file that is empty, where the stored config has inputs.
// A failed download or redirect leaves such a file, and every input would go back to its default.
func (e *Environment) CheckEmptiedInputs(ctx context.Context) error {
	var diags diag.List
	storedConfig := sync.OnceValues(func() (*config.Config, error) { return e.StoredConfig(ctx) })
	for _, step := range e.Config.Steps {
		for _, name := range step.EmptyVariableFiles() {
			stored, err := storedConfig()
			if err != nil && !ledger.IsDamaged(err) {
				return err
			}
			if before := stored.Step(step.Name); before != nil && !hclfile.SetsNothing(before.Includes[name].Content) {
				diags.Add(diag.Pos{File: path.Join("config", step.Name, "include", name)}, "this file is empty, and has variables in the stored config",
					"restore it; to go back to the defaults, delete it")
			}
		}
		for _, module := range step.Modules {
			if module.EmptyFile == "" {
				continue
			}
			stored, err := storedConfig()
			if err != nil && !ledger.IsDamaged(err) {
				return err
			}
			if stored.HasInputs(step.Name, module.Name) {
				diags.Add(diag.Pos{File: module.EmptyFile}, "this file is empty, and the stored config has inputs for module "+module.Name,
					"restore it; to go back to the module's defaults, write {} in it or delete it")
			}
		}
	}
	return diags.Err()
}
