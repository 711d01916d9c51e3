package cli

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestASecondValueIsRefused(t *testing.T) {
	for line, flag := range map[string]string{
		"plan --config a.yaml -c=b.yaml":               "--config",
		"--prefix a plan --prefix b":                   "--prefix",
		"run --allow-parallel --allow-parallel=false":  "--allow-parallel",
		"plan --local-dir a --local-dir=b":             "--local-dir",
		"plan --prefix a -p a --steps one --steps two": "",
	} {
		_, err := splitLine(commands(), strings.Fields(line))
		if flag == "" {
			expect.OK(t, err)
		} else {
			expect.Error(t, err, flag+" is given twice")
		}
	}
}

func TestHelpListsEveryFlag(t *testing.T) {
	eachCommand(commands(), nil, func(path []string, c *command) {
		var help strings.Builder
		writeHelp(&help, commands(), path)
		for _, f := range c.offeredFlags() {
			if c.run != nil {
				expect.Text(t, "the help of "+strings.Join(path, " "), help.String(), "  --"+f.name)
			}
		}
	})
}
