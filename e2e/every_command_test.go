package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*)(?:, [a-z]+)? {2,}[a-z]`)
	usageLine     = regexp.MustCompile(`Usage:\n.*\[flags\](.*)`)
	advice        = regexp.MustCompile("`terrace ((?:unit |tool |plugin )?[a-z-]+)[^`]* -e [^`]*`")
)

// commandLines follows the help, which is made from the command table, to every command that takes an environment.
func (w *world) commandLines(path ...string) (lines [][]string) {
	help := w.ok(append(slices.Clone(path), "--help")...).stdout
	if strings.Contains(help, " COMMAND [flags]") {
		for _, listed := range listedCommand.FindAllStringSubmatch(help, -1) {
			lines = append(lines, w.commandLines(append(slices.Clone(path), listed[1])...)...)
		}
		return lines
	}
	if !strings.Contains(help, "Choosing the environment:") {
		return nil
	}
	line := slices.Clone(path)
	for _, argument := range strings.Fields(usageLine.FindStringSubmatch(help)[1]) {
		switch {
		case argument == "DIGEST":
			line = append(line, strings.Repeat("0", 32))
		case argument == "--":
			return [][]string{append(line, "--", "state", "list")}
		case !strings.HasPrefix(argument, "["):
			line = append(line, "app")
		}
	}
	return [][]string{line}
}

func TestEveryCommandAnswersInWordsOnEveryKindOfEnvironment(t *testing.T) {
	steps := newWorld(t)
	steps.configure(step("app", "app", ""))
	steps.ok("run")
	units := steps.otherMachine()
	units.buckets = t.TempDir()
	units.env = append(units.env, "LOCAL_DIR="+units.buckets)
	units.write("nyl.toml", "")
	units.write("echo/main.tf", echoModule)
	units.environment("dev", "")
	units.environment("unused", "")
	units.declare(unit("app"))
	units.reconcile(0, "-e", "dev")

	lines := steps.commandLines()
	if len(lines) < 40 {
		t.Fatalf("the help leads to only %d commands", len(lines))
	}
	lines = append(lines, []string{"delete", "--delete-bucket", "--dry-run"})
	// These would reach a publisher's site, or change what the others look at.
	passedOver := []string{"tool add", "tool available", "tool key", "provision", "unit forget", "unit reconcile"}
	for _, kind := range []struct {
		w     *world
		flags []string
	}{
		{steps.otherMachine(), on()},
		{steps.otherMachine(), []string{"--prefix", "missing", "--cloud", "local"}},
		{units, []string{"-e", "dev"}},
		{units, []string{"-e", "unused"}},
		{units, on()},
	} {
		for _, line := range lines {
			typed := strings.Join(line, " ") + " "
			if slices.ContainsFunc(passedOver, func(name string) bool { return strings.HasPrefix(typed, name+" ") }) {
				continue
			}
			at := slices.Index(append(slices.Clone(line), "--"), "--")
			ended := kind.w.start(slices.Insert(slices.Clone(line), at, kind.flags...)...).wait().omits("panic:", "%!")
			if ended.code > 1 && ended.code != 3 || ended.code == 1 && ended.stdout+ended.stderr == "" {
				t.Errorf("terrace %s %v: exit status %d\n%s", typed, kind.flags, ended.code, ended.stderr)
			}
			for _, advised := range advice.FindAllStringSubmatch(ended.stdout+ended.stderr, -1) {
				kind.w.ok(append(strings.Fields(advised[1]), "--help")...).says("--environment")
			}
		}
	}
}
