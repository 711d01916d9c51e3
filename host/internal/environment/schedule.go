package environment

import (
	"context"
	"errors"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/sdk"
)

// Cron resolves schedule.update_cron, and has the backend check it. It is
// empty, with a warning, on a backend without schedules.
func (e *Environment) Cron(ctx context.Context, parameters func(string) (sdk.Parameter, error)) (cron string, diags diag.List) {
	written := e.Config.Agent.Cron
	if written.Value == "" {
		return "", nil
	}
	if !e.Description.Can(sdk.CanSchedule) {
		diags.Warn(written.Pos, "update_cron is ignored, because the "+e.Cloud+" backend has no schedules", "run `terrace update` from a schedule in your CI")
		return "", diags
	}
	cron, err := render.Text(e.Config, written, parameters)
	cron = strings.TrimSpace(cron)
	if err == nil && cron != "" {
		err = e.backend.(sdk.Scheduler).CheckCron(ctx, cron)
	}
	if problems, refused := errors.AsType[sdk.Problems](err); refused {
		for _, problem := range problems {
			diags.Add(written.Pos, "update_cron: "+problem.Message, problem.Fix)
		}
	} else {
		diags.Include(written.Pos, err)
	}
	return cron, diags
}
