package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestCompletionInBash(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""), step("nat", "app", ""), step("web", "app", "", "misspelt: key"))
	w.write("other env/config.yaml", "steps: [{name: edge, type: terraform}]")
	// With no plugin to start, none can have been started.
	w.env = append(w.env, "TERRACE_PLUGIN_PATH=", "PATH="+filepath.Dir(testkit.Build(t, "./host/cmd/terrace")))
	const press = `eval "$(terrace completion bash)"
[[ $(complete -p terrace) =~ -F\ ([^ ]+) ]] || exit 9
COMP_WORDS=(terrace "$@") COMP_CWORD=$#
"${BASH_REMATCH[1]}"
printf %s "${COMPREPLY[*]}"`
	// A bar stands between the words as bash splits them.
	for typed, want := range map[string]string{
		"ex":                              "explain exec",
		"help|doc":                        "doctor",
		"--prefix|run|doc":                "doctor",
		"plugin|l":                        "list lock",
		"plugin|lock|--up":                "--upgrade",
		"gc|--k":                          "--key",
		"graph|--format|":                 "text mermaid dot",
		"graph|--format|=":                "text mermaid dot",
		"graph|--format|=|m":              "mermaid",
		"graph|--format=d":                "dot",
		"completion|":                     "bash zsh fish",
		"run|--json|--steps|n":            "net nat",
		"run|-s|net,":                     "net,nat net,web",
		"explain|":                        "net nat web",
		"explain|web.":                    "web.m",
		"approve|net|":                    "",
		"exec|net|--|--":                  "",
		"run|--config|":                   "",
		`logs|-c|other\ env/config.yaml|`: "edge",
		"logs|--config|=|missing.yaml|":   "",
	} {
		bash := exec.Command(testkit.Program(t, "bash"), append([]string{"--norc", "-c", press, "bash"}, strings.Split(typed, "|")...)...)
		bash.Dir, bash.Env = w.dir, w.env
		pressed := w.launch(bash).wait().exited(0)
		expect.Equal(t, typed, pressed.stdout+pressed.stderr, want)
	}
	expect.Equal(t, "the home", exists(w.home), false)
	w.exits(1, "completion", "bsh").says(`did you mean "bash"?`)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		w.ok("completion", shell, "--json").says(`"format": 1`, "completion "+shell+" --")
	}
}
