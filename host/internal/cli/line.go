package cli

import (
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/internal/words"
)

// commandLine is the arguments sorted by what they are. The flag parser would
// take a flag after an argument for another argument, and silently drop it.
type commandLine struct {
	// path names the command, and flags holds the host's own with their values.
	path, flags, args []string
	// rest follows "--" in a command that passes it on.
	rest []string
	// foreign holds the flags that only a backend can know.
	foreign map[string]string
	// values holds the value of each flag that takes only one.
	values map[string]string
	// help is set if that is asked for, or if nothing follows a group of commands.
	help bool
}

func splitLine(commands []*command, args []string) (commandLine, error) {
	line := commandLine{foreign: map[string]string{}, values: map[string]string{}}
	if len(args) > 0 && (args[0] == "help" || args[0] == "version") {
		args = append(slices.Clone(args[1:]), "--"+args[0])
	}
	var chosen *command
	for len(commands) > 0 {
		i := firstWord(args)
		if i < 0 {
			line.flags, line.help = args, len(args) == 0 || slices.ContainsFunc(args, named("help", "h"))
			if !line.help && (len(line.path) > 0 || !slices.ContainsFunc(args, named("version", "v"))) {
				return line, diag.Errorf(diag.Pos{}, "--help lists the commands", "the command is missing")
			}
			return line, nil
		}
		chosen = find(commands, args[i])
		if chosen == nil {
			return line, unknownCommand(commands, args[i])
		}
		line.path, commands, args = append(line.path, chosen.name), chosen.subcommands, slices.Delete(slices.Clone(args), i, i+1)
	}
	return line, line.sort(chosen, args)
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
	l.flags = append(l.flags, "--"+known.name+"="+value)
	if known.kind == listFlag {
		return next, nil
	}
	return next, l.noteValue(known.name, value)
}

// noteValue refuses a second value, which would replace the first without a word.
func (l *commandLine) noteValue(name, value string) error {
	if first, given := l.values[name]; given && first != value {
		return diag.Errorf(diag.Pos{}, "it takes one value, so give it once", "--%s is given twice, with different values", name)
	}
	l.values[name] = value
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
