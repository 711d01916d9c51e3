package rollout

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/tools"
)

// toolbox keeps one command to the tools as they were when it began.
type toolbox struct {
	chooser memo.Map[struct{}, *tools.Chooser]
	// unpacked maps archives to their executables.
	unpacked memo.Map[string, string]
}

func (r *Rollout) toolChooser(ctx context.Context) (*tools.Chooser, error) {
	return r.toolbox.chooser.Get(struct{}{}, func() (*tools.Chooser, error) {
		platform := tools.ThisPlatform
		if r.InJobs {
			platform = r.env.Description.JobPlatform
		}
		return r.env.ToolChooser(ctx, platform, r.Target)
	})
}

// readyTool chooses a step's tool, and makes sure that its worker can run it.
// program is the executable on this machine, and empty for a job.
func (r *Rollout) readyTool(ctx context.Context, step string, want tools.Want) (choice tools.Choice, program string, err error) {
	chooser, err := r.toolChooser(ctx)
	if err == nil {
		choice, err = chooser.Choose(ctx, step, want)
	}
	switch {
	case err != nil:
	case r.InJobs:
		if err = r.jobs.CheckTool(choice); err != nil {
			err = diag.Errorf(want.Pos, chooser.WayOut(want)+"; or run the steps here with --pipeline-type local", "%v", err)
		}
	case choice.Build == nil:
		program = choice.Path
	default:
		program, err = r.toolbox.unpacked.Get(choice.Build.Archive.ID, func() (string, error) { return r.env.UnpackTool(ctx, choice.Build) })
	}
	return choice, program, err
}

// checkTools finds, before any work starts, the steps that would lack their tool.
func (r *Rollout) checkTools(ctx context.Context, claims []tools.Claim) error {
	var diags diag.List
	if len(claims) > 0 {
		diags.Include(diag.Pos{}, r.checkSteering())
	}
	for _, claim := range claims {
		_, _, err := r.readyTool(ctx, claim.Name, claim.Want)
		var found diag.List
		found.Include(diag.Pos{}, err)
		if len(found) > 0 && r.env.Config.KeptOnTerraform[claim.Name] {
			found[0].Fix += ". Terraform wrote the state, so terrace keeps to it; enable_opentofu: true moves it to OpenTofu"
		}
		// One missing tool is one mistake, however many steps want it.
		if len(found) > 0 && !slices.ContainsFunc(diags, func(d diag.Diagnostic) bool { return d.Message == found[0].Message }) {
			diags = append(diags, found...)
		}
	}
	return diags.Err()
}

// checkSteering refuses variables that would change a plan by hand, and that the tool does not get.
// A unit gets only the variables that it names, so it expects none of them.
func (r *Rollout) checkSteering() error {
	if r.Units.Set != nil {
		return nil
	}
	var diags diag.List
	for _, name := range tools.PlanChangingVariables(os.Environ()) {
		diags.Add(diag.Pos{}, "$"+name+" is set, and terrace cannot pass it on to the tool", "unset it; "+tools.AlternativeTo(name))
	}
	return diags.Err()
}

// checkConfiguredTools also looks at the steps that are not selected, since the whole config is stored.
func (r *Rollout) checkConfiguredTools(ctx context.Context) error {
	var selected []tools.Claim
	for _, claim := range r.env.Config.ToolClaims() {
		if r.selected(r.env.Config.Step(claim.Name)) {
			selected = append(selected, claim)
			continue
		}
		chooser, err := r.toolChooser(ctx)
		if err == nil {
			err = chooser.CheckDisabled(claim.Name, claim.Want)
		}
		if err != nil {
			return err
		}
	}
	return r.checkTools(ctx, selected)
}

// checkStoredTools is checkTools for steps that may have left the config.
func (r *Rollout) checkStoredTools(ctx context.Context, names []string) error {
	var claims []tools.Claim
	for _, name := range names {
		if b := r.storedBench(name, 0); config.RunsTool(b.result.Type) {
			claims = append(claims, tools.Claim{User: tools.User{Name: name}, Want: b.want})
		}
	}
	return r.checkTools(ctx, claims)
}

// storedWant asks the config, and for a step that left it the record.
func (r *Rollout) storedWant(name string) tools.Want {
	step, latest := r.env.Config.Step(name), r.records.Step(name).Latest()
	if step == nil && latest != nil && latest.Tool.Kind != "" {
		return latest.Tool.Want()
	}
	return r.env.Config.ToolOf(cmp.Or(step, &config.Step{}))
}

// agentTools returns what the agent jobs need from this machine's PATH. They find managed tools themselves.
func (r *Rollout) agentTools(ctx context.Context) (fromPath []tools.Choice, err error) {
	for _, claim := range r.env.Config.ToolClaims() {
		choice, _, err := r.readyTool(ctx, claim.Name, claim.Want)
		if choice.By != tools.ByPath || slices.Contains(fromPath, choice) {
			continue
		} else if err != nil {
			return nil, err
		}
		fromPath = append(fromPath, choice)
	}
	return fromPath, nil
}

// giveTool hands the step's tool to its worker, and says in the log which it is.
func (b *bench) giveTool(ctx context.Context, work *worker.Job) (err error) {
	if !config.RunsTool(work.Bundle.Type) {
		return nil
	}
	if b.choice, work.Program, err = b.readyTool(ctx, b.name(), b.want); err != nil {
		return err
	}
	work.Terraform = b.choice.Kind == tools.Terraform
	fmt.Fprintln(b.log, "terrace: running", b.choice)
	return nil
}

// warnOfOlderTool comes before a plan. It keeps quiet about what it cannot find out.
func (b *bench) warnOfOlderTool(ctx context.Context) {
	if b.choice.Kind == "" {
		return
	}
	writer, sure := b.findStateWriter(ctx)
	if b.stateWriter = ""; sure {
		b.stateWriter = writer
	}
	if writer == "" || b.toolCompared {
		return
	}
	b.toolCompared = true
	version := b.session.Versions().ToolVersion
	if chooser, err := b.toolChooser(ctx); err == nil && (version == "" || b.choice.Build != nil) {
		version, _ = chooser.Version(ctx, b.choice)
	}
	if tools.CompareVersions(version, writer) < 0 {
		b.warnOfStep(fmt.Sprintf("its state was written by version %s, and %s %s is older, so it may misread the state or drop parts of it", writer, b.choice.Kind.Title(), version))
	}
}

// findStateWriter reads a state only if it is not the receipt's. The receipt also speaks
// for one in a unit's own backend and, though not for sure, for one that cannot be read.
func (b *bench) findStateWriter(ctx context.Context) (version string, sure bool) {
	last := cmp.Or(b.record.Receipt, &ledger.Receipt{})
	if b.state == "" || b.state == last.StateVersion && last.Versions.AppliedWith != "" {
		return last.Versions.AppliedWith, true
	}
	access, _ := b.env.State(ctx, b.name()) // It has led to the state's version already.
	version = b.env.Ledger.StateWriter(ctx, access)
	return cmp.Or(version, last.Versions.AppliedWith), version != ""
}

// appliedWithVersion is for a new receipt: a clean plan writes no state.
func (b *bench) appliedWithVersion(applied bool) string {
	if applied {
		return b.ran.ToolVersion
	}
	return b.stateWriter
}

// checkRanVersion catches a version manager's script that chooses by the folder.
func (b *bench) checkRanVersion() error {
	if ran := b.ran.ToolVersion; b.want.Version != "" && ran != "" && ran != b.want.Version {
		return diag.Errorf(b.want.Pos, "add that version with `terrace tool add`", "version %s is asked for, but the plan was made by %s", b.want.Version, b.tool())
	}
	return nil
}
