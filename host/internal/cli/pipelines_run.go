package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt"
	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/internal/words"
)

func pipelinesRunCommand() *command {
	flags := slices.Concat(commitFlags, []flag{
		{name: "apply", kind: switchFlag, usage: "apply, or with =false only plan (default: true for a push to the deploy branch)"},
		{name: "own-credentials", kind: switchFlag, usage: "run under the credentials of your shell, and assume no role"},
		{name: "oidc-audience", env: own("oidc-audience"), usage: "the `AUDIENCE` of the tokens that GitHub is asked for (default: the one that each cloud expects)"},
		{name: "prefix", aliases: []string{"p"}, env: own("prefix"), usage: "keep the last applied commit, the lease and the history in the environment of this `NAME`"},
		{name: "detailed-exitcode", kind: switchFlag, usage: "exit with 2 if a plan has changes"},
		*findFlag(environmentFlags, "cloud"), *findFlag(workFlags, "jobs"), *findFlag(workFlags, "print-logs"), *findFlag(workFlags, "logs-path"), eventsFlag, reportFlag,
	}, commentFlags)
	return &command{
		name: "run", summary: "plan a pull request, or apply a push to the deploy branch", flags: flags, backend: true,
		examples: []string{"terrace pipelines run", "terrace pipelines run --base HEAD~1 --own-credentials --apply"},
		run: func(ctx context.Context, c *invocation) error {
			began := time.Now().UTC()
			summary, err := openAndRunPipeline(ctx, c)
			if err != nil && summary == nil && ctx.Err() == nil {
				commentOnFailure(ctx, c, began, err)
			}
			return err
		},
	}
}

func openAndRunPipeline(ctx context.Context, c *invocation) (summary *event.Summary, err error) {
	request, err := c.pipelineRequest()
	if err != nil {
		return nil, err
	}
	err = withPipelineEnvironment(ctx, c, func(env *environment.Environment) error {
		access := pipelineAccess(c, env)
		return c.withRepository(ctx, request, func(project *pipelines.Project) error {
			variables, err := project.Withhold(ctx, access)
			if err != nil {
				return err
			}
			summary, err = runPipeline(ctx, c, env, terragrunt.Pipeline{Project: project, Access: access, Env: variables})
			return err
		})
	})
	return summary, err
}

// commentOnFailure replaces an older commit's plan with the reason why this one's run did not start.
func commentOnFailure(ctx context.Context, c *invocation, began time.Time, cause error) {
	summary := &event.Summary{
		Format: event.Format, Command: "pipelines run", Status: event.Failed, Error: cause.Error(), StartedAt: began, FinishedAt: time.Now().UTC(),
	}
	// What can fail here is a mistake in the flags, which the command reports.
	_ = withoutBackend(c, func(env *environment.Environment) error {
		return c.postComment(ctx, env.Plugins, summary, commentTarget{})
	})
}

// withPipelineEnvironment opens a backend only if --prefix names one.
func withPipelineEnvironment(ctx context.Context, c *invocation, work func(*environment.Environment) error) error {
	options := c.environmentOptions(environment.NeedJob)
	options.ConfigPath = ""
	if options.Prefix != "" {
		return c.withOptions(ctx, options, work)
	}
	if c.origins["cloud"] == fromLine {
		return errors.New("--cloud needs --prefix, which names the environment that keeps the records")
	}
	return withoutBackend(c, work)
}

func withoutBackend(c *invocation, work func(*environment.Environment) error) error {
	options := c.environmentOptions(environment.NeedAccount)
	options.ConfigPath, options.Prefix, options.Cloud.Name = "", "", pipelines.OIDCPlugin()
	env, err := environment.OpenPlugins(options, false)
	if err != nil {
		return err
	}
	defer env.Close()
	if err := env.CheckFlags(); err != nil {
		return err
	}
	env.Cloud = ""
	return work(env)
}

func runPipeline(ctx context.Context, c *invocation, env *environment.Environment, what terragrunt.Pipeline) (*event.Summary, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	what.Env = append(what.Env, "TG_AUTH_PROVIDER_CMD="+words.Shell(self)+" "+credentialsCommand().name)
	var summary *event.Summary
	err = c.perform(ctx, env, rolloutUse{
		request: rollout.Request{Kind: rollout.PipelinesRun, Commit: what.Project.Head()}, work: what.Run, reads: !what.Project.Apply && !c.on("json"),
		useSummary: func(finished *event.Summary) error {
			summary = finished
			return nil
		},
	})
	// A comment that was asked for is posted already.
	if summary != nil && !c.asksForComment() {
		err = cmp.Or(err, c.postComment(ctx, env.Plugins, summary, commentTarget{}))
	}
	return summary, err
}
