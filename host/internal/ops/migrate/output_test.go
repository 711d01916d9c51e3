package migrate

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

var awkward = []string{
	`say "hi"`, "it's", "$HOME", "$(echo run)", "`echo run`", "a!b", `back\slash\`, "two\nlines\n", "tab\tesc\x1b\r\u202e",
	"${x} %{y} $${z}", "{{ .step.name }} {{{", "* ? ~ # ; & | >", "ünï", "-", "100%s",
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(testkit.Program(t, program), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &stderr)
	}
	return string(out)
}

func TestShellPassesEveryKeyAndIDOnUnchanged(t *testing.T) {
	var m Migration
	var imports, removals string
	for _, text := range awkward {
		at := address{resource{"", "t", "n"}, key{value.String, text}}
		m.moves = append(m.moves, move{from: &instance{address: at}, to: at, id: identifier{text: text}})
		imports += fmt.Sprintf("<import><%s><%s>", at, text)
		removals += fmt.Sprintf("<state><rm><%s>", at)
	}
	commands := m.Commands()
	equal(t, run(t, t.TempDir(), nil, "sh", "-c", "terraform() { printf '<%s>' \"$@\"; }\n"+commands), imports+removals)
	equal(t, strings.ContainsFunc(commands, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), false)
	// Only an interactive shell expands its history, and it does so within double quotes.
	equal(t, shellWord("a!b"), "'a!b'")
}

func TestBothToolsMoveResourcesWithTheBlocks(t *testing.T) {
	var keys []string
	for _, text := range awkward {
		keys = append(keys, value.QuoteHCL(text))
	}
	module := fmt.Sprintf("resource \"terraform_data\" \"each\" {\n  for_each = toset([%s])\n}\n", strings.Join(keys, ", "))
	const root = "module \"m\" {\n  source   = \"./m\"\n  for_each = toset([\"\\\"$${k}\"])\n}\n"
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			env, oldRoot, newRoot := testkit.TofuEnv(t), t.TempDir(), t.TempDir()
			for _, dir := range []string{oldRoot, newRoot} {
				write(t, dir, "main.tf", root)
				write(t, dir, "m/main.tf", module)
				run(t, dir, env, tool, "init")
			}
			run(t, oldRoot, env, tool, "apply", "-auto-approve")
			planIn := func(dir string) *Plan {
				run(t, dir, env, tool, "plan", "-out=saved")
				return load(t, ReadPlan, run(t, dir, env, tool, "show", "-json", "saved"))
			}
			state, err := ReadState(filepath.Join(oldRoot, "terraform.tfstate"))
			expect.OK(t, err)
			m := Resolve(Request{
				State: state, Plan: planIn(newRoot), Items: load(t, ReadImports, List(state, nil).YAML),
				Types: load(t, ReadTypes, `typeIdentifications: [{identification: "{id}", types: [terraform_data]}]`),
			})
			equal(t, m.Findings.Error(), "")
			for i := range m.moves {
				m.moves[i].id.text += m.moves[i].from.key.text
			}
			blocks := m.Blocks()
			equal(t, strings.Contains(blocks.Import, "{{"), false)

			write(t, newRoot, "import.tf", blocks.Import)
			imported := planIn(newRoot)
			equal(t, imported.changes.Counts().String(), fmt.Sprintf("%d to import", len(awkward)))
			for _, old := range state.instances {
				equal(t, imported.byAddress[old.address].text("id"), old.text("id")+old.key.text)
			}

			write(t, oldRoot, "main.tf", blocks.Removed)
			equal(t, planIn(oldRoot).changes.Counts().String(), fmt.Sprintf("%d to forget", len(awkward)))
		})
	}
}
