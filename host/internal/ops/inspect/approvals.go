package inspect

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/environment/activity"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// Approvals is every plan that waits.
type Approvals struct {
	Format    int                 `json:"format"`
	Approvals []activity.Approval `json:"approvals"`
}

// ApprovalsOf lists what waits.
func ApprovalsOf(ctx context.Context, env *environment.Environment, target string) (*Approvals, error) {
	records, err := env.Records(ctx, nil)
	if err != nil {
		return nil, err
	}
	names := records.Names()
	if env.Config != nil && env.Units() == nil {
		names = env.StepNames()
	}
	list := &Approvals{Format: event.Format, Approvals: []activity.Approval{}}
	for _, name := range names {
		waiting, err := activity.ApprovalOf(ctx, env, records.Step(name), target)
		if err != nil {
			return nil, err
		} else if waiting != nil {
			list.Approvals = append(list.Approvals, *waiting)
		}
	}
	return list, nil
}
