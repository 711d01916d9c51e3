package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// parseRun returns what `terrace run` would be called with.
func parseRun(t *testing.T, file string, variables map[string]string, args ...string) (*invocation, error) {
	t.Helper()
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, settingsFile), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	app := App{Stdin: strings.NewReader(""), Stdout: &bytes.Buffer{}, Stderr: &bytes.Buffer{}, Getenv: func(name string) string {
		if name == "TERRACE_HOME" {
			return home
		}
		return variables[name]
	}}
	var got *invocation
	spy := runCommand()
	spy.run = func(_ context.Context, c *invocation) error { got = c; return nil }
	err := app.dispatchTo(t.Context(), []*command{spy}, args, mask.New())
	return got, err
}

func TestEachLayerOfSettingsBeatsTheOneBefore(t *testing.T) {
	const file = "\ufeffjobs: 2\r\nlogs_path: 1.10\r\nplugin-dir: [a, b]\r\nprint-logs: true\r\n"
	variables := map[string]string{"TERRACE_JOBS": "3", "PRINT_LOGS": "false", "PREFIX": "last", "AWS_PREFIX": "012", "STEPS": "a, b"}
	c, err := parseRun(t, file, variables, "-l", "debug", "run", "--jobs", "4", "--apl=false", "--local-dir", "/srv", "--ra=arn")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"terraform-cache": "true", "logs-path": "1.10", "plugin-dir": "a,b", "print-logs": "false", "prefix": "012", "jobs": "4",
		"allow-parallel": "false", "logging": "debug",
	} {
		if got := c.text(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if steps := c.list("steps"); len(steps) != 2 || steps[1] != "b" || c.backendFlags["local-dir"] != "/srv" || c.backendFlags["role-arn"] != "arn" {
		t.Errorf("steps %q, backend flags %v", steps, c.backendFlags)
	}
}

func TestABadSettingNamesWhereItCameFrom(t *testing.T) {
	for want, c := range map[string]struct {
		file      string
		variables map[string]string
		args      []string
	}{
		`settings.yaml:2: unknown setting "jbos"`: {file: "logging: info\njbos: 2"},
		`settings.yaml:1: jobs cannot be "many"`:  {file: "jobs: many"},
		`$PRINT_LOGS cannot be "nope"`:            {variables: map[string]string{"PRINT_LOGS": "nope"}},
		`--wait cannot be "60"`:                   {args: []string{"--wait", "60"}},
		"--steps needs a value":                   {args: []string{"--steps"}},
		"--allow-parallel=false":                  {args: []string{"--allow-parallel", "false"}},
		`unexpected argument "net"`:               {args: []string{"net", "--json"}},
		"did you mean --json?":                    {args: []string{"--jsno"}},
	} {
		if _, err := parseRun(t, c.file, c.variables, append([]string{"run"}, c.args...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
