package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/internal/words"
)

// commandLine is the arguments sorted by what they are. A flag may stand anywhere among them.
type commandLine struct {
	command *command
	// path names the command.
	path, args []string
	// rest follows "--" in a command that passes it on.
	rest []string
	// foreign holds the flags that only a backend can know.
	foreign map[string]string
	// values holds what was given for each flag. Only a list has more than one.
	values map[string][]string
	// help is set if that is asked for, or if nothing follows a group of commands.
	help    bool
	version bool
}

func splitLine(commands []*command, args []string) (commandLine, error) {
	line := commandLine{foreign: map[string]string{}, values: map[string][]string{}}
	if len(args) > 0 && (args[0] == "help" || args[0] == "version") {
		args = append(slices.Clone(args[1:]), "--"+args[0])
	}
	for len(commands) > 0 {
		i := firstWord(args)
		if i < 0 {
			err := line.withoutCommand(args)
			return line, err
		}
		line.command = find(commands, args[i])
		if line.command == nil {
			return line, unknownCommand(commands, args[i])
		}
		line.path, commands = append(line.path, line.command.name), line.command.subcommands
		args = slices.Delete(slices.Clone(args), i, i+1)
	}
	err := line.sort(line.command, args)
	return line, err
}

// withoutCommand reads the flags of a line that can only ask for help or for the version.
func (l *commandLine) withoutCommand(args []string) error {
	isVersion := named("version", "v")
	l.help = len(args) == 0 || slices.ContainsFunc(args, named("help", "h"))
	l.version = len(l.path) == 0 && slices.ContainsFunc(args, isVersion)
	switch other := slices.IndexFunc(args, func(arg string) bool { return !isVersion(arg) }); {
	case l.help:
	case !l.version:
		return diag.Errorf(diag.Pos{}, "--help lists the commands", "the command is missing")
	case other >= 0:
		name, _, _ := strings.Cut(strings.TrimLeft(args[other], "-"), "=")
		return diag.Errorf(diag.Pos{}, "--help lists the flags", "flag provided but not defined: -%s", name)
	}
	return nil
}

// firstWord finds the command among the flags that may stand before it.
func firstWord(args []string) int {
	for i := 0; i < len(args); i++ {
		if !isFlag(args[i]) {
			return i
		}
		if f := findFlag(slices.Concat(commonFlags, environmentFlags), strings.TrimLeft(args[i], "-")); f != nil {
			i++
		}
	}
	return -1
}

func named(names ...string) func(arg string) bool {
	return func(arg string) bool { return slices.Contains(names, strings.TrimLeft(arg, "-")) }
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func (l *commandLine) sort(c *command, args []string) (err error) {
	for len(args) > 0 && err == nil {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--" && c.passthrough:
			l.rest, args = args, nil
		case arg == "--":
			l.args, args = append(l.args, args...), nil
		case !isFlag(arg):
			l.args = append(l.args, arg)
		default:
			args, err = l.addFlag(c, arg, args)
		}
	}
	return err
}

// addFlag takes a flag, and its value if that is the next argument. It returns the arguments after them.
func (l *commandLine) addFlag(c *command, arg string, next []string) (rest []string, err error) {
	name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	known := findFlag(c.allFlags(), name)
	switch {
	case name == "help" || name == "h":
		l.help = true
		return next, nil
	case known == nil && (!c.backend || !hasValue && (len(next) == 0 || isFlag(next[0]))):
		return nil, unknownFlag(c, name)
	case hasValue && known != nil && known.kind == switchFlag:
		if _, err := strconv.ParseBool(value); err != nil {
			return nil, diag.Errorf(diag.Pos{}, "--help lists the flags", "invalid boolean value %q for -%s: parse error", value, known.name)
		}
	case hasValue:
	case known != nil && known.kind == switchFlag:
		value = "true"
	case len(next) == 0:
		return nil, diag.Errorf(diag.Pos{}, known.usage, "--%s needs a value", known.name)
	default:
		value, next = next[0], next[1:]
	}
	if known == nil {
		l.foreign[name] = value
		return next, l.noteValue(name, value)
	}
	if known.kind == listFlag {
		l.values[known.name] = append(l.values[known.name], value)
		return next, nil
	}
	return next, l.noteValue(known.name, value)
}

// noteValue refuses a second value, which would replace the first without a word.
func (l *commandLine) noteValue(name, value string) error {
	if first, given := l.values[name]; given && first[0] != value {
		return diag.Errorf(diag.Pos{}, "it takes one value, so give it once", "--%s is given twice, with different values", name)
	}
	l.values[name] = []string{value}
	return nil
}

func unknownFlag(c *command, name string) error {
	fix := "--help lists the flags"
	if nearest := words.Nearest(name, flagNames(c.allFlags())); nearest != "" {
		fix = "did you mean --" + nearest + "?"
	} else if c.passthrough {
		fix = "put OpenTofu's own arguments after --"
	}
	return diag.Errorf(diag.Pos{}, fix, "%s has no flag --%s", c.name, name)
}
