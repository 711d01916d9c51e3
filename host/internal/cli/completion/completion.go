// Package completion tells a shell what can follow on a command line.
package completion

import (
	"cmp"
	"embed"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/words"
)

// Shells lists those that have a script.
var Shells = []string{"bash", "zsh", "fish"}

//go:embed terrace.*
var scripts embed.FS

// Script returns what a shell loads. It asks terrace at each completion, so it never goes stale.
func Script(shell string) (string, error) {
	script, err := scripts.ReadFile("terrace." + shell)
	if err != nil {
		return "", diag.Errorf(diag.Pos{}, words.Suggest(shell, Shells), "there is no completion for the shell %q", shell)
	}
	return string(script), nil
}

// Command is what completion knows of a command.
type Command struct {
	// Names starts with the one that is offered. Aliases follow.
	Names       []string
	Summary     string
	Flags       []Flag
	Argument    Values
	Subcommands []Command
}

// Flag is what completion knows of a flag.
type Flag struct {
	Names  []string
	Usage  string
	Switch bool
	Value  Values
}

// Values says what a flag's value or a first argument can be. The zero value leaves it to the shell's file names.
type Values struct {
	Choices []string
	// Steps offers the config's steps: with List several, separated by commas, and with Modules also STEP.MODULE.
	Steps, List, Modules bool
}

// Candidate is one word to offer.
type Candidate struct {
	Word        string `json:"word"`
	Description string `json:"description,omitempty"`
}

// line is what the finished words of a command line say.
type line struct {
	command Command
	args    int
	// open is a flag that still lacks its value.
	open   *Flag
	config string
	// ended says that "--" has been typed.
	ended bool
}

// Complete returns what the last of the words could become. The config is
// that of --config among them, or else the one at configPath.
func Complete(root Command, words []string, configPath string) []Candidate {
	l := line{command: root, config: configPath}
	for _, word := range words[:len(words)-1] {
		l.read(word)
	}
	word := words[len(words)-1]
	var all []Candidate
	switch name, value, hasValue := strings.Cut(word, "="); {
	case l.ended:
	case l.open != nil:
		// Bash makes a word of the "=" in --flag=value.
		word = strings.TrimPrefix(word, "=")
		all = l.values(l.open.Value, "", word)
	case hasValue && l.flag(name) != nil:
		all = l.values(l.flag(name).Value, name+"=", value)
	case strings.HasPrefix(word, "-"):
		for _, f := range l.command.Flags {
			all = append(all, Candidate{"--" + f.Names[0], f.Usage})
		}
	case len(l.command.Subcommands) > 0 && l.args == 0:
		for _, c := range l.command.Subcommands {
			all = append(all, Candidate{c.Names[0], c.Summary})
		}
	case l.args == 0:
		all = l.values(l.command.Argument, "", word)
	}
	return slices.DeleteFunc(all, func(c Candidate) bool { return !strings.HasPrefix(c.Word, word) })
}

var unquote = strings.NewReplacer(`\ `, " ", `"`, "", "'", "")

func (l *line) read(word string) {
	name, value, hasValue := strings.Cut(word, "=")
	subcommand := slices.IndexFunc(l.command.Subcommands, func(c Command) bool { return slices.Contains(c.Names, word) })
	switch f := l.flag(name); {
	case word == "=":
	case l.open != nil:
		if l.open.Names[0] == "config" {
			l.config = unquote.Replace(word)
		}
		l.open = nil
	case word == "--":
		l.ended = true
	case f != nil && !f.Switch:
		l.open = f
		if hasValue {
			l.read(value)
		}
	case subcommand >= 0:
		l.command = l.command.Subcommands[subcommand]
	case !strings.HasPrefix(word, "-") && (word != "help" || l.command.Names != nil):
		l.args++
	}
}

func (l *line) flag(word string) *Flag {
	for i, f := range l.command.Flags {
		if strings.HasPrefix(word, "-") && slices.Contains(f.Names, strings.TrimLeft(word, "-")) {
			return &l.command.Flags[i]
		}
	}
	return nil
}

func (l *line) values(v Values, lead, typed string) (all []Candidate) {
	for _, choice := range v.Choices {
		all = append(all, Candidate{Word: lead + choice})
	}
	if !v.Steps {
		return all
	}
	var chosen []string
	if i := strings.LastIndex(typed, ","); v.List && i >= 0 {
		lead, chosen = lead+typed[:i+1], strings.Split(typed[:i], ",")
	}
	for _, step := range l.steps() {
		if !slices.Contains(chosen, step.Name) {
			all = append(all, Candidate{lead + step.Name, step.Type.Value})
		}
		for _, module := range step.Modules {
			if v.Modules && strings.Contains(typed, ".") {
				all = append(all, Candidate{Word: lead + step.Name + "." + module.Name})
			}
		}
	}
	return all
}

// steps takes what it can from a config with mistakes. The parser lets no name through that a shell would act on.
func (l *line) steps() []*config.Step {
	tree, err := config.Read(cmp.Or(l.config, config.MainFile))
	if err != nil {
		return nil
	}
	if cfg, _ := config.Parse(tree, ""); cfg != nil {
		return cfg.Steps
	}
	return nil
}
