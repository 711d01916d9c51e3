package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// terragruntConfig is what terrace needs of `terragrunt render`.
type terragruntConfig struct {
	Tool       string `json:"terraform_binary"`
	Engine     *struct{}
	Exclude    Exclusion
	Dependency map[string]dependency
	Terraform  struct {
		BeforeHooks    map[string]hook           `json:"before_hook"`
		AfterHooks     map[string]hook           `json:"after_hook"`
		ExtraArguments map[string]extraArguments `json:"extra_arguments"`
	}
}

// Exclusion is an exclude block.
type Exclusion struct {
	If           bool     `json:"if"`
	Actions      []string `json:"actions"`
	Dependencies bool     `json:"exclude_dependencies"`
}

// ExcludedByBlock is the reason why such a unit is not run.
const ExcludedByBlock = "its exclude block says so"

// Covers says whether the block keeps its unit from a command.
func (e Exclusion) Covers(command string) bool {
	return e.If && slices.ContainsFunc(e.Actions, func(action string) bool {
		return strings.EqualFold(action, command) || action == "all" || action == "all_except_output"
	})
}

type hook struct{ Commands, Execute []string }

type extraArguments struct {
	Commands, Arguments []string
	Required            []string          `json:"required_var_files"`
	Optional            []string          `json:"optional_var_files"`
	Env                 map[string]string `json:"env_vars"`
}

// readConfig refuses a unit that cannot be run as Terragrunt would run it.
func (g *Terragrunt) readConfig(ctx context.Context) error {
	if g.unit.Plain {
		return nil
	}
	if err := g.render(ctx, &g.config); err != nil {
		// The preview then fails with a better message, or shows a plan that is not applied.
		g.mocked = fmt.Errorf("read the unit's configuration: %w", err)
		return context.Cause(ctx)
	}
	// The block may have taken credentials or outputs to decide.
	if g.job.ReadOnly && g.config.Exclude.Covers("plan") || !g.job.ReadOnly && g.config.Exclude.Covers(g.command) {
		return NotRun(ExcludedByBlock)
	}
	if err := g.config.check(); err != nil {
		return err
	}
	// Before the plan, so that outputs that appear meanwhile cannot hide a mock in it.
	if !g.job.ReadOnly {
		g.mocked = g.findMocks(ctx)
	}
	return nil
}

func (g *Terragrunt) render(ctx context.Context, into *terragruntConfig, flags ...string) error {
	printed, err := quietly(ctx, g.program(), append([]string{"render", "--json"}, flags...)...)
	if err != nil {
		return err
	}
	return json.Unmarshal(printed, into)
}

func (c terragruntConfig) check() error {
	if c.Engine != nil {
		return errors.New("this unit has an engine block, and terrace cannot hold an engine's apply back until the plan is approved; remove the block")
	}
	forPlan, forApply := c.givesVariables("plan", "apply"), c.givesVariables("apply", "plan")
	if forPlan != "" && forApply == "" {
		return fmt.Errorf("extra_arguments %q gives variables to plan and not to apply, so `terragrunt apply` would not do what the plan shows; add \"apply\" to its commands", forPlan)
	}
	return nil
}

// hasHooksBefore also counts the hooks of a plan, which may make what it reads or refuse what it does.
func (c terragruntConfig) hasHooksBefore(command string) bool {
	runsFor := func(hooks map[string]hook, command string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(hooks)), func(h hook) bool { return slices.Contains(h.Commands, command) })
	}
	return runsFor(c.Terraform.BeforeHooks, command) || runsFor(c.Terraform.BeforeHooks, "plan") || runsFor(c.Terraform.AfterHooks, "plan")
}

// choosesWorkspace says whether a hook may do so, as with `tofu workspace select`.
func (c terragruntConfig) choosesWorkspace() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.Terraform.BeforeHooks)), func(h hook) bool {
		return strings.Contains(strings.Join(h.Execute, " "), "workspace")
	})
}

// blocksFor names the extra_arguments that one command gets and another does not.
func (c terragruntConfig) blocksFor(command, other string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Terraform.ExtraArguments)), func(name string) bool {
		commands := c.Terraform.ExtraArguments[name].Commands
		return !slices.Contains(commands, command) || slices.Contains(commands, other)
	})
}

// givesVariables names one of blocksFor that sets variables, or is empty.
func (c terragruntConfig) givesVariables(command, other string) string {
	for _, name := range c.blocksFor(command, other) {
		block := c.Terraform.ExtraArguments[name]
		parsed, _ := parseOptions(block.Arguments) // The plan reports that.
		inEnv := slices.ContainsFunc(slices.Collect(maps.Keys(block.Env)), func(variable string) bool { return strings.HasPrefix(variable, "TF_VAR_") })
		if inEnv || len(parsed.only(variableOptions))+len(block.Required)+len(block.Optional) > 0 {
			return name
		}
	}
	return ""
}

// onlyFor returns the arguments and the variables of blocksFor. dir is the unit's.
func (c terragruntConfig) onlyFor(command, other, dir string) (args, env []string) {
	for _, name := range c.blocksFor(command, other) {
		block := c.Terraform.ExtraArguments[name]
		args = append(args, block.Arguments...)
		for _, file := range block.Required {
			args = append(args, "-var-file="+file)
		}
		for _, file := range block.Optional {
			if _, err := os.Stat(from(dir, file)); err == nil {
				args = append(args, "-var-file="+file)
			}
		}
		for variable, value := range block.Env {
			env = append(env, variable+"="+value)
		}
	}
	return args, env
}

// from resolves a path that may be relative.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// quietly returns a command's JSON. It logs nothing.
func quietly(ctx context.Context, t *tofu, args ...string) ([]byte, error) {
	var printed, discarded bytes.Buffer
	said := &transcript{job: &Job{Secrets: t.job.Secrets, Log: &discarded}}
	if _, err := t.runTranscribed(ctx, command{args: args}, &printed, said); err != nil {
		return nil, err
	}
	object := largestObject(printed.Bytes())
	if object == nil {
		return nil, fmt.Errorf("%s %s printed no JSON", t.name, args[0])
	}
	return object, nil
}

// largestObject finds JSON that hooks, init or warnings have printed lines around.
func largestObject(printed []byte) (largest json.RawMessage) {
	for rest := printed; len(rest) > 0; {
		var object json.RawMessage
		if rest[0] == '{' && json.NewDecoder(bytes.NewReader(rest)).Decode(&object) == nil && len(object) > len(largest) {
			largest = object
		}
		_, rest, _ = bytes.Cut(rest[len(object):], []byte("\n"))
	}
	return largest
}
