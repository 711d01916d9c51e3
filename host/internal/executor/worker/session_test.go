package worker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func data(name, input string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %s\n}\n", name, input)
}

func TestLifeOfAStep(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		commands := s.recordCommands()
		s.set(data("a", "12345678901234567890123") + `
variable "prefix" {}
output "big"    { value = terraform_data.a.output }
output "prefix" { value = var.prefix }`)
		session, first := s.planned()
		expect.Equal(t, "first plan", first.Counts().String(), "1 to add, 2 outputs to change")
		outputs, err := session.Apply(t.Context())
		expect.OK(t, err)
		expect.Equal(t, "big", string(outputs["big"].Value), "12345678901234567890123")
		expect.Equal(t, "prefix", string(outputs["prefix"].Value), `"dev-net"`)
		expect.Equal(t, "commands", subcommands(commands()), "init plan show apply")
		expect.Equal(t, "phases", strings.Join(s.phases, " "), "init plan apply")
		_, err = session.Apply(t.Context())
		expect.Error(t, err, "no saved plan")
		expect.OK(t, session.Close())

		stored, err := plan.OutputsFromState([]byte(read(t, s.state)))
		expect.OK(t, err)
		if diff := cmp.Diff(outputs, stored); diff != "" {
			t.Errorf("outputs from the state differ:\n%s", diff)
		}

		session = s.open()
		expect.Equal(t, "tool", session.Versions().Tool, s.tool())
		contains(t, session.Versions().ToolVersion, "1.")
		second, err := session.Plan(t.Context(), worker.PlanOptions{})
		expect.OK(t, err)
		expect.Equal(t, "second plan is empty", second.Empty(), true)
		expect.Equal(t, "commands", subcommands(commands()), "plan")

		last, err := session.Plan(t.Context(), worker.PlanOptions{Destroy: true})
		expect.OK(t, err)
		expect.Equal(t, "destroy", last.Counts().String(), "1 to destroy, 2 outputs to change")
		outputs, err = session.Apply(t.Context())
		expect.OK(t, err)
		expect.Equal(t, "outputs left", len(outputs), 0)
		lacks(t, read(t, s.state), "terraform_data")
	})
}

func TestEmptyPlanWritesAFirstState(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.set("")
		session, result := s.planned()
		expect.Equal(t, "empty", result.Empty(), true)
		_, err := session.Apply(t.Context())
		expect.OK(t, err)
		_, err = plan.OutputsFromState([]byte(read(t, s.state)))
		expect.OK(t, err)
	})
}

func TestEveryKindOfChangeCounts(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.set(data("old", "1") + data("kept", "1") + data("changed", "1") + data("gone", "1") +
			`resource "terraform_data" "replaced" { triggers_replace = 1 }`)
		s.apply()
		s.set(data("new", "1") + data("changed", "2") + `
resource "terraform_data" "replaced" { triggers_replace = 2 }
resource "terraform_data" "found" {}
moved {
  from = terraform_data.old
  to   = terraform_data.new
}
removed {
  from = terraform_data.kept
  lifecycle { destroy = false }
}
import {
  to = terraform_data.found
  id = "some-id"
}`)
		expect.Equal(t, "counts", s.plan().Counts(), plan.Counts{Change: 1, Replace: 1, Destroy: 1, Move: 1, Forget: 1, Import: 1})
	})
}

func TestOutputOnlyChangeIsNotEmpty(t *testing.T) {
	s := newStep(t)
	s.set(`output "o" { value = 1 }`)
	s.apply()
	s.set(`output "o" { value = 2 }`)
	expect.Equal(t, "plan", s.plan().Counts().String(), "1 output to change")
}

func TestFingerprintFollowsTheChangesAlone(t *testing.T) {
	s := newStep(t)
	s.set(data("a", `"one"`))
	s.apply()
	s.set(data("a", `"two"`))
	first := string(s.plan().Fingerprint)
	expect.Equal(t, "equal in a new plan", string(s.plan().Fingerprint) == first, true)
	s.job.Dir = filepath.Join(t.TempDir(), "elsewhere")
	expect.Equal(t, "equal in another folder", string(s.plan().Fingerprint) == first, true)
	expect.OK(t, os.WriteFile(s.state, []byte(strings.ReplaceAll(read(t, s.state), `"one"`, `"uno"`)), 0o600))
	expect.Equal(t, "equal for another state", string(s.plan().Fingerprint) == first, false)
}

func TestReadOnlyWritesNoState(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.job.ReadOnly = true
		s.set(data("a", "1"))
		session, result := s.planned()
		expect.Equal(t, "plan", result.Counts().String(), "1 to add")
		_, err := session.Apply(t.Context())
		expect.Error(t, err, "read-only")
		expect.Equal(t, "the bucket exists", exists(filepath.Join(s.home, "bucket")), false)
	})
}

func TestFailureNamesFileAndLine(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.set("\n" + data("a", "var.nope"))
		session := s.open()
		_, err := session.Plan(t.Context(), worker.PlanOptions{})
		var failure *worker.Failure
		if !errors.As(err, &failure) {
			t.Fatalf("got %v", err)
		}
		expect.Equal(t, "command", failure.Command, s.tool()+" plan")
		contains(t, failure.Diagnostics, "undeclared input variable", "main.tf line 3", "input = var.nope")
		_, err = session.Apply(t.Context())
		expect.Error(t, err, "no saved plan")
		expect.OK(t, session.Close())

		s.include("provider.tf", "terraform {\n")
		_, err = s.tryOpen()
		expect.Error(t, err, "init failed", "provider.tf line 1")
	})
}

func TestCrashIsExplained(t *testing.T) {
	s := newStep(t)
	s.set("")
	s.wrapTool(`if [ "$1" = plan ]; then echo "panic: out of luck" >&2; printf '{"@message":"Outputs","outputs":{"o":"half-a-val'; kill -9 $$; fi`)
	_, err := s.open().Plan(t.Context(), worker.PlanOptions{})
	expect.Error(t, err, "panic: out of luck", "killed")
	lacks(t, err.Error()+s.log.String(), "half-a-val")
}

func TestSecretsAndOutputsStayOutOfSight(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		commands := s.recordCommands()
		s.spec.Secrets = []string{"first-line\nsecond \"line\"", "pin"}
		s.job.State.SecretEnv = map[string]string{"TOKEN": "token-of-the-backend"}
		s.job.State.Env = map[string]string{"REGION": "far-north"}
		s.set(provisioned("a", `printf 'first-line\nsecond "line"\n'; echo $TOKEN in $REGION; echo $TOKEN | base64; printf 'p%sn\n' i`) + `
output "plain" { value = upper("plain-output") }
output "secret" {
  value     = "made-${terraform_data.a.id}"
  sensitive = true
}`)
		outputs := s.apply()
		secret := strings.Trim(string(outputs["secret"].Value), `"`)
		expect.Equal(t, "the output is masked from now on", s.job.Secrets.String(secret), plan.Hidden)
		contains(t, s.log.String(), "(sensitive) in far-north")
		lacks(t, s.log.String(), "first-line", "second ", "token-of", "dG9rZW4tb2Y", ": pin", "PLAIN-OUTPUT", secret)
		lacks(t, strings.Join(commands(), "\n"), "token-of", s.state)

		expect.Equal(t, "files with an output", fmt.Sprint(filesHolding(t, s.job.Dir, "PLAIN-OUTPUT")), "[]")
		expect.Equal(t, "private files exist", exists(s.path(".terrace/tmp")), false)
		info, err := os.Stat(s.job.Dir)
		expect.OK(t, err)
		expect.Equal(t, "mode", info.Mode().Perm(), 0o700)

		s.set(data("b", `tonumber("token-of-the-backend")`))
		_, err = s.open().Plan(t.Context(), worker.PlanOptions{})
		expect.Error(t, err, `tonumber("(sensitive)")`)
		lacks(t, err.Error()+s.log.String(), "token-of")
	})
}

func TestLongLinesAndLargeOutputsPassWhole(t *testing.T) {
	s := newStep(t)
	line, large := strings.Repeat("x", 1<<20), strings.Repeat("y", 5<<20)
	// Not from a provisioner, since OpenTofu itself drops such a line of one.
	s.wrapTool(`if [ "$1" = apply ]; then printf '{"@message":"%s"}\n' "$(cat line.txt)"; fi`)
	s.set(`output "large" { value = file("large.txt") }`)
	s.include("line.txt", line+"\n")
	s.include("large.txt", large)
	expect.Equal(t, "the output is whole", string(s.apply()["large"].Value) == `"`+large+`"`, true)
	expect.Equal(t, "the line is whole", strings.Contains(s.log.String(), line), true)
}

func TestUsersVariablesCannotDerailARun(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		for name, value := range map[string]string{
			"TF_CLI_ARGS": "-no-such-flag", "TF_CLI_ARGS_plan": "-destroy", "TF_WORKSPACE": "other",
			"TF_DATA_DIR": filepath.Join(s.home, "data"), "TF_LOG": "trace", "TF_LOG_CORE": "trace", "CHECKPOINT_DISABLE": "",
		} {
			t.Setenv(name, value)
		}
		s.set(provisioned("a", "echo flags $CHECKPOINT_DISABLE$TF_IN_AUTOMATION"))
		s.apply()
		contains(t, read(t, s.state), "terraform_data")
		contains(t, s.log.String(), "flags 11")
		lacks(t, s.log.String(), "[TRACE]")
		expect.Equal(t, "TF_DATA_DIR exists", exists(filepath.Join(s.home, "data")), false)
	})
}

func TestOutputsComeFromTheApplyUnlessOneIsSensitive(t *testing.T) {
	const plain = `output "big" { value = 9007199254740993 }
output "nested" { value = { list = toset(["<a>", "é\n"]), none = null, part = 0.1 } }
`
	bothTools(t, func(t *testing.T, s *step) {
		commands := s.recordCommands()
		for _, main := range []string{plain, plain + "output \"hidden\" {\n value = \"word\"\n sensitive = true\n}\n"} {
			s.set(main)
			applied := s.apply()
			expect.Equal(t, "whether `output` ran", strings.Contains(subcommands(commands()), "output"), main != plain)
			session := s.open()
			stored, err := session.Outputs(t.Context())
			expect.OK(t, errors.Join(err, session.Close()))
			if len(applied) < 2 || !reflect.DeepEqual(applied, stored) {
				t.Errorf("the apply gave %v, and the state has %v", applied, stored)
			}
			commands()
		}
	})
}
