// Package github keeps a comment on a pull request of GitHub or GitHub Enterprise.
package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/terrace-iac/terrace/plugins/internal/stamp"
	"github.com/terrace-iac/terrace/plugins/notifiers/internal/forge"
	"github.com/terrace-iac/terrace/sdk"
)

// Plugin is what the binary serves.
var Plugin = sdk.Plugin{
	Name: "github", Version: stamp.Version(),
	Env: []string{
		"GITHUB_TOKEN", "GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID",
		"GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_SHA", "GITHUB_REF",
	},
	Notifier: forge.Forge{
		Dialect: dialect{}, Limit: 65_536, URLVariable: "GITHUB_API_URL", DefaultURL: "https://api.github.com", TokenVariable: "GITHUB_TOKEN",
		TokenFix: "give the job the permission `pull-requests: write`, and the step `GITHUB_TOKEN: ${{ github.token }}` under env",
	},
}

type dialect struct{}

func (dialect) Job() (forge.Job, error) {
	job := forge.Job{Repository: os.Getenv("GITHUB_REPOSITORY"), Commit: os.Getenv("GITHUB_SHA")}
	if run := os.Getenv("GITHUB_RUN_ID"); run != "" {
		job.URL = os.Getenv("GITHUB_SERVER_URL") + "/" + job.Repository + "/actions/runs/" + run
	}
	name := os.Getenv("GITHUB_EVENT_NAME")
	if branch, isBranch := strings.CutPrefix(os.Getenv("GITHUB_REF"), "refs/heads/"); isBranch && name == "push" {
		job.PushedBranch = branch
	}
	if !strings.HasPrefix(name, "pull_request") {
		return job, nil
	}
	var event struct {
		PullRequest struct {
			Number int
			Head   struct{ SHA string }
		} `json:"pull_request"`
	}
	content, err := os.ReadFile(os.Getenv("GITHUB_EVENT_PATH"))
	if err = cmp.Or(err, json.Unmarshal(content, &event)); err != nil {
		return job, fmt.Errorf("read $GITHUB_EVENT_PATH: %w; give --pull-request instead", err)
	}
	if event.PullRequest.Number <= 0 {
		return job, errors.New("$GITHUB_EVENT_PATH names no pull request; give --pull-request")
	}
	job.PullRequest, job.Commit = event.PullRequest.Number, event.PullRequest.Head.SHA
	return job, nil
}

func (dialect) Routes(repository string, pullRequest int) forge.Routes {
	issues := "/repos/" + repository + "/issues/"
	return forge.Routes{Comments: fmt.Sprint(issues, pullRequest, "/comments"), Edit: issues + "comments/", EditMethod: http.MethodPatch}
}

func (dialect) MergeOf(ctx context.Context, api *forge.API, job forge.Job) (sdk.Merged, error) {
	type pull struct {
		Number   int
		MergedAt string `json:"merged_at"`
		Base     struct{ Ref string }
		Head     struct{ SHA string }
	}
	for p, err := range forge.List[pull](ctx, api, "/repos/"+job.Repository+"/commits/"+url.PathEscape(job.Commit)+"/pulls") {
		if err != nil {
			return sdk.Merged{}, err
		}
		if p.MergedAt != "" && p.Base.Ref == job.PushedBranch {
			return sdk.Merged{PullRequest: p.Number, Head: p.Head.SHA}, nil
		}
	}
	return sdk.Merged{}, nil
}

// Wrote asks GraphQL, because REST's /user refuses the token of a workflow or an app.
func (dialect) Wrote(ctx context.Context, api *forge.API, note forge.Note) (bool, error) {
	var reply struct {
		Data   struct{ Viewer struct{ Login string } }
		Errors []struct{ Type string }
	}
	// GitHub Enterprise Server has /api/graphql beside /api/v3.
	err := api.At(strings.TrimSuffix(api.URL, "/v3")).Call(ctx, http.MethodPost, "/graphql", map[string]string{"query": "{ viewer { login } }"}, &reply)
	switch login := reply.Data.Viewer.Login; {
	case err != nil:
		return false, err
	case login != "":
		// GraphQL does not always give a bot its suffix.
		return note.User.Login == login || note.User.Login == login+"[bot]", nil
	case len(reply.Errors) > 0 && strings.HasPrefix(reply.Errors[0].Type, "RATE_LIMIT"):
		return false, forge.ErrRateLimit
	}
	return false, errors.New("GitHub does not say whose token $GITHUB_TOKEN is; check $GITHUB_API_URL")
}
