// Package forgetest serves the comment APIs of GitHub and GitLab on loopback,
// with their tokens, paging and size limits.
package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

// What every forge here knows.
const (
	Repository = "acme/infra"
	// Token may comment. ReadOnlyToken is the same user's, as a fork's job gets it.
	Token         = "planted-forge-token"
	ReadOnlyToken = "planted-read-only-token"
)

// Comment is one on a pull request.
type Comment struct {
	Author, Body string
	// Edits counts its updates.
	Edits int

	id, pullRequest int
}

// Forge is a server with one repository, in which every pull request exists.
type Forge struct {
	// Name is its plugin's.
	Name string
	// User owns the tokens.
	User string
	// Limit is the most characters in a comment.
	Limit int
	// URL is the server's, without the API's path.
	URL string

	t       testing.TB
	dialect dialect

	mu       sync.Mutex
	comments []*Comment
	// merges has the pull request of each commit on main.
	merges map[string]int
	merged []int
	// heads has the last commit of each pull request.
	heads  map[int]string
	faults []Fault
}

// dialect is what differs between the forges.
type dialect interface {
	route(f *Forge, mux *http.ServeMux)
	encode(comment *Comment) any
	pullRequestEnv(f *Forge, number int, base, head string) []string
	pushEnv(f *Forge, branch, before, after string) []string
}

// Fault replaces the answer to one request.
type Fault struct {
	// Method, if set, lets other requests pass first.
	Method string
	Status int
	Header http.Header
	Body   string
	// Late lets the request have its effect all the same.
	Late bool
}

func (f *Forge) start(t testing.TB) *Forge {
	mux := http.NewServeMux()
	f.t, f.merges, f.heads = t, map[string]int{}, map[int]string{}
	f.dialect.route(f, mux)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if token := tokenOf(r); token != Token && token != ReadOnlyToken {
			refuse(w, http.StatusUnauthorized, "Bad credentials")
			return
		}
		if len(f.faults) == 0 || cmp.Or(f.faults[0].Method, r.Method) != r.Method {
			mux.ServeHTTP(w, r)
			return
		}
		fault := f.faults[0]
		f.faults = f.faults[1:]
		if fault.Late {
			mux.ServeHTTP(httptest.NewRecorder(), r)
		}
		for name, values := range fault.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(fault.Status)
		fmt.Fprint(w, fault.Body)
	}))
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// PullRequest returns the variables of a job for a pull request into main, as NAME=VALUE.
func (f *Forge) PullRequest(number int, base, head string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heads[number] = head
	return f.dialect.pullRequestEnv(f, number, base, head)
}

// Push returns the variables of a job for a push.
func (f *Forge) Push(branch, before, after string) []string {
	return f.dialect.pushEnv(f, branch, before, after)
}

// Merge records that a pull request brought a commit to main.
func (f *Forge) Merge(pullRequest int, commit string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.merges[commit] = pullRequest
	f.merged = append(f.merged, pullRequest)
}

// mergeOf also finds a merged pull request by its own last commit, as both forges do.
func (f *Forge) mergeOf(commit string) (pullRequest int, found bool) {
	if i := slices.IndexFunc(f.merged, func(number int) bool { return f.heads[number] == commit }); i >= 0 {
		return f.merged[i], true
	}
	pullRequest, found = f.merges[commit]
	return pullRequest, found
}

// Add writes a comment as anybody.
func (f *Forge) Add(pullRequest int, author, body string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(pullRequest, author, body)
}

// Comments returns those of a pull request, oldest first.
func (f *Forge) Comments(pullRequest int) (comments []Comment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, comment := range f.on(pullRequest) {
		comments = append(comments, *comment)
	}
	return comments
}

// Only returns the comment of a pull request that must have exactly one.
func (f *Forge) Only(pullRequest int) Comment {
	f.t.Helper()
	comments := f.Comments(pullRequest)
	if len(comments) != 1 {
		f.t.Fatalf("pull request %d on %s has %d comments, want 1", pullRequest, f.Name, len(comments))
	}
	return comments[0]
}

// Fail queues faults, each for one request.
func (f *Forge) Fail(faults ...Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = append(f.faults, faults...)
}

func (f *Forge) add(pullRequest int, author, body string) *Comment {
	comment := &Comment{Author: author, Body: body, id: len(f.comments) + 1, pullRequest: pullRequest}
	f.comments = append(f.comments, comment)
	return comment
}

func (f *Forge) on(pullRequest int) []*Comment {
	return slices.DeleteFunc(slices.Clone(f.comments), func(c *Comment) bool { return c.pullRequest != pullRequest })
}

// page answers with the part of comments that the query asks for.
func (f *Forge) page(w http.ResponseWriter, r *http.Request, comments []*Comment, defaultSize int) {
	size := min(cmp.Or(number(r.FormValue("per_page")), defaultSize), 100)
	page := cmp.Or(number(r.FormValue("page")), 1)
	if page*size < len(comments) {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?per_page=%d&page=%d>; rel="next"`, f.URL, r.URL.EscapedPath(), size, page+1))
	}
	items := []any{}
	for _, comment := range comments[min((page-1)*size, len(comments)):min(page*size, len(comments))] {
		items = append(items, f.dialect.encode(comment))
	}
	answer(w, http.StatusOK, items)
}

// write adds a comment, or edits the one that the path names. Like a
// maintainer's, the token may edit anybody's.
func (f *Forge) write(w http.ResponseWriter, r *http.Request, invalid int) *Comment {
	var sent struct{ Body string }
	err := json.NewDecoder(r.Body).Decode(&sent)
	id := number(r.PathValue("id"))
	switch {
	case tokenOf(r) == ReadOnlyToken:
		refuse(w, http.StatusForbidden, "Resource not accessible by integration")
	case err != nil || sent.Body == "" || utf8.RuneCountInString(sent.Body) > f.Limit:
		refuse(w, invalid, "the body is missing or too long")
	case r.Method == http.MethodPost:
		comment := f.add(number(r.PathValue("number")), f.User, sent.Body)
		answer(w, http.StatusCreated, f.dialect.encode(comment))
		return comment
	case id < 1 || id > len(f.comments):
		refuse(w, http.StatusNotFound, "Not Found")
	default:
		comment := f.comments[id-1]
		comment.Body, comment.Edits = sent.Body, comment.Edits+1
		answer(w, http.StatusOK, f.dialect.encode(comment))
		return comment
	}
	return nil
}

func tokenOf(r *http.Request) string {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return token
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return max(n, 0)
}

// object is a JSON object.
type object map[string]any

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have left.
}

func refuse(w http.ResponseWriter, status int, message string) {
	answer(w, status, object{"message": message})
}
