package report

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

var start = time.Date(2026, 1, 31, 9, 15, 0, 0, time.UTC)

// builder makes a summary whose steps follow one another.
type builder struct{ event.Summary }

func newSummary(command string, status event.Status) *builder {
	return &builder{event.Summary{
		Format: event.Format, Run: "20260131-091500000-3fa91c", Command: command, Status: status, StartedAt: start, FinishedAt: start,
		Environment: event.Environment{Prefix: "dev", Cloud: "local", Account: "local", Region: "local", Bucket: "buckets/dev", Principal: "ci@runner"},
	}}
}

func (b *builder) release(version string) {
	b.Releases = append(b.Releases, event.Release{Index: len(b.Releases) + 1, Sources: []event.SourceVersion{{URL: "https://example.org/modules", Version: version}}})
}

func (b *builder) step(name string, status event.Status, needs ...string) *event.StepResult {
	step := event.StepResult{Name: name, Type: "terraform", Release: len(b.Releases), Status: status, Needs: needs, StartedAt: b.FinishedAt}
	if status != event.Skipped && status != event.Blocked {
		b.FinishedAt = b.FinishedAt.Add(time.Duration(5+len(b.Steps)%7) * time.Second)
	}
	step.FinishedAt = b.FinishedAt
	switch status {
	case event.Applied, event.Changes, event.Waiting, event.Drifted:
		step.Plan = &plan.Plan{Resources: []plan.Change{{Address: "module.main.terraform_data." + name, Action: plan.Update, Attributes: []plan.Attribute{
			{Path: "input.size", Before: `"small"`, After: `"large"`}, {Path: "input.password", Before: plan.Hidden, After: plan.Hidden},
		}}}}
		step.Changes = step.Plan.Counts()
	case event.Failed:
		step.Error = "tofu apply failed:\nError: the quota is used up\n  on main.tf line 3"
	case event.Blocked:
		step.WaitingFor = needs
	default:
	}
	if status == event.Waiting {
		step.Verdict, step.Reason, step.Digest = approval.Ask, "the plan changes resources", "0123456789abcdef0123456789abcdef"
		step.ApproveCommand = "terrace approve " + name + " " + step.Digest
	}
	b.Steps = append(b.Steps, step)
	return &b.Steps[len(b.Steps)-1]
}

// awkward is a text that every format could mistake for its own markup. Whatever
// it would run or load, it asks of origin.
func awkward(label, origin string) string {
	return label + `<script>document.title="ran"</script><img src="` + origin + `/img">` +
		"|\\|`a` ```\n```\n</details></code></pre></svg></title></style>\n\n# *b* _c_ ~~d~~ [e](" + origin + ") &amp; www.example.org \"'"
}

// awkwardLabels are the places in which awkwardSummary puts such a text.
var awkwardLabels = []string{"prefix", "version", "step", "module", "address", "path", "before", "after", "output", "reason", "approver", "command", "error", "failure"}

func awkwardSummary(origin string) *event.Summary {
	text := func(label string) string { return awkward(label, origin) }
	b := newSummary("run", event.Failed)
	b.Environment.Prefix, b.Error = text("prefix"), text("failure")
	b.release(text("version"))
	step := b.step(text("step"), event.Waiting)
	step.Reason, step.ApprovedBy, step.ApproveCommand = text("reason"), text("approver"), text("command")
	step.Modules = []event.ModuleVersion{{Name: text("module"), Version: "v1.0.0"}}
	step.Plan = &plan.Plan{
		Resources: []plan.Change{{Address: text("address"), Action: plan.Update, Attributes: []plan.Attribute{{Path: text("path"), Before: text("before"), After: text("after")}}}},
		Outputs:   []plan.Change{{Address: text("output"), Action: plan.Add}},
	}
	b.step("broken", event.Failed).Error = text("error")
	b.step("later", event.Blocked, text("step"))
	return &b.Summary
}

func oneStep() *event.Summary {
	b := newSummary("plan", event.Changes)
	b.release("v1.0.0")
	b.step("net", event.Changes)
	return &b.Summary
}

func manySteps() *event.Summary {
	b := newSummary("run", event.Failed)
	b.release("v1.0.0")
	b.step("step-0", event.Applied)
	statuses := []event.Status{event.Applied, event.Unchanged, event.Unchanged, event.Applied, event.Waiting, event.Unchanged, event.Blocked}
	for i := 1; i < 199; i++ {
		b.step(fmt.Sprint("step-", i), statuses[i%len(statuses)], fmt.Sprint("step-", (i-1)/6))
	}
	b.step("step-199", event.Failed, "step-0", "step-198")
	return &b.Summary
}

func manyReleases() *event.Summary {
	b := newSummary("update", event.Succeeded)
	for i := range 500 {
		b.release(fmt.Sprintf("v1.%d.0", i))
		b.step("net", map[bool]event.Status{true: event.Applied, false: event.Skipped}[i == 250])
		b.step("apps", event.Skipped, "net")
	}
	return &b.Summary
}

func drifted() *event.Summary {
	b := newSummary("drift", event.Drifted)
	b.release("v1.0.0")
	b.step("net", event.Drifted).Plan.Drift = []plan.Change{{Address: "module.main.terraform_data.gone", Action: plan.Destroy}}
	b.step("apps", event.Unchanged, "net").ConfigChanged = true
	b.step("new", event.Skipped).Reason = "terrace has not applied it yet"
	return &b.Summary
}

// written writes a report, and returns its content. REPORT_SAMPLES names a folder that keeps it to look at.
func written(t *testing.T, name string, summary *event.Summary) string {
	t.Helper()
	dir := os.Getenv("REPORT_SAMPLES")
	if dir == "" {
		dir = t.TempDir()
	}
	if err := Write(filepath.Join(dir, name), summary); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
