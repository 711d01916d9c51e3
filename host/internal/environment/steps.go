package environment

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/internal/words"
)

// StepNames lists the configured steps, or the units.
func (e *Environment) StepNames() []string {
	if units := e.Units(); units != nil {
		return slices.Clone(units.Names)
	}
	return e.Config.StepNames()
}

// Orphans lists the steps that left the config and may still have resources.
func (e *Environment) Orphans(records *ledger.Records) []string {
	names := e.StepNames()
	return slices.DeleteFunc(records.Names(), func(name string) bool { return slices.Contains(names, name) || !records.Deployed(name) })
}

// CheckSteps refuses steps that are not among the known ones.
func CheckSteps(names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return diag.Errorf(diag.Pos{}, cmp.Or(words.Suggest(name, known), "check the name, and the environment"), "there is no step %q", name)
		}
	}
	return nil
}

// CheckEngines finds the engine of every step that needs one, and has it check the step's settings.
func (e *Environment) CheckEngines(ctx context.Context, steps []*config.Step) diag.List {
	var diags diag.List
	for _, step := range steps {
		if step.Type.Value == config.TypeTerraform {
			continue
		}
		engine, err := e.Plugins.Engine(ctx, step.Type.Value)
		if err != nil {
			diags.Include(step.Type.Pos, err)
		} else if err := engine.Check(ctx, step.Settings.JSON()); err != nil {
			settings := step.Settings
			if settings.Pos.File == "" {
				settings.Pos = step.Pos
			}
			diags = append(diags, settings.Diagnose(err)...)
		}
	}
	return diags
}

// Holds says, a line for each, which modules a rollback keeps from moving.
func (e *Environment) Holds(records *ledger.Records) []string {
	var holds []string
	for _, step := range e.Config.Steps {
		for _, module := range step.Modules {
			if version := records.Held(step.Name, module.Name); version != "" {
				holds = append(holds, fmt.Sprintf("%s.%s is held at %s, until `terrace rollback %[1]s.%[2]s --end-hold`.", step.Name, module.Name, version))
			}
		}
	}
	return holds
}

// Commands names the commands that suit one kind of environment, for advice.
type Commands struct {
	Apply, Destroy string
}

// Target returns the flags for one of Commands. They are target, unless units were opened by their prefix.
func (e *Environment) Target(records *ledger.Records, target string) string {
	if e.Units() == nil && records.HoldsUnits() {
		return "-e ENVIRONMENT"
	}
	return target
}

// Commands also knows a bucket of units that was opened by its prefix. records may be nil.
func (e *Environment) Commands(records *ledger.Records) Commands {
	if e.Units() != nil || records != nil && records.HoldsUnits() {
		return Commands{Apply: "unit reconcile", Destroy: "unit teardown UNIT..."}
	}
	return Commands{Apply: "run", Destroy: "destroy"}
}
