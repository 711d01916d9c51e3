package pipelines

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestChangesAndTheirReasons(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testkit.Program(t, "terragrunt"))+":"+os.Getenv("PATH"))
	repo := gittest.New(t)
	const moved = "inputs = { name = \"a unit that moves\" }\n"
	repo.Write(map[string]string{
		"common/base.hcl": "", "data.txt": "1", "mod/outer/main.tf": `module "m" { source = "../inner" }`, "mod/inner/main.tf": "",
		"a/terragrunt.hcl": `include { path = "../common/base.hcl" }`, "b/terragrunt.hcl": `inputs = { x = file("../data.txt") }`,
		"c/terragrunt.hcl": `terraform { source = "../mod//outer" }`, "d/terragrunt.hcl": "", "old/terragrunt.hcl": moved,
	})
	repo.Release("base")
	repo.Remove("old")
	repo.Write(map[string]string{"common/base.hcl": "#", "data.txt": "2", "mod/inner/main.tf": "#", "new/terragrunt.hcl": moved})
	repo.Release("head")
	open := func(dir, base string) *Project {
		p, err := Open(t.Context(), Request{Dir: dir, Home: t.TempDir(), Base: base, Env: testkit.TofuEnv(t)})
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	changes, err := open(repo.Dir, "").Compare(t.Context(), Access{}, repo.Git("rev-parse", "HEAD~1"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, unit := range changes.Units {
		got = append(got, fmt.Sprint(unit.Path, " ", unit.Kind, unit.Reasons, unit.MovedTo))
	}
	want := []string{
		"a changed[{included_file common/base.hcl}]", "b changed[{read_file data.txt}]", "c changed[{module_file mod/inner/main.tf}]",
		"new added[{own_file new/terragrunt.hcl}]", "old deleted[{own_file old/terragrunt.hcl}]new",
	}
	if !slices.Equal(got, want) || fmt.Sprint(changes.Jobs) != "[{ModulesAddedOrChanged [a b c new]} {ModuleDeleted [old]}]" {
		t.Errorf("got %q in %v", got, changes.Jobs)
	}
	if jobs := jobsOf(changes.Units, Repository{ConsolidateDeleted: Setting[bool]{Value: true}}); len(jobs) != 5 || jobs[4].Kind != "ModulesDeleted" {
		t.Errorf("the other split is %v", jobs)
	}
	shallow := t.TempDir()
	repo.Git("clone", "--quiet", "--depth=1", "file://"+repo.Dir, shallow)
	if _, err := open(shallow, "HEAD~1").Base(t.Context()); err == nil || !strings.Contains(err.Error(), "fetch-depth: 0") {
		t.Errorf("a shallow clone gives %v", err)
	}
}

func TestOnlyAPushToTheDeployBranchApplies(t *testing.T) {
	payload := filepath.Join(t.TempDir(), "event.json")
	if err := os.WriteFile(payload, []byte(`{"ref": "refs/heads/main"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for variable, events := range map[string][]string{
		"GITHUB_EVENT_NAME":  {"push", "pull_request", "pull_request_target", "merge_group"},
		"CI_PIPELINE_SOURCE": {"push", "merge_request_event", "external_pull_request_event"},
	} {
		for _, name := range events {
			env := map[string]string{variable: name, "GITHUB_EVENT_PATH": payload, "CI_COMMIT_BRANCH": "main"}
			trigger, err := ReadTrigger(func(key string) string { return env[key] })
			unasked, _ := applies(Request{Trigger: trigger}, "main")
			asked, _ := applies(Request{Trigger: trigger, Apply: new(true)}, "main")
			elsewhere, _ := applies(Request{Trigger: trigger, Apply: new(true)}, "live")
			if want := name == "push"; err != nil || unasked != want || asked != want || elsewhere {
				t.Errorf("%s: applies %v, with --apply %v, on another branch %v: %v", name, unasked, asked, elsewhere, err)
			}
		}
	}
}
