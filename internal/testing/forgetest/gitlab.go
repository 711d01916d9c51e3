package forgetest

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"testing"
)

// GitLab starts a server that fails the test for a note with a line that could be a quick action.
func GitLab(t testing.TB) *Forge {
	t.Helper()
	return (&Forge{Name: "gitlab", User: "project_7_bot", Limit: 1_000_000, dialect: gitlab{}}).start(t)
}

type gitlab struct{}

var quickAction = regexp.MustCompile(`(?m)^/\w+`)

func (gitlab) route(f *Forge, mux *http.ServeMux) {
	project := "/api/v4/projects/" + url.PathEscape(Repository)
	notes := project + "/merge_requests/{number}/notes"
	write := func(w http.ResponseWriter, r *http.Request) {
		if note := f.write(w, r, http.StatusBadRequest); note != nil && quickAction.MatchString(note.Body) {
			f.t.Errorf("a note has the quick action %s", quickAction.FindString(note.Body))
		}
	}
	mux.HandleFunc("POST "+notes, write)
	mux.HandleFunc("PUT "+notes+"/{id}", write)
	mux.HandleFunc("GET "+notes, func(w http.ResponseWriter, r *http.Request) {
		newestFirst := f.on(number(r.PathValue("number")))
		slices.Reverse(newestFirst)
		f.page(w, r, newestFirst, 20)
	})
	mux.HandleFunc("GET "+project+"/repository/commits/{commit}/merge_requests", func(w http.ResponseWriter, r *http.Request) {
		// Another merge request that is still open has the commit too.
		requests := []object{{"iid": 9999, "state": "opened", "target_branch": "main"}}
		if merged, found := f.mergeOf(r.PathValue("commit")); found {
			requests = append(requests, object{"iid": merged, "state": "merged", "target_branch": "main", "sha": f.heads[merged]})
		}
		answer(w, http.StatusOK, requests)
	})
	mux.HandleFunc("GET /api/v4/user", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"id": 70, "username": f.User})
	})
}

func (gitlab) encode(c *Comment) any {
	return object{"id": c.id, "body": c.Body, "system": false, "author": object{"username": c.Author}}
}

func (g gitlab) pullRequestEnv(f *Forge, number int, base, head string) []string {
	return append(g.env(f, "merge_request_event", head), fmt.Sprint("CI_MERGE_REQUEST_IID=", number), "CI_MERGE_REQUEST_PROJECT_PATH="+Repository,
		"CI_MERGE_REQUEST_DIFF_BASE_SHA="+base, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main", "CI_COMMIT_BRANCH=")
}

func (g gitlab) pushEnv(f *Forge, branch, before, after string) []string {
	return append(g.env(f, "push", after), "CI_COMMIT_BRANCH="+branch, "CI_COMMIT_BEFORE_SHA="+before, "CI_MERGE_REQUEST_IID=")
}

func (gitlab) env(f *Forge, source, commit string) []string {
	return []string{
		"GITLAB_CI=true", "GITLAB_TOKEN=" + Token, "CI_SERVER_URL=" + f.URL, "CI_API_V4_URL=" + f.URL + "/api/v4", "CI_PROJECT_PATH=" + Repository,
		"CI_JOB_URL=" + f.URL + "/" + Repository + "/-/jobs/42", "CI_PIPELINE_SOURCE=" + source, "CI_COMMIT_SHA=" + commit,
	}
}
