package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// gated runs one step for each policy side by side, and returns the steps with each outcome.
func (w *world) gated(command, inputs string, policies []string) map[string][]string {
	w.t.Helper()
	var steps []string
	for _, policy := range policies {
		key, value, _ := strings.Cut(policy, ": ")
		if key == "manual_approve_update" {
			// The changes come from the config, so the gate of a run would count too.
			policy += ", manual_approve_run: never"
		}
		steps = append(steps, step(strings.ReplaceAll(key, "_", "-")+"-"+value, "app", inputs, policy))
	}
	w.configureWith("ordering: graph", steps...)
	outcomes := map[string][]string{}
	for _, step := range decodeLast(w.start(command, "--json").wait()).Steps {
		outcomes[step.Status] = append(outcomes[step.Status], step.Name[strings.LastIndex(step.Name, "-")+1:])
	}
	return outcomes
}

func decodeLast(r result) summary {
	lines := strings.Split(strings.TrimSpace(r.stdout), "\n")
	r.stdout = lines[len(lines)-1]
	return decode[streamed](r).Summary
}

func policies(key string, values ...string) []string {
	var all []string
	for _, value := range values {
		all = append(all, fmt.Sprintf("%s: %s", key, value))
	}
	return all
}

type outcomes = map[string][]string

func TestEachManualApproveRunValue(t *testing.T) {
	w := newWorld(t)
	all := policies("manual_approve_run", "always", "changes", "removes", "never", "reject")
	expect.Equal(t, "additions", w.gated("run", "", all), outcomes{"waiting": {"always"}, "applied": {"changes", "removes", "never"}, "rejected": {"reject"}})
	expect.Equal(t, "changes", w.gated("run", "value: b", all[1:4]), outcomes{"waiting": {"changes"}, "applied": {"removes", "never"}})
	expect.Equal(t, "removals", w.gated("run", "items: 0", all[1:4]), outcomes{"waiting": {"changes", "removes"}, "applied": {"never"}})
	expect.Equal(t, "what the rejected step made", w.resources("manual-approve-run-reject"), nil)
}

func TestEachManualApproveUpdateValue(t *testing.T) {
	w := newWorld(t)
	all := policies("manual_approve_update", "always", "changes", "removes", "never", "reject")
	w.gated("run", "", all)
	w.release("v1.1.0", extra("app", "more"))
	expect.Equal(t, "additions", w.gated("update", "", all), outcomes{"waiting": {"always"}, "applied": {"changes", "removes", "never"}, "rejected": {"reject"}})
	expect.Equal(t, "changes", w.gated("update", "value: b", all[1:4]), outcomes{"waiting": {"changes"}, "applied": {"removes", "never"}})
	expect.Equal(t, "replacements", w.gated("update", "shape: flat", all[1:4]), outcomes{"waiting": {"changes", "removes"}, "applied": {"never"}})
}

func TestEachDeprecatedApproveValue(t *testing.T) {
	w := newWorld(t)
	all := policies("approve", "always", "minor", "major", "never", "force", "reject")
	expect.Equal(t, "additions", w.gated("run", "", all), outcomes{"applied": {"always", "minor", "major", "never", "force"}, "rejected": {"reject"}})
	w.release("v1.0.1", nil)
	expect.Equal(t, "a patch", w.gated("update", "value: b", all[:5]), outcomes{"waiting": {"always"}, "applied": {"minor", "major", "never", "force"}})
	// A run ends nothing of an update, so the next one goes over v1.0.1 again first.
	w.gated("update", "value: b", all[1:5])
	w.release("v1.1.0", nil)
	expect.Equal(t, "a minor release", w.gated("update", "value: c", all[1:5]), outcomes{"waiting": {"minor"}, "applied": {"major", "never", "force"}})
	w.gated("update", "value: c", all[2:5])
	w.release("v2.0.0", nil)
	expect.Equal(t, "a major release", w.gated("update", "value: d", all[2:5]), outcomes{"waiting": {"major"}, "applied": {"never", "force"}})
	expect.Equal(t, "removals", w.gated("run", "items: 0", all[3:5]), outcomes{"waiting": {"never"}, "applied": {"force"}})
}

func TestImportsMovesForgetsAndOutputsAllCount(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: removes"))
	const file = "config/net/include/root.tf"
	w.write(file, `resource "terraform_data" "old" {}`)
	w.ok("run")

	for _, c := range []struct {
		name, content string
		want          changes
		verdict       string
	}{
		{"an output", `resource "terraform_data" "old" {}` + "\n" + `output "more" { value = 1 }`, changes{}, "apply"},
		{"a move", `resource "terraform_data" "new" {}` + "\nmoved {\nfrom = terraform_data.old\nto = terraform_data.new\n}", changes{Move: 1}, "apply"},
		{"a forget", "removed {\nfrom = terraform_data.new\nlifecycle { destroy = false }\n}", changes{Forget: 1}, "ask"},
		{"an import", `resource "terraform_data" "found" {}` + "\nimport {\nto = terraform_data.found\nid = \"x\"\n}", changes{Import: 1}, "ask"},
	} {
		w.write(file, c.content)
		planned := w.plan().Steps[0]
		expect.Equal(t, c.name, planned, stepResult{Name: "net", Status: "changes", Digest: planned.Digest, Verdict: c.verdict, Changes: c.want})
		args := []string{"run"}
		if c.verdict == "ask" {
			w.exits(3, "run")
			args = append(args, "--approve", "net="+planned.Digest)
		}
		expect.Equal(t, c.name+" in a run", w.roll(0, args...), "net:applied")
	}
	expect.Equal(t, "resources", w.resources("net"), []string{"found", "item"})
}
