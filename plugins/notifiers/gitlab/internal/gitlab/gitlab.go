// Package gitlab keeps a note on a merge request of GitLab.
package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/terrace-iac/terrace/plugins/internal/stamp"
	"github.com/terrace-iac/terrace/plugins/notifiers/internal/forge"
	"github.com/terrace-iac/terrace/sdk"
)

// Plugin is what the binary serves.
var Plugin = sdk.Plugin{
	Name: "gitlab", Version: stamp.Version(),
	Env: []string{
		"GITLAB_TOKEN", "CI_API_V4_URL", "CI_PROJECT_PATH", "CI_JOB_URL", "CI_PIPELINE_SOURCE", "CI_COMMIT_SHA", "CI_COMMIT_BRANCH",
		"CI_MERGE_REQUEST_IID", "CI_MERGE_REQUEST_PROJECT_PATH", "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA",
	},
	Notifier: forge.Forge{
		Dialect: dialect{}, Limit: 1_000_000, URLVariable: "CI_API_V4_URL", DefaultURL: "https://gitlab.com/api/v4", TokenVariable: "GITLAB_TOKEN",
		TokenFix: "store an access token with the scope api and the role Reporter as the masked CI/CD variable GITLAB_TOKEN, and do not protect it",
	},
}

type dialect struct{}

func (dialect) Job() (forge.Job, error) {
	job := forge.Job{
		// A fork's job comments in the project that has the merge request.
		Repository: cmp.Or(os.Getenv("CI_MERGE_REQUEST_PROJECT_PATH"), os.Getenv("CI_PROJECT_PATH")),
		Commit:     cmp.Or(os.Getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"), os.Getenv("CI_COMMIT_SHA")),
		URL:        os.Getenv("CI_JOB_URL"),
	}
	if os.Getenv("CI_PIPELINE_SOURCE") == "push" {
		job.PushedBranch = os.Getenv("CI_COMMIT_BRANCH")
	}
	if iid := os.Getenv("CI_MERGE_REQUEST_IID"); iid != "" {
		job.PullRequest, _ = strconv.Atoi(iid)
		if job.PullRequest <= 0 {
			return job, errors.New("$CI_MERGE_REQUEST_IID is no number; give --pull-request")
		}
	}
	return job, nil
}

func project(path string) string { return "/projects/" + url.PathEscape(path) }

func (dialect) Routes(repository string, mergeRequest int) forge.Routes {
	notes := fmt.Sprintf("%s/merge_requests/%d/notes", project(repository), mergeRequest)
	return forge.Routes{Comments: notes, Edit: notes + "/", EditMethod: http.MethodPut}
}

func (dialect) MergeOf(ctx context.Context, api *forge.API, job forge.Job) (sdk.Merged, error) {
	type request struct {
		IID          int
		State, SHA   string
		TargetBranch string `json:"target_branch"`
	}
	for r, err := range forge.List[request](ctx, api, project(job.Repository)+"/repository/commits/"+url.PathEscape(job.Commit)+"/merge_requests") {
		if err != nil {
			return sdk.Merged{}, err
		}
		// A request is locked while it is being merged.
		if (r.State == "merged" || r.State == "locked") && r.TargetBranch == job.PushedBranch {
			return sdk.Merged{PullRequest: r.IID, Head: r.SHA}, nil
		}
	}
	return sdk.Merged{}, nil
}

func (dialect) Wrote(ctx context.Context, api *forge.API, note forge.Note) (bool, error) {
	var user struct{ Username string }
	err := api.Call(ctx, http.MethodGet, "/user", nil, &user)
	return user.Username != "" && user.Username == note.Author.Username, err
}
