package pipelines

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestWhatIsNotDestroyed(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testkit.Program(t, "terragrunt"))+":"+os.Getenv("PATH"))
	repo := gittest.New(t)
	repo.Release("empty")
	repo.Write(map[string]string{"live/a/terragrunt.hcl": "", "live/b/terragrunt.hcl": `dependency "a" { config_path = "../a" }`})
	repo.Release("base")
	base := repo.Git("rev-parse", "HEAD")
	for _, c := range []struct {
		from, remove, file, text, want string
	}{
		{"base", "live/a", "x", "", "live/b depends on live/a, which is deleted"},
		{"base", "live/a", "live/a/terragrunt.hcl", "inputs = {", "live/a/terragrunt.hcl:1,11-11: Missing expression"},
		{"base", "live", "live/terragrunt.stack.hcl", "", "the stack live of commit"},
		{"empty", "live", "x", "", "[] [live/a is gone but is not destroyed, because a forced push"},
	} {
		repo.Git("reset", "--quiet", "--hard", c.from)
		repo.Remove(c.remove)
		repo.Write(map[string]string{c.file: c.text})
		repo.Git("add", "--all")
		repo.Git("commit", "--quiet", "--message", "head")
		p, err := Open(t.Context(), Request{Dir: repo.Dir, Home: filepath.Join(t.TempDir(), ".hidden"), Env: testkit.TofuEnv(t)})
		if err != nil {
			t.Fatal(err)
		}
		changes, err := p.Compare(t.Context(), Access{}, base)
		got := fmt.Sprint(err)
		if err == nil {
			var units []string
			for _, unit := range changes.Units {
				units = append(units, unit.Path, string(unit.Kind))
			}
			got = fmt.Sprint(units, changes.Warnings)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, " deleted]") {
			t.Errorf("got %s, want %q", got, c.want)
		}
	}
}

func TestABranchCannotNameItselfAsTheDeployBranch(t *testing.T) {
	repo := gittest.New(t)
	repo.Release("base")
	repo.Git("switch", "--quiet", "--create", "live")
	repo.Write(map[string]string{".gruntwork/a.hcl": `repository { deploy_branch_name = "live" }`})
	repo.Release("head")
	request := Request{Dir: repo.Dir, Home: t.TempDir(), Env: testkit.TofuEnv(t), Trigger: Trigger{Event: "push", Pushed: true, Branch: "live", DefaultBranch: "main"}}
	if _, err := Open(t.Context(), request); !strings.Contains(fmt.Sprint(err), `the default branch "main" names "main"`) {
		t.Errorf("got %v", err)
	}
	repo.Git("branch", "--force", "main", "live")
	if p, err := Open(t.Context(), request); err != nil || !p.Apply {
		t.Errorf("once the default branch agrees, it does not apply: %v", err)
	}
}

func TestAForkGetsNoTokenOfTheTarget(t *testing.T) {
	env := map[string]string{"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_EVENT_PATH": filepath.Join(t.TempDir(), "event.json")}
	for repository, refused := range map[string]bool{`{"full_name": "acme/infra"}`: false, `{"full_name": "fork/infra"}`: true, `null`: true} {
		payload := `{"pull_request": {"base": {"repo": {"full_name": "acme/infra"}}, "head": {"sha": "abc", "repo": ` + repository + `}}}`
		if err := os.WriteFile(env["GITHUB_EVENT_PATH"], []byte(payload), 0o600); err != nil {
			t.Fatal(err)
		}
		if trigger, err := ReadTrigger(func(key string) string { return env[key] }); (err != nil) != refused || !trigger.Proposed || trigger.Head != "abc" {
			t.Errorf("from %s: %+v, %v", repository, trigger, err)
		}
	}
}

func TestADeletionCountsAfterAForcedPushToo(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testkit.Program(t, "terragrunt"))+":"+os.Getenv("PATH"))
	repo := gittest.New(t)
	repo.Write(map[string]string{"shared/terragrunt.hcl": ""})
	repo.Release("shared")
	repo.Write(map[string]string{"dropped/terragrunt.hcl": ""})
	repo.Release("dropped")
	dropped := repo.Git("rev-parse", "HEAD")
	repo.Git("reset", "--quiet", "--hard", "HEAD~1")
	repo.Remove("shared")
	repo.Release("head")
	p, err := Open(t.Context(), Request{Dir: repo.Dir, Home: t.TempDir(), Env: testkit.TofuEnv(t)})
	expect.OK(t, err)
	changes, err := p.Compare(t.Context(), Access{}, dropped)
	expect.OK(t, err)
	expect.Equal(t, "the jobs", changes.Jobs, []Job{{Kind: "ModuleDeleted", Units: []string{"shared"}}})
}
