package inspect

import (
	"context"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// Approvals is every plan that waits.
type Approvals struct {
	Format    int        `json:"format"`
	Approvals []Approval `json:"approvals"`
}

// Approval is a plan that waits, for an answer or for the run that applies it.
type Approval struct {
	Step   string            `json:"step"`
	Digest string            `json:"digest"`
	Status approval.Standing `json:"status"`
	// Command is the one that made the plan, and resumes it.
	Command        string                `json:"command"`
	Release        string                `json:"release"`
	Sources        []event.SourceVersion `json:"sources"`
	Reason         string                `json:"reason"`
	Since          time.Time             `json:"since"`
	Run            string                `json:"run"`
	Changes        plan.Counts           `json:"changes"`
	Plan           *plan.Plan            `json:"plan"`
	ApproveCommand string                `json:"approve_command"`
	// Answer is set once the plan is approved.
	Answer *approval.Record `json:"answer,omitempty"`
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
	list := &Approvals{Format: event.Format, Approvals: []Approval{}}
	for _, name := range names {
		waiting, err := ApprovalOf(ctx, env, records.Step(name), target)
		if err != nil {
			return nil, err
		} else if waiting != nil {
			list.Approvals = append(list.Approvals, *waiting)
		}
	}
	return list, nil
}

// ApprovalOf returns nil if no plan waits. A rejected one waits no longer.
func ApprovalOf(ctx context.Context, env *environment.Environment, record *ledger.StepRecord, target string) (*Approval, error) {
	waiting := record.Waiting
	if waiting == nil {
		return nil, nil
	}
	answer, err := env.Ledger.LastAnswer(ctx, record.Step, waiting.Digest)
	if err != nil {
		return nil, err
	}
	answer = answer.For("")
	one := &Approval{
		Step: record.Step, Digest: waiting.Digest, Status: answer.Standing(record.Spent, time.Now()),
		Command: strings.Join(waiting.Command, " "), Release: event.Label(waiting.Release), Sources: waiting.Release,
		Reason: waiting.Reason, Since: waiting.Since, Run: waiting.Run, Changes: waiting.Plan.Counts(), Plan: waiting.Plan,
		ApproveCommand: approval.Command(record.Step, waiting.Digest, target),
	}
	switch {
	case one.Status == approval.Rejected && answer.ID != waiting.Overruled:
		return nil, nil
	case one.Status == approval.Rejected:
		one.Status = approval.Unanswered
	case one.Status != approval.Unanswered:
		one.Answer = answer
	}
	return one, nil
}
