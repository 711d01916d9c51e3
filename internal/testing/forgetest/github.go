package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// GitHub starts a server with the paths of GitHub Enterprise Server. Its
// tokens are a workflow's.
func GitHub(t testing.TB) *Forge {
	t.Helper()
	summary := filepath.Join(t.TempDir(), "summary.md")
	return (&Forge{Name: "github", User: "github-actions[bot]", Limit: 65_536, dialect: github{summary}}).start(t)
}

// JobSummary returns what the latest job on GitHub wrote to its summary.
func (f *Forge) JobSummary() string {
	f.t.Helper()
	hub, has := f.dialect.(github)
	if !has {
		f.t.Fatalf("%s has no job summary", f.Name)
	}
	content, err := os.ReadFile(hub.summary)
	if err != nil {
		f.t.Fatal(err)
	}
	return string(content)
}

type github struct{ summary string }

func (github) route(f *Forge, mux *http.ServeMux) {
	const repository = "/api/v3/repos/" + Repository
	write := func(w http.ResponseWriter, r *http.Request) { f.write(w, r, http.StatusUnprocessableEntity) }
	mux.HandleFunc("POST "+repository+"/issues/{number}/comments", write)
	mux.HandleFunc("PATCH "+repository+"/issues/comments/{id}", write)
	mux.HandleFunc("GET "+repository+"/issues/{number}/comments", func(w http.ResponseWriter, r *http.Request) {
		f.page(w, r, f.on(number(r.PathValue("number"))), 30)
	})
	mux.HandleFunc("GET "+repository+"/commits/{commit}/pulls", func(w http.ResponseWriter, r *http.Request) {
		// Another pull request that is still open has the commit too.
		pulls := []object{{"number": 9999, "merged_at": nil, "base": object{"ref": "main"}}}
		if merged, found := f.mergeOf(r.PathValue("commit")); found {
			pulls = append(pulls, object{"number": merged, "merged_at": "2026-01-02T03:04:05Z", "base": object{"ref": "main"}, "head": object{"sha": f.heads[merged]}})
		}
		answer(w, http.StatusOK, pulls)
	})
	mux.HandleFunc("POST /api/graphql", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"data": object{"viewer": object{"login": f.User}}})
	})
}

func (github) encode(c *Comment) any {
	return object{"id": c.id, "body": c.Body, "user": object{"login": c.Author}}
}

func (g github) pullRequestEnv(f *Forge, number int, base, head string) []string {
	repository := object{"full_name": Repository}
	event := object{"action": "synchronize", "number": number, "pull_request": object{
		"number": number, "base": object{"ref": "main", "sha": base, "repo": repository}, "head": object{"ref": "change", "sha": head, "repo": repository},
	}}
	return append(g.env(f, "pull_request", event), "GITHUB_SHA="+head, "GITHUB_BASE_REF=main", "GITHUB_HEAD_REF=change",
		fmt.Sprintf("GITHUB_REF=refs/pull/%d/merge", number), fmt.Sprintf("GITHUB_REF_NAME=%d/merge", number))
}

func (g github) pushEnv(f *Forge, branch, before, after string) []string {
	event := object{"ref": "refs/heads/" + branch, "before": before, "after": after}
	return append(g.env(f, "push", event), "GITHUB_SHA="+after, "GITHUB_BASE_REF=", "GITHUB_HEAD_REF=", "GITHUB_REF=refs/heads/"+branch, "GITHUB_REF_NAME="+branch)
}

// env starts a job, with its event in a file and an empty summary.
func (g github) env(f *Forge, name string, event object) []string {
	path := filepath.Join(f.t.TempDir(), "event.json")
	content, err := json.Marshal(event)
	if err != nil {
		f.t.Fatal(err)
	}
	for file, content := range map[string][]byte{path: content, g.summary: nil} {
		if err := os.WriteFile(file, content, 0o600); err != nil {
			f.t.Fatal(err)
		}
	}
	return []string{
		"GITHUB_ACTIONS=true", "GITHUB_TOKEN=" + Token, "GITHUB_SERVER_URL=" + f.URL, "GITHUB_API_URL=" + f.URL + "/api/v3",
		"GITHUB_REPOSITORY=" + Repository, "GITHUB_RUN_ID=42", "GITHUB_EVENT_NAME=" + name, "GITHUB_EVENT_PATH=" + path, "GITHUB_STEP_SUMMARY=" + g.summary,
	}
}
