package pipelines

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// getenvOf takes pairs such as NAME=value.
func getenvOf(pairs ...string) func(string) string {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return func(name string) string { return env[name] }
}

func describeTrigger(trigger Trigger, err error) string {
	if err != nil {
		return "refused: " + err.Error()
	}
	var marks []string
	for mark, set := range map[string]bool{"proposed": trigger.Proposed, "pushed": trigger.Pushed, "manual": trigger.Manual, "scheduled": trigger.Scheduled} {
		if set {
			marks = append(marks, mark)
		}
	}
	return fmt.Sprintf("%v base=%q", marks, trigger.Base)
}

func TestTheEventsOfGitHub(t *testing.T) {
	for _, c := range []struct{ event, payload, want string }{
		{"push", `{"before": "abc"}`, `[pushed] base="abc"`},
		{"merge_group", `{"merge_group": {"base_sha": "abc", "base_ref": "refs/heads/main"}}`, `[proposed] base="abc"`},
		{"workflow_dispatch", `{"ref": "refs/heads/main"}`, `[manual] base=""`},
		{"schedule", `{"schedule": "0 5 * * *"}`, `[scheduled] base=""`},
		{"issue_comment", `{"issue": {"pull_request": {}}}`, "refused: nothing runs on the event issue_comment"},
		{"workflow_run", `{"workflow_run": {"event": "pull_request"}}`, "refused: nothing runs on the event workflow_run"},
		{"workflow_run", `{"workflow_run": {"event": "push", "head_branch": "feature"}}`, "refused: nothing runs on the event workflow_run"},
	} {
		file := filepath.Join(t.TempDir(), "event.json")
		if err := os.WriteFile(file, []byte(c.payload), 0o600); err != nil {
			t.Fatal(err)
		}
		getenv := getenvOf("GITHUB_EVENT_NAME="+c.event, "GITHUB_EVENT_PATH="+file, "GITHUB_REF=refs/heads/main")
		expect.Text(t, c.event, describeTrigger(ReadTrigger(getenv)), c.want)
	}
}

func TestTheEventsOfGitLab(t *testing.T) {
	const request = " CI_MERGE_REQUEST_IID=7 CI_MERGE_REQUEST_DIFF_BASE_SHA=abc CI_PROJECT_ID=1 CI_MERGE_REQUEST_SOURCE_PROJECT_ID="
	for variables, want := range map[string]string{
		"push CI_COMMIT_BEFORE_SHA=abc":                                           `[pushed] base="abc"`,
		"push CI_COMMIT_BEFORE_SHA=0000":                                          `[pushed] base=""`,
		"parent_pipeline CI_COMMIT_BEFORE_SHA=abc":                                `[pushed] base="abc"`,
		"parent_pipeline CI_COMMIT_BEFORE_SHA=0000":                               `[] base=""`,
		"parent_pipeline CI_COMMIT_BEFORE_SHA=abc CI_EXTERNAL_PULL_REQUEST_IID=7": `[proposed] base=""`,
		"parent_pipeline" + request + "1":                                         `[proposed] base="abc"`,
		"merge_request_event" + request + "1":                                     `[proposed] base="abc"`,
		"merge_request_event" + request + "2":                                     "refused: a pull request from a fork",
		"web":                                                                     `[manual] base=""`,
		"api":                                                                     `[manual] base=""`,
		"schedule":                                                                `[scheduled] base=""`,
	} {
		getenv := getenvOf(strings.Fields("CI_PIPELINE_SOURCE=" + variables)...)
		expect.Text(t, variables, describeTrigger(ReadTrigger(getenv)), want)
	}
}
