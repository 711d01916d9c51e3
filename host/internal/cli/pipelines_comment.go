package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/removals"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/publish/notify"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/sdk"
)

var errInTrain = errors.New("a merge train leaves the comment as it was reviewed")

// pipelineComments are those of the pull requests into a branch.
type pipelineComments struct {
	c       *invocation
	plugins *plugin.Host
	branch  string
}

func (p pipelineComments) merged(ctx context.Context, commit string) (sdk.Merged, error) {
	if p.c.forge() == "" {
		return sdk.Merged{}, errors.New("this is neither GitHub Actions nor GitLab CI, and there is no --forge")
	}
	forge, err := p.plugins.Commenter(ctx, p.c.forge())
	if err != nil {
		return sdk.Merged{}, err
	}
	key := commentKey(p.c, &event.Summary{Command: string(rollout.PipelinesRun)})
	return notify.Merged(ctx, forge, sdk.MergedQuery{Repository: p.c.text("repository"), Commit: commit, Branch: p.branch, Key: key})
}

// lead returns the list of removals for a run's comment. A plan that ends after the decision to merge must not write one.
func (p pipelineComments) lead(ctx context.Context, project *pipelines.Project, summary *event.Summary) (string, error) {
	trigger := project.Trigger()
	switch {
	case trigger.Pushed:
		return p.reviewed(ctx, project.Head()), nil
	case trigger.InTrain:
		return "", errInTrain
	case project.Apply || summary.Command != string(rollout.PipelinesRun):
		return "", nil
	}
	list := removals.List{Commit: project.ProposedHead(ctx)}
	if trigger.Proposed || p.c.chosen("pull-request") {
		// A forge that does not answer takes no comment either, and that is reported.
		merged, _ := p.merged(context.WithoutCancel(ctx), list.Commit)
		if merged.Head == list.Commit {
			return "", fmt.Errorf("pull request %d is merged already, and its comment stays as it was then", merged.PullRequest)
		}
	}
	for _, step := range summary.Steps {
		list.Lines = append(list.Lines, removals.Of(step.Name, step.Plan)...)
	}
	return list.Markdown(), nil
}

// reviewed carries a merged pull request's list over into the result that replaces its plan, since a later run may need it.
func (p pipelineComments) reviewed(ctx context.Context, commit string) string {
	// The comment reports a forge that does not answer. Without the list, removals wait.
	merged, _ := p.merged(context.WithoutCancel(ctx), commit)
	list, found := removals.Parse(merged.Markdown)
	if !found {
		return ""
	}
	return list.Markdown()
}

// commentOnFailure replaces an older commit's plan with the reason why this one's run did not start.
func commentOnFailure(ctx context.Context, c *invocation, summary *event.Summary) {
	trigger, _ := pipelines.ReadTrigger(c.app.Getenv) // That may be the failure.
	// What can fail here is a mistake in the flags, which the command reports.
	_ = withoutBackend(c, func(env *environment.Environment) error {
		return c.postComment(ctx, env.Plugins, summary, func(*event.Summary) (string, error) {
			switch {
			case trigger.InTrain:
				return "", errInTrain
			case trigger.Pushed:
				return pipelineComments{c, env.Plugins, trigger.Branch}.reviewed(ctx, trigger.Head), nil
			}
			return "", nil
		})
	})
}
