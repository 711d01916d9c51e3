package executor

import (
	"context"
	"os"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/tools"
)

// Toolbox keeps one command to the tools as they were when it began. It is safe for concurrent use.
type Toolbox struct {
	Env *environment.Environment
	// Target is the flags that name the environment in advice.
	Target string
	// CheckForJobs is set if steps run in jobs, and refuses a tool that those cannot run.
	CheckForJobs func(tools.Choice) error

	chooser memo.Map[struct{}, *tools.Chooser]
	// unpacked maps archives to their executables.
	unpacked memo.Map[string, string]
}

// Chooser chooses for the platform on which steps run.
func (t *Toolbox) Chooser(ctx context.Context) (*tools.Chooser, error) {
	return t.chooser.Get(struct{}{}, func() (*tools.Chooser, error) {
		platform := tools.ThisPlatform
		if t.CheckForJobs != nil {
			platform = t.Env.Description.JobPlatform
		}
		return t.Env.Tools.Chooser(ctx, platform, t.Target)
	})
}

// Ready chooses a step's tool, and makes sure that it can run where the step does.
func (t *Toolbox) Ready(ctx context.Context, step string, want tools.Want) (tools.Choice, error) {
	chooser, err := t.Chooser(ctx)
	if err != nil {
		return tools.Choice{}, err
	}
	choice, err := chooser.Choose(ctx, step, want)
	if err != nil {
		return choice, err
	}
	if t.CheckForJobs == nil {
		_, err = t.Program(ctx, choice)
		return choice, err
	}
	if err := t.CheckForJobs(choice); err != nil {
		return choice, diag.Errorf(want.Pos, chooser.WayOut(want)+"; or run the steps here with --pipeline-type local", "%v", err)
	}
	return choice, nil
}

// Program returns a tool's executable on this machine, and unpacks a managed one for that.
func (t *Toolbox) Program(ctx context.Context, choice tools.Choice) (string, error) {
	if choice.Build == nil {
		return choice.Path, nil
	}
	return t.unpacked.Get(choice.Build.Archive.ID, func() (string, error) { return t.Env.Tools.Unpack(ctx, choice.Build) })
}

// Check finds, before any work starts, the steps that would lack their tool.
func (t *Toolbox) Check(ctx context.Context, claims []tools.Claim) error {
	var diags diag.List
	if len(claims) > 0 {
		diags.Include(diag.Pos{}, t.CheckVariables())
	}
	for _, claim := range claims {
		_, err := t.Ready(ctx, claim.Name, claim.Want)
		var found diag.List
		found.Include(diag.Pos{}, err)
		// One missing tool is one mistake, however many steps want it.
		if len(found) == 0 || slices.ContainsFunc(diags, func(d diag.Diagnostic) bool { return d.Message == found[0].Message }) {
			continue
		}
		if t.Env.Config.KeptOnTerraform[claim.Name] {
			found[0].Fix += ". Terraform wrote the state, so terrace keeps to it; enable_opentofu: true moves it to OpenTofu"
		}
		diags = append(diags, found...)
	}
	return diags.Err()
}

// CheckVariables refuses variables that would change a plan by hand, and that the tool does not get.
// A unit gets only the variables that it names, so it expects none of them.
func (t *Toolbox) CheckVariables() error {
	if t.Env.Units() != nil {
		return nil
	}
	var diags diag.List
	for _, name := range tools.PlanChangingVariables(os.Environ()) {
		diags.Add(diag.Pos{}, "$"+name+" is set, and terrace cannot pass it on to the tool", "unset it; "+tools.AlternativeTo(name))
	}
	return diags.Err()
}
