package github

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/forgetest"
	"github.com/terrace-iac/terrace/sdk"
)

var comment = sdk.Comment{Key: "dev", Markdown: "text"}

func TestConformance(t *testing.T) { forgetest.Suite(t, Plugin, forgetest.GitHub) }

func TestTheTokensUserComesFromGraphQL(t *testing.T) {
	job := forgetest.NewJob(t, Plugin, forgetest.GitHub(t))
	answer := func(body string) {
		job.Fail(forgetest.Fault{Method: http.MethodPost, Status: http.StatusOK, Body: body})
	}
	job.Posts(comment)
	answer(`{"errors": [{"type": "RATE_LIMITED"}]}`)
	job.Fails(comment, "rate limit")
	answer(`{"data": null}`)
	job.Fails(comment, "whose token")
	answer(`{"data": {"viewer": {"login": "github-actions"}}}`)
	job.Posts(comment)
	if job.Only(7).Edits != 1 {
		t.Errorf("got %+v", job.Only(7))
	}
}

func TestEvents(t *testing.T) {
	job := forgetest.NewJob(t, Plugin, forgetest.GitHub(t))
	path := filepath.Join(t.TempDir(), "event.json")
	job.Set("GITHUB_EVENT_PATH=" + path)
	job.Fails(comment, "no such file")
	for _, event := range []string{"", "[]", "{}", `{"pull_request": {"number": "7"}}`, `{"pull_request": {"number": -7}}`} {
		if err := os.WriteFile(path, []byte(event), 0o600); err != nil {
			t.Fatal(err)
		}
		job.Fails(comment, "give --pull-request")
	}
	job.Posts(sdk.Comment{PullRequest: 3, Key: "dev", Markdown: "text"})
	job.Only(3)
	job.Set("GITHUB_EVENT_NAME=schedule", "GITHUB_TOKEN=")
	if job.Posts(comment) {
		t.Error("a scheduled job has a pull request")
	}
}
