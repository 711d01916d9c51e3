package cli

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/anmitsu/go-shlex"
	urfave "github.com/urfave/cli/v2"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// isolatedApp has a home of its own, and no other variable.
func isolatedApp(t *testing.T, out io.Writer) App {
	variables := map[string]string{"TERRACE_HOME": t.TempDir()}
	return App{Stdin: strings.NewReader(""), Stdout: out, Stderr: out, Getenv: func(name string) string { return variables[name] }}
}

// parseExample takes an example as far as a real command line goes before its command runs.
func parseExample(t *testing.T, example string) (line commandLine, parsed bool, err error) {
	words, err := shlex.Split(example, true)
	if err != nil {
		return line, false, err
	}
	words = words[slices.Index(words, "terrace")+1:]
	if end := slices.IndexFunc(words, func(word string) bool { return word == "|" || word == "<" || word == ">" }); end >= 0 {
		words = words[:end]
	}
	if line, err = splitLine(commands(), words); err != nil {
		return line, false, err
	}
	app := &urfave.App{Writer: io.Discard, ErrWriter: io.Discard, Commands: toUrfave(commands(), func(c *command) urfave.ActionFunc {
		return func(flags *urfave.Context) error {
			if err := c.checkArgs(line); err != nil {
				return err
			}
			_, err := isolatedApp(t, io.Discard).newCall(c, line, flags, mask.New())
			parsed = len(line.foreign) == 0
			return err
		}
	})}
	err = app.Run(slices.Concat([]string{"terrace"}, line.path, line.flags))
	return line, parsed, err
}

func TestEveryCommandsHelpHasAnExampleThatParses(t *testing.T) {
	eachCommand(commands(), nil, func(path []string, c *command) {
		var help strings.Builder
		if status := isolatedApp(t, &help).Main(append(slices.Clone(path), "--help")); status != exitDone || len(c.examples) == 0 {
			t.Errorf("%s: --help exits with %d, and there are %d examples", path, status, len(c.examples))
		}
		for _, example := range c.examples {
			if !strings.Contains(help.String(), example) {
				t.Errorf("%s: the help lacks %q", path, example)
			}
			line, parsed, err := parseExample(t, example)
			if err != nil || !parsed || !strings.HasPrefix(strings.Join(line.path, " ")+" ", strings.Join(path, " ")+" ") {
				t.Errorf("%s: %q runs %s, with the unknown flags %v: %v", path, example, line.path, line.foreign, err)
			}
		}
	})
}

func TestABadExampleWouldNotParse(t *testing.T) {
	for _, example := range []string{"terrace run --stesp net", "terrace run --jobs many", "terrace graph --format png", "terrace explain", "terrace plugin lst"} {
		if _, parsed, err := parseExample(t, example); parsed && err == nil {
			t.Errorf("%q parses", example)
		}
	}
}
