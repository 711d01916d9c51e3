package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/publish/notify"
	"github.com/terrace-iac/terrace/sdk"
)

func provisionCommand() *command {
	return &command{
		name: "provision", alias: "pr", group: groupCloud, summary: "run a pipeline's entrypoint, and stream its log to a wrapper_url",
		details: "For pipelines made for the Infralib agent; terrace's own runs and jobs stream without it. It needs\n" +
			"no environment, and exits with 1 if the entrypoint fails.",
		examples: []string{"terrace provision --step net --command plan --entrypoint ./plan.sh"},
		flags: []flag{
			{name: "wrapper-config", aliases: []string{"wc"}, env: legacy("wrapper-config"), secret: true, usage: "the `YAML` of an api notifier's settings; without it nothing is streamed"},
			{name: "campaign-id", env: legacy("campaign-id"), usage: "the campaign's `ID`; without it, or with none, nothing is streamed"},
			{name: "pipeline-index", env: legacy("pipeline-index"), usage: "the release's `NUMBER` in the campaign"},
			{name: "step", env: []string{"INFRALIB_STEP"}, usage: "the step's `NAME`"},
			{name: "prefix-step", env: []string{"TF_VAR_prefix"}, usage: "`PREFIX-STEP`, by which the plan is found"},
			{name: "command", env: []string{"COMMAND"}, usage: "`WHAT` the entrypoint does: plan, apply, plan-destroy, apply-destroy, or one of them after argocd-"},
			{name: "entrypoint", env: []string{"INFRALIB_ENTRYPOINT"}, fallback: "entrypoint-core.sh", usage: "the `PROGRAM` to run"},
			{name: "insecure", aliases: []string{"i"}, kind: switchFlag, env: []string{"INSECURE"}, usage: "stream without TLS"},
		},
		run: provision,
	}
}

var provisionedCommand = regexp.MustCompile(`^(argocd-)?(plan|apply)(-destroy)?$`)

func provision(ctx context.Context, c *invocation) error {
	wrapper, err := notify.ParseWrapper("--wrapper-config", c.text("wrapper-config"), c.on("insecure"), c.secrets)
	if err != nil {
		return err
	}
	// A variable of CodePipeline cannot be empty by default.
	if campaign := c.text("campaign-id"); wrapper == nil || campaign == "" || campaign == "none" {
		_, err := c.runEntrypoint(ctx, func(string) {})
		return err
	}
	options := c.environmentOptions(environment.NeedAccount)
	plugins, err := plugin.NewHost(plugin.Options{Dirs: options.PluginDirs, Home: options.Home, Logger: options.Logger, Mask: c.secrets.String})
	if err != nil {
		return err
	}
	defer plugins.Close()
	var log *notify.Log
	task, err := provisionedTask(c)
	if err == nil {
		log, err = wrapper.Follow(ctx, plugins, task)
	}
	if _, mistaken := errors.AsType[diag.List](err); mistaken {
		return err
	} else if err != nil {
		c.warn("the log is not streamed: " + err.Error())
		_, err := c.runEntrypoint(ctx, func(string) {})
		return err
	}
	return provisionWith(ctx, c, log)
}

func provisionWith(ctx context.Context, c *invocation, log *notify.Log) error {
	exitCode, err := c.runEntrypoint(ctx, log.Line)
	switch {
	case err != nil:
		log.End(exitCode, c.secrets.String(err.Error()), nil)
	case c.text("command") == "plan":
		log.End(0, "", provisionedPlan(c))
	default:
		log.End(0, "", nil)
	}
	if lost := log.Wait(); lost != nil {
		c.warn("the wrapper missed all or part of the log: " + lost.Error())
	}
	return err
}

func provisionedTask(c *invocation) (sdk.Task, error) {
	parts := provisionedCommand.FindStringSubmatch(c.text("command"))
	if parts == nil {
		return sdk.Task{}, fmt.Errorf("--command is %q, and none of plan, apply, plan-destroy and apply-destroy, with or without argocd-", c.text("command"))
	}
	index, _ := strconv.ParseInt(c.text("pipeline-index"), 10, 32) // What is no number counts as 0.
	task := sdk.Task{RunID: c.text("campaign-id"), Release: int(index), Step: c.text("step"), StepType: config.TypeTerraform, Apply: parts[2] == "apply", Destroy: parts[3] != ""}
	if parts[1] != "" {
		task.StepType = config.TypeArgoCD
	}
	return task, nil
}

// provisionedPlan looks where the Infralib base images leave a plan's JSON. It is nil if there is none.
func provisionedPlan(c *invocation) *plan.Plan {
	bases, name := []string{"/project", "/tmp/project"}, c.text("prefix-step")
	if base := c.app.Getenv("CODEBUILD_SRC_DIR"); base != "" {
		bases = []string{base}
	}
	var cause error
	for _, base := range bases {
		content, err := os.ReadFile(filepath.Join(base, "steps", name, name+"-plan.json"))
		if err == nil {
			var planned *plan.Plan
			planned, cause = plan.FromJSON(content, c.secrets)
			if cause == nil {
				return planned
			}
			break
		}
		cause = cmp.Or(cause, err)
	}
	c.warn("no plan summary is sent: " + cause.Error())
	return nil
}
