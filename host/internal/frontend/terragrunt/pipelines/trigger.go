package pipelines

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Trigger is why a command runs. It is zero outside CI.
type Trigger struct {
	// Event is the CI's name for it.
	Event string
	// Proposed marks changes that are not merged: a pull request or a merge queue.
	Proposed bool
	// Pushed marks a push. Branch is empty for a tag.
	Pushed bool
	Branch string
	// Head is empty for the commit that is checked out.
	Head string
	// Target is the branch that a pull request goes into, and Base a commit of it. In a push, Base is the one before.
	Target, Base string
	// DefaultBranch is the forge's, which a commit cannot change.
	DefaultBranch string
	// Session names the run in the cloud's audit log.
	Session string
}

// ReadTrigger reads the event of GitHub Actions or GitLab CI.
func ReadTrigger(getenv func(string) string) (trigger Trigger, err error) {
	switch {
	case getenv("GITHUB_EVENT_NAME") != "":
		trigger, err = gitHubTrigger(getenv)
	case getenv("CI_PIPELINE_SOURCE") != "":
		trigger = gitLabTrigger(getenv)
	}
	// All zeros stand before a new branch.
	if strings.Trim(trigger.Base, "0") == "" {
		trigger.Base = ""
	}
	return trigger, err
}

type gitHubRef struct {
	Ref, SHA string
	Repo     struct {
		Name string `json:"full_name"`
	}
}

type gitHubEvent struct {
	Ref, Before, After string
	Deleted            bool
	PullRequest        *struct{ Base, Head gitHubRef } `json:"pull_request"`
	MergeGroup         *struct {
		Base string `json:"base_sha"`
		Ref  string `json:"base_ref"`
	} `json:"merge_group"`
	Issue struct {
		PullRequest *struct{} `json:"pull_request"`
	}
	WorkflowRun struct{ Event string } `json:"workflow_run"`
	Repository  struct {
		DefaultBranch string `json:"default_branch"`
	}
}

func gitHubTrigger(getenv func(string) string) (Trigger, error) {
	t := Trigger{Event: getenv("GITHUB_EVENT_NAME"), Session: "terrace-" + getenv("GITHUB_RUN_ID")}
	var event gitHubEvent
	payload, err := os.ReadFile(getenv("GITHUB_EVENT_PATH"))
	if err == nil {
		err = json.Unmarshal(payload, &event)
	}
	if err != nil {
		return t, fmt.Errorf("read the %s event at $GITHUB_EVENT_PATH: %w", t.Event, err)
	}
	t.DefaultBranch = event.Repository.DefaultBranch
	proposes := func(name string) bool { return strings.HasPrefix(name, "pull_request") || name == "merge_group" }
	t.Proposed = proposes(t.Event) || proposes(event.WorkflowRun.Event) || event.PullRequest != nil || event.Issue.PullRequest != nil
	if branch, isBranch := strings.CutPrefix(cmp.Or(getenv("GITHUB_REF"), event.Ref), "refs/heads/"); isBranch {
		t.Branch = branch
	}
	switch pull := event.PullRequest; {
	case pull != nil:
		t.Target, t.Base = pull.Base.Ref, pull.Base.SHA
		if t.Event != "pull_request_target" {
			break
		}
		// This event checks out the target, and has the token that a fork is otherwise denied.
		t.Head = pull.Head.SHA
		if pull.Head.Repo.Name != pull.Base.Repo.Name {
			return t, diag.Errorf(diag.Pos{}, "review the change, and push it to a branch of this repository",
				"a pull request from a fork is not planned: a plan runs its code with this repository's credentials")
		}
	case event.MergeGroup != nil:
		t.Target, t.Base = strings.TrimPrefix(event.MergeGroup.Ref, "refs/heads/"), event.MergeGroup.Base
	case t.Event == "push" && !event.Deleted:
		t.Pushed, t.Base = true, event.Before
		t.Head = cmp.Or(getenv("GITHUB_SHA"), event.After)
	}
	return t, nil
}

func gitLabTrigger(getenv func(string) string) Trigger {
	t := Trigger{Event: getenv("CI_PIPELINE_SOURCE"), Branch: getenv("CI_COMMIT_BRANCH"), Head: getenv("CI_COMMIT_SHA"), Session: "terrace-" + getenv("CI_PIPELINE_ID")}
	t.DefaultBranch = getenv("CI_DEFAULT_BRANCH")
	switch {
	// The child pipeline of a merge request has another source, and the request's variables.
	case t.Event == "merge_request_event" || t.Event == "external_pull_request_event" || getenv("CI_MERGE_REQUEST_IID") != "":
		t.Proposed = true
		t.Target = cmp.Or(getenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"), getenv("CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME"))
		t.Base = cmp.Or(getenv("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"), getenv("CI_MERGE_REQUEST_DIFF_BASE_SHA"))
	case t.Event == "push":
		t.Pushed, t.Base = true, getenv("CI_COMMIT_BEFORE_SHA")
	}
	return t
}
