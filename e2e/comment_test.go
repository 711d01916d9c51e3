package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/forgetest"
)

// reviewedOn puts the machine in a job for pull request 7.
func (w *world) reviewedOn(forge *forgetest.Forge) {
	w.addToPluginPath(fmt.Sprintf("./plugins/notifiers/%s/cmd/terrace-plugin-%[1]s", forge.Name))
	w.env = append(w.env, forge.PullRequest(7, forgetest.Base, forgetest.Head)...)
}

func TestAPlanOf2000ResourcesPostsItsComment(t *testing.T) {
	w, forge := newWorld(t), forgetest.GitHub(t)
	w.reviewedOn(forge)
	w.configure(step("big", "app", "items: 2000"), step("small", "other", "value: 'is "+forgetest.Token+"'"))
	forge.Fail(forgetest.Fault{Method: http.MethodPost, Status: http.StatusBadGateway, Late: true})
	w.exits(2, "plan", "--comment", "--detailed-exitcode").says("in a comment").omits("warning")

	comment, summary := forge.Only(7).Body, forge.JobSummary()
	expect.Text(t, "the comment", comment, "| <code>big</code> | **changes** | 2000 to add", "cut here", "<summary><code>small</code>", "This report is cut")
	expect.Text(t, "the job summary", summary, "terraform_data.item[1999]")
	if strings.Contains(comment+summary, forgetest.Token) || strings.Contains(summary, "is cut") {
		t.Error("the token is shown, or the job summary is cut")
	}

	// A fork's job cannot comment, and a forge that asks for an hour is not waited for.
	w.configure(step("small", "other", ""))
	w.env = append(w.env, "GITHUB_TOKEN="+forgetest.ReadOnlyToken)
	w.ok("plan", "--comment").says("warning: no comment was posted on github", "fork")
	forge.Fail(forgetest.Fault{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}})
	w.ok("plan", "--comment").says("rate limit", "1h0m0s")
	expect.Equal(t, "the comment", forge.Only(7).Body, comment)
}

func TestAPinnedPluginKeepsOneCommentForEachEnvironment(t *testing.T) {
	w, forge := newWorld(t), forgetest.GitLab(t)
	w.configureWith("plugins: {gitlab: '>= 0.1'}", step("net", "app", "value: one"))
	w.exits(1, "plan", "--pull-request", "7").says("--forge")
	w.reviewedOn(forge)
	w.ok("plugin", "lock").says("gitlab")
	w.ok("plan", "--comment")
	expect.Text(t, "the comment", forge.Only(7).Body, `"one"`)

	w.configure(step("net", "app", "items: many"))
	w.exits(1, "plan", "--comment")
	expect.Text(t, "the comment", forge.Only(7).Body, "1 step failed")

	w.configure(step("net", "app", ""))
	w.ok("plan", "--comment=false", "--pull-request", "7").omits("comment")
	w.write("config.yaml", strings.Replace(w.read(w.dir+"/config.yaml"), "prefix: dev", "prefix: prod", 1))
	w.ok("plan", "--forge", "gitlab", "--repository", forgetest.Repository, "--pull-request", "7")
	if comments := forge.Comments(7); len(comments) != 2 || comments[0].Edits != 1 || !strings.Contains(comments[1].Body, "<code>prod</code>") {
		t.Errorf("got %+v", comments)
	}

	w.configureWith("notifications: [{name: review, gitlab: {}}]", step("net", "app", ""))
	w.exits(1, "validate").says("config.yaml:5", "takes no notifications", "--comment")
}
