package notify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func TestAStepsFailureIsThatOfItsReleaseAndItsCommand(t *testing.T) {
	all := &listener{}
	c := begin(t, "update", newChannel("all", "prod", allTypes, all))
	release := event.Release{Index: 2, Of: 3, Sources: []event.SourceVersion{{URL: "https://example.org/planted-secret", Version: "v2.0.0"}}, Status: event.Failed}
	steps := []event.StepResult{{Name: "net", Status: event.Failed, Error: "quota of planted-secret"}, {Name: "app", Status: event.Blocked}}
	c.Publish(event.Event{Type: event.ReleaseStarted, Release: &release})
	c.step(event.StepStarted, event.StepResult{Name: "net"})
	c.step(event.StepFinished, steps[0])
	c.step(event.StepFinished, steps[1])
	c.Publish(event.Event{Type: event.ReleaseFinished, Release: &release})
	c.finish(event.Summary{Status: event.Failed, Error: "step net failed", Steps: steps})

	expect.Equal(t, "titles", all.titles(), []string{"started started", "progress starting", "progress net starting", "progress net failed", "progress failed", "failure failed"})
	const cause = "step net failed: quota of (sensitive)"
	expect.Equal(t, "errors", []string{all.heard[3].Error, all.heard[4].Error, all.heard[5].Error}, []string{"quota of (sensitive)", cause, cause})
	expect.Equal(t, "the release's text", all.heard[4].Text, "release v2.0.0 (2 of 3): failed\n"+cause+"\nhttps://example.org/(sensitive) v2.0.0")
	expect.Equal(t, "the step's release and context", fmt.Sprint(all.heard[3].Release.Index, all.heard[3].Context), "2prod")
}

func TestAnApprovalNamesWhatWouldGo(t *testing.T) {
	usual, ends := &listener{}, &listener{}
	c := begin(t, "run", newChannel("usual", "", []string{typeApprovals, typeFailure}, usual), newChannel("ends", "", []string{typeSuccess}, ends))
	planned := &plan.Plan{Resources: []plan.Change{{Address: "a.new", Action: plan.Add}, {Address: "a.left", Action: plan.ForgetAndAdd}, {Address: "a.again", Action: plan.Replace}}}
	for i := range listed {
		planned.Resources = append(planned.Resources, plan.Change{Address: fmt.Sprintf("a.old[%d]", i), Action: plan.Destroy})
	}
	waiting := event.StepResult{
		Name: "net", Status: event.Waiting, Plan: planned, Changes: planned.Counts(),
		ApproveCommand: "terrace approve net 0a --prefix dev --region eu-north-1", Job: "https://example.org/job",
	}
	c.step(event.ApprovalNeeded, waiting)
	c.finish(event.Summary{Status: event.Waiting, Steps: []event.StepResult{waiting}})

	expect.Equal(t, "titles", append(usual.titles(), ends.titles()...), []string{"approvals net waiting", "waiting waiting"})
	text := strings.Split(usual.heard[0].Text, "\n")
	expect.Equal(t, "its start", text[:4], []string{"step net waits for approval: 2 to add, 1 to replace, 20 to destroy, 1 to forget", "forget a.left", "replace a.again", "destroy a.old[0]"})
	expect.Equal(t, "its end", text[listed+1:], []string{"and 2 more", waiting.ApproveCommand, waiting.Job})
	expect.Equal(t, "the command's end", ends.heard[0].Error, "step net waits for approval\n"+waiting.ApproveCommand)
}

func TestEachCommandSendsItsOwnTypes(t *testing.T) {
	schedules := []string{"schedule added", "schedule modified", "schedule removed"}
	for name, want := range map[string][]string{
		"update":    append(append([]string{"started started"}, schedules...), "sources", "drift net drifted", "success skipped"),
		"bootstrap": schedules,
		"drift":     {"drift net drifted"},
		"destroy":   nil,
	} {
		all := &listener{}
		c := begin(t, name, newChannel("all", "", allTypes, all))
		for _, operation := range []event.Operation{
			{Verb: sdk.VerbCreate, Kind: "bucket"}, {Verb: sdk.VerbCreate, Kind: sdk.KindSchedule, DryRun: true}, {Verb: sdk.VerbKeep, Kind: sdk.KindSchedule},
			{Verb: sdk.VerbCreate, Kind: sdk.KindSchedule, Cron: "0 3 * * *"}, {Verb: sdk.VerbUpdate, Kind: sdk.KindSchedule}, {Verb: sdk.VerbDelete, Kind: sdk.KindSchedule},
		} {
			c.Publish(event.Event{Type: event.Operated, Operation: &operation})
		}
		c.Publish(event.Event{Type: event.Sources})
		c.step(event.StepFinished, event.StepResult{Name: "net", Status: event.Drifted})
		c.finish(event.Summary{Status: event.Succeeded})
		expect.Equal(t, name, all.titles(), want)
		if name == "bootstrap" {
			expect.Equal(t, "the cron", all.heard[0].Cron, "0 3 * * *")
		}
	}
}
