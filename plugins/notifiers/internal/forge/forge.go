// Package forge keeps one comment on a pull request, through the REST API that
// a Dialect describes.
package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/terrace-iac/terrace/plugins/notifiers/internal/web"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// markerForm starts a comment. Its number is the version of this form.
	markerForm = "<!-- terrace comment 1 %s -->"
	// ownRoom is kept for the marker and the footer.
	ownRoom = 1000
)

// Job is what the CI's variables say.
type Job struct {
	Repository string
	// PullRequest is 0 unless the job is for one.
	PullRequest int
	// Commit is the head of the pull request, or else the job's own.
	Commit string
	// PushedBranch is empty unless the job is for a push.
	PushedBranch string
	URL          string
}

// Note is a comment that is there. GitHub gives its User, and GitLab its Author.
type Note struct {
	ID     int64
	Body   string
	User   struct{ Login string }
	Author struct{ Username string }
}

// Routes are where a pull request's comments are, below the API's URL.
type Routes struct {
	// Comments lists them and adds one.
	Comments string
	// Edit takes a comment's ID after it, with EditMethod.
	Edit, EditMethod string
}

// Dialect is what differs between forges.
type Dialect interface {
	Job() (Job, error)
	Routes(repository string, pullRequest int) Routes
	// MergeOf returns the pull request that brought the job's commit to its branch, if any, without its comment.
	MergeOf(ctx context.Context, api *API, job Job) (sdk.Merged, error)
	// Wrote says whether the token's own user is a note's author.
	Wrote(ctx context.Context, api *API, note Note) (bool, error)
}

// Forge is a [sdk.CommentReader].
type Forge struct {
	Dialect
	// Limit is the most bytes in a comment.
	Limit int
	// URLVariable and TokenVariable name environment variables.
	URLVariable, DefaultURL, TokenVariable string
	// TokenFix says what kind of token is needed.
	TokenFix string
}

// Open refuses an entry under a config's notifications.
func (Forge) Open(context.Context, sdk.Settings) (sdk.Receiver, error) {
	return nil, sdk.Problems{{
		Message: "this notifier comments on pull requests, and takes no notifications",
		Fix:     "remove the entry and run `terrace plan --comment`; to pin the plugin, list it under plugins:",
	}}
}

// CommentLimit is that of [sdk.Commenter].
func (f Forge) CommentLimit(context.Context) (int, error) { return f.Limit - ownRoom, nil }

// Comment is that of [sdk.Commenter].
func (f Forge) Comment(ctx context.Context, comment sdk.Comment) (bool, error) {
	job, err := f.locate(comment)
	if err != nil {
		return false, err
	}
	if job.PullRequest == 0 && job.PushedBranch == "" {
		return false, nil
	}
	api, err := f.connect()
	if err != nil {
		return false, err
	}
	if job.PullRequest == 0 {
		merged, err := f.MergeOf(ctx, api, job)
		if err != nil || merged.PullRequest == 0 {
			return false, f.explain(err, job)
		}
		job.PullRequest = merged.PullRequest
	}
	marker, routes := fmt.Sprintf(markerForm, comment.Key), f.Routes(job.Repository, job.PullRequest)
	earlier, err := f.find(ctx, api, routes, marker)
	if err != nil {
		return false, f.explain(err, job)
	}
	body := map[string]string{"body": marker + "\n\n" + comment.Markdown + footer(job)}
	if earlier.ID != 0 {
		err = api.Call(ctx, routes.EditMethod, fmt.Sprint(routes.Edit, earlier.ID), body, new(Note))
	}
	// Somebody may have deleted it since it was listed.
	if earlier.ID == 0 || errors.Is(err, web.Refusal(http.StatusNotFound)) {
		err = api.Call(ctx, http.MethodPost, routes.Comments, body, new(Note))
	}
	return err == nil, f.explain(err, job)
}

// Merged is that of [sdk.CommentReader].
func (f Forge) Merged(ctx context.Context, query sdk.MergedQuery) (sdk.Merged, error) {
	job, err := f.Job()
	job = Job{Repository: cmp.Or(query.Repository, job.Repository), Commit: query.Commit, PushedBranch: query.Branch}
	if err := cmp.Or(err, checkRepository(job.Repository)); err != nil {
		return sdk.Merged{}, err
	}
	api, err := f.connect()
	if err != nil {
		return sdk.Merged{}, err
	}
	merged, err := f.MergeOf(ctx, api, job)
	if err != nil || merged.PullRequest == 0 {
		return merged, f.explain(err, job)
	}
	marker := fmt.Sprintf(markerForm, query.Key)
	note, err := f.find(ctx, api, f.Routes(job.Repository, merged.PullRequest), marker)
	merged.Markdown = strings.TrimLeft(strings.TrimPrefix(note.Body, marker), "\r\n")
	return merged, f.explain(err, job)
}

var repositoryPath = regexp.MustCompile(`^[\w.+-]+(/[\w.+-]+)+$`)

// locate lets what was named by hand replace what the CI says.
func (f Forge) locate(comment sdk.Comment) (Job, error) {
	job, err := f.Job()
	if comment.Repository != "" && !strings.EqualFold(comment.Repository, job.Repository) {
		job = (Job{Repository: comment.Repository})
		if comment.PullRequest == 0 {
			return job, errors.New("--repository is not this job's own, so give --pull-request too")
		}
	}
	if comment.PullRequest != 0 {
		job.PullRequest, err = comment.PullRequest, nil
	}
	return job, cmp.Or(err, checkRepository(job.Repository))
}

func checkRepository(path string) error {
	switch {
	case path == "":
		return errors.New("the CI's variables name no repository; give --repository and --pull-request")
	case !repositoryPath.MatchString(path) || slices.Contains(strings.Split(path, "/"), ".."):
		return errors.New("the repository is no path such as acme/infra; correct --repository")
	}
	return nil
}

func (f Forge) connect() (*API, error) {
	var check web.Checker
	address := cmp.Or(os.Getenv(f.URLVariable), f.DefaultURL)
	base := check.SecureURL(address, "give the API's address, such as "+f.DefaultURL, "$"+f.URLVariable)
	token := check.Required(os.Getenv(f.TokenVariable), f.TokenFix, "$"+f.TokenVariable)
	if !httpguts.ValidHeaderFieldValue(token) {
		check.Report("is more than one line", f.TokenFix, "$"+f.TokenVariable)
	}
	return &API{URL: strings.TrimRight(base.String(), "/"), token: token}, check.Err()
}

// find returns the comment to update, or none. Anybody can copy a
// marker, and a plan can quote one, so its author and its place count too.
func (f Forge) find(ctx context.Context, api *API, routes Routes, marker string) (Note, error) {
	for note, err := range List[Note](ctx, api, routes.Comments) {
		if err != nil {
			return Note{}, err
		}
		if !strings.HasPrefix(note.Body, marker) {
			continue
		}
		own, err := f.Wrote(ctx, api, note)
		if err != nil {
			return Note{}, err
		}
		if own {
			return note, nil
		}
	}
	return Note{}, nil
}

func (f Forge) explain(err error, job Job) error {
	switch refusal, _ := errors.AsType[web.Refusal](err); refusal {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w: $%s is wrong or has expired; %s", err, f.TokenVariable, f.TokenFix)
	case http.StatusForbidden:
		return fmt.Errorf("%w: $%s may not comment there, as is usual for a fork; otherwise %s", err, f.TokenVariable, f.TokenFix)
	case http.StatusNotFound:
		return fmt.Errorf("%w: check that the pull request is in %s, that $%s can see it, and $%s", err, job.Repository, f.TokenVariable, f.URLVariable)
	}
	return err
}

var (
	commitID  = regexp.MustCompile(`^[0-9a-f]{40,64}$`)
	plainLink = regexp.MustCompile(`^https?://[\w.:/+-]{1,500}$`)
)

// footer lets a reader tell a result that is out of date, and find what was cut.
func footer(job Job) (text string) {
	if commitID.MatchString(job.Commit) {
		text += " For commit `" + job.Commit[:12] + "`."
	}
	if plainLink.MatchString(job.URL) {
		text += " [Open the job](" + job.URL + ")."
	}
	if text == "" {
		return ""
	}
	return "\n" + text[1:] + "\n"
}
