package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/config"
)

var helpFlag = flag{name: "help", aliases: []string{"h"}, kind: switchFlag, usage: "show help"}

// candidate is one word to offer. Without any, the shell offers file names.
type candidate struct {
	Word        string `json:"word"`
	Description string `json:"description,omitempty"`
}

// typedLine is what the finished words of a command line say.
type typedLine struct {
	command *command
	flags   []flag
	args    int
	// open is a flag that still lacks its value.
	open   *flag
	config string
	// ended says that "--" has been typed.
	ended bool
}

// candidates returns what the last of the words could become. The config is
// that of --config among them, or else the one at configPath.
func candidates(words []string, configPath string) []candidate {
	l := typedLine{command: &command{subcommands: commands()}, config: configPath}
	l.flags = slices.Concat(commonFlags, environmentFlags, []flag{helpFlag})
	for _, word := range words[:len(words)-1] {
		l.read(word)
	}
	word := words[len(words)-1]
	var all []candidate
	switch name, value, hasValue := strings.Cut(word, "="); {
	case l.ended:
	case l.open != nil:
		// Bash makes a word of the "=" in --flag=value.
		word = strings.TrimPrefix(word, "=")
		all = l.values(l.open, "", word)
	case hasValue && l.flag(name) != nil:
		all = l.values(l.flag(name), name+"=", value)
	case strings.HasPrefix(word, "-"):
		for _, f := range l.flags {
			all = append(all, candidate{"--" + f.name, strings.ReplaceAll(f.usage, "`", "")})
		}
	case l.args > 0:
	case len(l.command.subcommands) > 0:
		for _, c := range l.command.subcommands {
			all = append(all, candidate{c.name, c.summary})
		}
	case strings.HasPrefix(l.command.args, "SHELL"):
		all = offer("", shells)
	case strings.HasPrefix(l.command.args, "STEP"):
		all = l.addresses(word)
	}
	return slices.DeleteFunc(all, func(c candidate) bool { return !strings.HasPrefix(c.Word, word) })
}

var unquote = strings.NewReplacer(`\ `, " ", `"`, "", "'", "")

func (l *typedLine) read(word string) {
	name, value, hasValue := strings.Cut(word, "=")
	subcommand := find(l.command.subcommands, word)
	switch f := l.flag(name); {
	case word == "=":
	case l.open != nil:
		if l.open.name == "config" {
			l.config = unquote.Replace(word)
		}
		l.open = nil
	case word == "--":
		l.ended = true
	case f != nil && f.kind != switchFlag:
		l.open = f
		if hasValue {
			l.read(value)
		}
	case subcommand != nil:
		l.command, l.flags = subcommand, append(subcommand.offeredFlags(), helpFlag)
	case !strings.HasPrefix(word, "-") && (word != "help" || l.command.name != ""):
		l.args++
	}
}

func (l *typedLine) flag(word string) *flag {
	if !isFlag(word) {
		return nil
	}
	return findFlag(l.flags, strings.TrimLeft(word, "-"))
}

func offer(lead string, choices []string) (all []candidate) {
	for _, choice := range choices {
		all = append(all, candidate{Word: lead + choice})
	}
	return all
}

// values offers a flag's choices, or for --steps those that its list still lacks.
func (l *typedLine) values(f *flag, lead, typed string) (all []candidate) {
	if f.name != stepsFlag.name {
		return offer(lead, f.choices)
	}
	var chosen []string
	if i := strings.LastIndex(typed, ","); i >= 0 {
		lead, chosen = lead+typed[:i+1], strings.Split(typed[:i], ",")
	}
	for _, step := range l.steps() {
		if !slices.Contains(chosen, step.Name) {
			all = append(all, candidate{lead + step.Name, step.Type.Value})
		}
	}
	return all
}

// addresses offers the steps, and after a dot STEP.MODULE if the command takes that.
func (l *typedLine) addresses(typed string) (all []candidate) {
	for _, step := range l.steps() {
		all = append(all, candidate{step.Name, step.Type.Value})
		for _, module := range step.Modules {
			if strings.Contains(l.command.args, ".MODULE") && strings.Contains(typed, ".") {
				all = append(all, candidate{Word: step.Name + "." + module.Name})
			}
		}
	}
	return all
}

// steps takes what it can from a config with mistakes. The parser lets no name through that a shell would act on.
func (l *typedLine) steps() []*config.Step {
	tree, err := config.Read(cmp.Or(l.config, config.MainFile))
	if err != nil {
		return nil
	}
	if cfg, _ := config.Parse(tree, ""); cfg != nil {
		return cfg.Steps
	}
	return nil
}
