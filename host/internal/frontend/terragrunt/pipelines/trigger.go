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
	// Manual marks a run that a person or the CI's API started, and Scheduled one that a schedule did.
	// GitLab does not tell a child pipeline which of the two its parent is, so there both are false.
	Manual, Scheduled bool
	// Head is empty for the commit that is checked out.
	Head string
	// Target is the branch that a pull request goes into, and Base a commit of it. In a push, Base is the one before.
	Target, Base string
	// InTrain marks the pipeline of a merge train, which starts after a person has decided to merge.
	InTrain bool
	// ProposedHead is the last commit of a pull request. What is checked out may be its merge into the target.
	ProposedHead string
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
		trigger, err = gitLabTrigger(getenv)
	}
	if !namesCommit(trigger.Base) {
		trigger.Base = ""
	}
	return trigger, err
}

// namesCommit is false for all zeros, which stand before a new branch, and in a pipeline that no push started.
func namesCommit(id string) bool { return strings.Trim(id, "0") != "" }

func refuseFork() error {
	return diag.Errorf(diag.Pos{}, "review the change, and push it to a branch of this repository",
		"a pull request from a fork is not planned: a plan runs its code with this repository's credentials")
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
	Repository struct {
		DefaultBranch string `json:"default_branch"`
	}
}

func gitHubTrigger(getenv func(string) string) (Trigger, error) {
	t := Trigger{Event: getenv("GITHUB_EVENT_NAME"), Session: "terrace-" + getenv("GITHUB_RUN_ID")}
	if t.Event == "issue_comment" || t.Event == "workflow_run" {
		return t, diag.Errorf(diag.Pos{}, "start the job on pull_request, merge_group, push, workflow_dispatch or schedule",
			"nothing runs on the event %s: its job has the default branch's identity, which may apply, whatever code it checks out", t.Event)
	}
	var event gitHubEvent
	payload, err := os.ReadFile(getenv("GITHUB_EVENT_PATH"))
	if err == nil {
		err = json.Unmarshal(payload, &event)
	}
	if err != nil {
		return t, fmt.Errorf("read the %s event at $GITHUB_EVENT_PATH: %w", t.Event, err)
	}
	t.DefaultBranch = event.Repository.DefaultBranch
	t.Proposed = strings.HasPrefix(t.Event, "pull_request") || t.Event == "merge_group" || event.PullRequest != nil
	t.Manual = t.Event == "workflow_dispatch"
	t.Scheduled = t.Event == "schedule"
	if branch, isBranch := strings.CutPrefix(cmp.Or(getenv("GITHUB_REF"), event.Ref), "refs/heads/"); isBranch {
		t.Branch = branch
	}
	switch pull := event.PullRequest; {
	case pull != nil:
		t.Target, t.Base, t.ProposedHead = pull.Base.Ref, pull.Base.SHA, pull.Head.SHA
		if t.Event != "pull_request_target" {
			break
		}
		// This event checks out the target, and has the token that a fork is otherwise denied.
		t.Head = pull.Head.SHA
		if pull.Head.Repo.Name != pull.Base.Repo.Name {
			return t, refuseFork()
		}
	case event.MergeGroup != nil:
		t.Target, t.Base = strings.TrimPrefix(event.MergeGroup.Ref, "refs/heads/"), event.MergeGroup.Base
	case t.Event == "push" && !event.Deleted:
		t.Pushed, t.Base = true, event.Before
		t.Head = cmp.Or(getenv("GITHUB_SHA"), event.After)
	}
	return t, nil
}

func gitLabTrigger(getenv func(string) string) (Trigger, error) {
	t := Trigger{Event: getenv("CI_PIPELINE_SOURCE"), Branch: getenv("CI_COMMIT_BRANCH"), Head: getenv("CI_COMMIT_SHA"), Session: "terrace-" + getenv("CI_PIPELINE_ID")}
	t.DefaultBranch = getenv("CI_DEFAULT_BRANCH")
	// A child pipeline has the source parent_pipeline, and its parent's variables.
	request := cmp.Or(getenv("CI_MERGE_REQUEST_IID"), getenv("CI_EXTERNAL_PULL_REQUEST_IID"))
	before := getenv("CI_COMMIT_BEFORE_SHA")
	switch {
	case t.Event == "merge_request_event" || t.Event == "external_pull_request_event" || request != "":
		t.Proposed = true
		t.Target = cmp.Or(getenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"), getenv("CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME"))
		t.Base = cmp.Or(getenv("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"), getenv("CI_MERGE_REQUEST_DIFF_BASE_SHA"))
		t.InTrain = getenv("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train"
		t.ProposedHead = getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")
		// An older server may give such a pipeline the token of this project's branch of the same name.
		if source := getenv("CI_MERGE_REQUEST_SOURCE_PROJECT_ID"); source != "" && source != getenv("CI_PROJECT_ID") {
			return t, refuseFork()
		}
	case t.Event == "push" || t.Event == "parent_pipeline" && namesCommit(before):
		t.Pushed, t.Base = true, before
	case t.Event == "web" || t.Event == "api":
		t.Manual = true
	case t.Event == "schedule":
		t.Scheduled = true
	}
	return t, nil
}
