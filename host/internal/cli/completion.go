package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/cli/completion"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

func completionCommand() *command {
	return &command{
		name: "completion", group: groupSetup, args: "SHELL [WORD...]", summary: "print a completion script for bash, zsh or fish",
		details: "It completes commands, flags and their choices, and the steps of the config on disk. The script\n" +
			"calls this command with the words typed so far after --, and gets what the last could become.",
		examples: []string{"terrace completion bash > ~/.local/share/bash-completion/completions/terrace", "terrace completion fish | source"},
		flags:    []flag{jsonFlag},
		run:      complete,
	}
}

type completionScript struct {
	Format int    `json:"format"`
	Shell  string `json:"shell"`
	Script string `json:"script"`
}

type completions struct {
	Format     int                    `json:"format"`
	Candidates []completion.Candidate `json:"candidates"`
}

func complete(_ context.Context, c *invocation) error {
	shell, words := c.args[0], c.args[1:]
	script, err := completion.Script(shell)
	if err != nil {
		return err
	}
	if len(words) == 0 {
		return show(c, completionScript{event.Format, shell, script}, func(s view.Screen, _ completionScript) { fmt.Fprint(s, script) })
	}
	configPath, _ := findFlag(environmentFlags, "config").fromVariable(c.app.Getenv)
	root := completion.Command{Flags: completableFlags(slices.Concat(commonFlags, environmentFlags)), Subcommands: completable(commands())}
	result := completions{event.Format, append([]completion.Candidate{}, completion.Complete(root, words, configPath.text)...)}
	return show(c, result, func(s view.Screen, result completions) {
		for _, candidate := range result.Candidates {
			s.Line(view.Plain, "%s", strings.TrimSpace(candidate.Word+"\t"+candidate.Description))
		}
	})
}

func completable(commands []*command) (all []completion.Command) {
	for _, c := range commands {
		one := completion.Command{Names: strings.Fields(c.name + " " + c.alias), Summary: c.summary, Subcommands: completable(c.subcommands)}
		one.Flags = completableFlags(c.offeredFlags())
		one.Argument = completion.Values{Steps: strings.HasPrefix(c.args, "STEP"), Modules: strings.Contains(c.args, ".MODULE")}
		if strings.HasPrefix(c.args, "SHELL") {
			one.Argument.Choices = completion.Shells
		}
		all = append(all, one)
	}
	return all
}

func completableFlags(flags []flag) (all []completion.Flag) {
	for _, f := range flags {
		all = append(all, completion.Flag{
			Names: append([]string{f.name}, f.aliases...), Usage: strings.ReplaceAll(f.usage, "`", ""), Switch: f.kind == switchFlag,
			Value: completion.Values{Choices: f.choices, Steps: f.name == stepsFlag.name, List: f.kind == listFlag},
		})
	}
	return append(all, completion.Flag{Names: []string{"help", "h"}, Usage: "show help", Switch: true})
}
