package notify

import (
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/event"
	"github.com/terrace-iac/terrace/sdk"
)

// The message types of the config.
const (
	typeStarted   = "started"
	typeSuccess   = "success"
	typeFailure   = "failure"
	typeProgress  = "progress"
	typeApprovals = "approvals"
	typeDrift     = "drift"
)

// composer turns events into notifications.
type composer struct {
	run, command string
	env          event.Environment
	count        int
}

func (c *composer) compose(e event.Event) (notification sdk.Notification, worthSending bool) {
	if e.Type == event.Started {
		c.command, c.env = e.Text, *e.Environment
	}
	kind, status, text := c.describe(e)
	// A drift check rolls nothing out, so it has no progress to report.
	if kind == "" || c.command == "drift" && kind != typeDrift && kind != typeFailure {
		return notification, false
	}
	c.count++
	return sdk.Notification{
		ID: fmt.Sprintf("%s-%d", c.run, c.count), RunID: c.run, Time: e.Time, Type: kind, Command: c.command,
		Prefix: c.env.Prefix, Cloud: c.env.Cloud, Account: c.env.Account, Region: c.env.Region,
		Step: e.Step, Status: status, Text: text,
	}, true
}

func (c *composer) describe(e event.Event) (kind, status, text string) {
	switch e.Type {
	case event.Started:
		return typeStarted, "started", fmt.Sprintf("terrace %s started on %s", c.command, c.env.Prefix)
	case event.ReleaseStarted:
		return typeProgress, "starting", fmt.Sprintf("release %s is starting", event.Label(e.Release.Sources))
	case event.ReleaseFinished:
		return typeProgress, string(e.Release.Status), fmt.Sprintf("release %s: %s", event.Label(e.Release.Sources), e.Release.Status)
	case event.StepStarted:
		return typeProgress, "starting", fmt.Sprintf("step %s is starting", e.Step)
	case event.ApprovalNeeded:
		return typeApprovals, string(event.Waiting), fmt.Sprintf("step %s waits for approval: %s\n%s", e.Step, e.Result.Changes, e.Result.ApproveCommand)
	case event.ApprovalGiven:
		return typeApprovals, "approved", fmt.Sprintf("step %s was approved by %s", e.Step, e.Result.ApprovedBy)
	case event.StepFinished:
		if e.Result.Status == event.Drifted {
			return typeDrift, string(event.Drifted), fmt.Sprintf("step %s was changed outside terrace; undoing that takes %s", e.Step, e.Result.Changes)
		}
		return typeProgress, string(e.Result.Status), strings.TrimSpace(fmt.Sprintf("step %s: %s\n%s", e.Step, e.Result.Status, e.Result.Error))
	case event.Finished:
		return c.describeEnd(e.Summary)
	default:
		return "", "", ""
	}
}

func (c *composer) describeEnd(summary *event.Summary) (kind, status, text string) {
	lines := []string{fmt.Sprintf("terrace %s on %s: %s", c.command, c.env.Prefix, summary.Status)}
	switch summary.Status {
	case event.Failed, event.Interrupted:
		kind, lines = typeFailure, append(lines, summary.Error)
		for _, step := range summary.Steps {
			if step.Error != "" {
				lines = append(lines, step.Error)
			}
		}
	case event.Succeeded:
		kind = typeSuccess
	default:
		kind = typeProgress
	}
	return kind, string(summary.Status), strings.Join(lines, "\n")
}
