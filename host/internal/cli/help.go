package cli

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

const (
	tagline      = "roll out environments with OpenTofu and Argo CD, release by release"
	exitStatuses = "The exit status is 0 for done, 1 for failed, 2 for changes found, and 3 for a plan that waits for approval."
	helpWidth    = 100
	helpColumn   = 32
)

// writeHelp describes the command that a path names, or terrace itself.
func writeHelp(w io.Writer, all []*command, path []string) {
	c := &command{summary: tagline, details: exitStatuses, subcommands: all, examples: []string{"terrace init dev && cd dev && terrace run", "terrace --version"}}
	for _, name := range path {
		c = find(c.subcommands, name)
	}
	name := strings.Join(append([]string{"terrace"}, path...), " ")
	usage := strings.TrimSpace(name + " [flags] " + c.args)
	if c.run == nil {
		usage = name + " COMMAND [flags]"
	}
	fmt.Fprintf(w, "%s: %s\n\nUsage:\n  %s\n", name, c.summary, usage)
	if c.details != "" {
		fmt.Fprintf(w, "\n%s\n", wordwrap.WrapString(strings.ReplaceAll(c.details, "\n", " "), helpWidth))
	}
	fmt.Fprintf(w, "\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))
	if c.run == nil {
		writeCommands(w, c.subcommands)
		fmt.Fprintf(w, "\n`%s COMMAND --help` describes a command.\n", name)
		return
	}
	for _, heading := range headingsOf(c.offeredFlags()) {
		writeFlags(w, heading, slices.DeleteFunc(c.offeredFlags(), func(f flag) bool { return f.heading != heading }))
	}
}

// headingsOf starts with the command's own flags, and ends with those that most commands share.
func headingsOf(flags []flag) []string {
	shared := []string{headingEnvironment, headingCommon}
	headings := []string{""}
	for _, f := range flags {
		if !slices.Contains(headings, f.heading) && !slices.Contains(shared, f.heading) {
			headings = append(headings, f.heading)
		}
	}
	return append(headings, shared...)
}

func writeCommands(w io.Writer, commands []*command) {
	for _, group := range groupsOf(commands) {
		fmt.Fprintf(w, "\n%s:\n", cmp.Or(group[0].group, "Commands"))
		for _, c := range group {
			fmt.Fprintf(w, "  %-22s%s\n", strings.TrimSuffix(c.name+", "+c.alias, ", "), c.summary)
		}
	}
}

// groupsOf sorts the commands that people run under their headings.
func groupsOf(commands []*command) (groups [][]*command) {
	for _, heading := range append([]string{""}, groupOrder...) {
		if group := slices.DeleteFunc(slices.Clone(commands), func(c *command) bool { return c.hidden || c.group != heading }); len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

func writeFlags(w io.Writer, heading string, flags []flag) {
	if len(flags) > 0 {
		fmt.Fprintf(w, "\n%s\n", cmp.Or(heading, "Flags:"))
	}
	margin := "\n" + strings.Repeat(" ", helpColumn)
	for _, f := range flags {
		names, text := "  "+strings.Join(f.spellings(), ", "), strings.ReplaceAll(f.usage, "`", "")
		if f.fallback != "" {
			text += " (default: " + f.fallback + ")"
		}
		if len(f.env) > 0 {
			text += " [$" + strings.Join(f.env, ", $") + "]"
		}
		if len(names) > helpColumn-2 {
			names += margin
		}
		fmt.Fprintf(w, "%-*s%s\n", helpColumn, names, strings.ReplaceAll(wordwrap.WrapString(text, helpWidth-helpColumn), "\n", margin))
	}
}

var valueName = regexp.MustCompile("`([^`]+)`")

// spellings returns the flag's names as they are typed, the first with its value.
func (f flag) spellings() []string {
	names := []string{"--" + f.name}
	if named := valueName.FindStringSubmatch(f.usage); named != nil {
		names[0] += " " + named[1]
	} else if f.kind != switchFlag {
		names[0] += " VALUE"
	}
	for _, alias := range f.aliases {
		names = append(names, strings.Repeat("-", min(len(alias), 2))+alias)
	}
	return names
}
