package report

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/event"
)

func TestCheckNamesTheCauseAndChangesNothing(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "folder.md"), 0o500); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	cases := map[string]string{
		"a.json": "", "a.md": "", "a.markdown": "", "a.html": "", "A.HTM": "",
		"a.txt": "names no format", "a": "names no format", "missing/a.md": "there is no folder",
		"file/a.md": "is not a folder", "folder.md": "something other than a file", strings.Repeat("n", 300) + ".md": "too long",
	}
	if os.Geteuid() != 0 {
		cases["folder.md/a.md"] = "permission denied"
	}
	for name, want := range cases {
		err := Check(filepath.Join(dir, name))
		if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "fix:")) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("Check left files behind: %v", entries)
	}
}

func TestWriteReplacesTheFileInOneMove(t *testing.T) {
	dir := t.TempDir()
	path, old := filepath.Join(dir, "report.md"), filepath.Join(dir, "old")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(path, old); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, oneStep()); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(old)
	after, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(before) != "old" || !strings.HasPrefix(string(after), "## ") || len(entries) != 2 {
		t.Errorf("the old file holds %q, the new one %q, and the folder %v", before, after, entries)
	}
}

func TestJSONIsTheSummary(t *testing.T) {
	want := awkwardSummary("http://127.0.0.1:1")
	var got event.Summary
	if err := json.Unmarshal([]byte(written(t, "awkward.json", want)), &got); err != nil || !reflect.DeepEqual(&got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestACommandThatFailedBeforeAnyStepHasAReport(t *testing.T) {
	b := newSummary("run", event.Failed)
	b.Error = "the lease is held\r\nby \x1b[2Janother \u202erun"
	for _, name := range []string{"empty.md", "empty.html"} {
		if got := written(t, name, &b.Summary); !strings.Contains(got, "the lease is held\nby \ufffd[2Janother \ufffdrun") {
			t.Errorf("%s lacks the error, or has its control characters:\n%s", name, got)
		}
	}
}

func TestHeadlines(t *testing.T) {
	for _, c := range []struct {
		command     string
		whole, step event.Status
		want        string
	}{
		{"run", event.Succeeded, event.Applied, "1 plan applied"},
		{"run", event.Succeeded, event.Unchanged, "No changes"},
		{"run", event.Waiting, event.Waiting, "1 plan waiting for approval"},
		{"run", event.Failed, event.Failed, "1 step failed"},
		{"run", event.Failed, event.Rejected, "1 plan rejected"},
		{"run", event.Failed, event.Applied, "Failed"},
		{"run", event.Interrupted, event.Applied, "Interrupted before the end"},
		{"plan", event.Changes, event.Changes, "Changes planned in 1 step"},
		{"plan", event.Changes, event.Blocked, "1 step waiting for others"},
		{"drift", event.Drifted, event.Drifted, "Drift in 1 step"},
		{"drift", event.Succeeded, event.Unchanged, "No drift"},
		{"drift", event.Succeeded, event.Skipped, "No step could be checked for drift"},
	} {
		b := newSummary(c.command, c.whole)
		b.release("v1.0.0")
		b.step("net", c.step)
		if got := newDocument(&b.Summary).Headline(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestGraphPutsEachStepAfterItsNeedsAndNoneOnAnother(t *testing.T) {
	destroy := newSummary("destroy", event.Succeeded)
	destroy.release("v1.0.0")
	destroy.step("apps", event.Destroyed, "net", "not-selected")
	destroy.step("net", event.Destroyed)
	for _, summary := range []*event.Summary{manySteps(), &destroy.Summary} {
		p := drawGraph(newDocument(summary))
		nodes, edges := map[string]*node{}, 0
		for _, n := range p.Nodes {
			for _, other := range nodes {
				if other.X == n.X && max(other.Y-n.Y, n.Y-other.Y) < p.NodeHeight {
					t.Errorf("%s covers %s", n.Name, other.Name)
				}
			}
			nodes[n.Name] = n
			if n.X == 0 || n.X+p.NodeWidth > p.Width || n.Y+p.NodeHeight > p.Height {
				t.Errorf("%s is outside the picture", n.Name)
			}
		}
		for _, step := range summary.Steps {
			for _, need := range step.Needs {
				if nodes[need] == nil {
					continue
				}
				edges++
				if nodes[need].X >= nodes[step.Name].X {
					t.Errorf("%s is not after %s", step.Name, need)
				}
			}
		}
		if len(p.Arrows) != edges {
			t.Errorf("%d arrows for %d needs", len(p.Arrows), edges)
		}
	}
}
