package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	goversion "github.com/hashicorp/go-version"

	"github.com/terrace-iac/terrace/sdk"
)

// Attempted returns the version at which an apply of a module began and did not finish, or "".
func (r *Records) Attempted(step, module string) string {
	if attempt := r.steps[step].Attempt; attempt != nil {
		return attempt.Version(module)
	}
	for _, m := range r.State.Step(step).Modules {
		if m.Name == module && m.isUnfinished() {
			return m.Version
		}
	}
	return ""
}

// LeftByAgent says whether the Infralib agent began an update of the step and did not finish it.
func (r *Records) LeftByAgent(step string) bool {
	return slices.ContainsFunc(r.State.Step(step).Modules, ModuleState.isUnfinished)
}

// isUnfinished reads the agent's note of an update: it raises version first, and applied_version after the apply.
func (m ModuleState) isUnfinished() bool {
	begun, errBegun := goversion.NewSemver(m.Version)
	applied, errApplied := goversion.NewSemver(m.AppliedVersion)
	return m.Type != ExternalType && errBegun == nil && errApplied == nil && begun.GreaterThan(applied)
}

// AppliedByAgent says whether the Infralib agent has applied a step since terrace wrote its receipt.
func (r *Records) AppliedByAgent(step string) bool {
	// A receipt that has no applied_at was dated just before state.yaml was.
	const margin = time.Minute
	receipt := r.steps[step].Receipt
	if receipt == nil || r.steps[step].Unit != nil {
		return false
	}
	return r.State.Step(step).AppliedAt.After(cmp.Or(receipt.AppliedAt, receipt.FinishedAt.Add(margin)))
}

// StateProviders returns the addresses of the providers in a step's state, and the version of the
// tool that wrote it. Both are empty for a state that is missing or cannot be read.
func (l *Ledger) StateProviders(ctx context.Context, access sdk.StateAccess) (providers []string, writer string, err error) {
	content, _, err := l.getIfAny(ctx, access.Key)
	var state struct {
		Writer    string `json:"terraform_version"`
		Resources []struct{ Provider string }
	}
	_ = json.Unmarshal(content, &state) // The tool says what is wrong with it.
	for _, resource := range state.Resources {
		providers = append(providers, resource.Provider)
	}
	return providers, state.Writer, err
}
