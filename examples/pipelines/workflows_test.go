// Package pipelines holds workflow files for GitHub Actions and GitLab CI.
package pipelines

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestTheGitHubWorkflowPassesActionlint(t *testing.T) {
	if output, err := exec.CommandContext(t.Context(), testkit.Program(t, "actionlint"), "github-actions.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

type gitlabJob struct {
	Extends, Image, Timeout string
	Interruptible           bool
	Variables               map[string]string
	IDTokens                map[string]struct{ Aud string } `json:"id_tokens"`
	BeforeScript            []string                        `json:"before_script"`
	Script                  []string
	ResourceGroup           string `json:"resource_group"`
	Rules                   []struct{ If string }
}

func TestTheGitLabFileParsesAndSerialisesApplies(t *testing.T) {
	var file struct {
		Variables   map[string]string
		Shared      gitlabJob `json:".terrace"`
		Plan, Apply gitlabJob
	}
	if err := yaml.UnmarshalStrict(read(t, "gitlab-ci.yml"), &file); err != nil {
		t.Fatal(err)
	}
	shared := file.Shared
	if shared.Variables["GIT_DEPTH"] != "0" || shared.IDTokens["TERRACE_OIDC_TOKEN"].Aud == "" || !slices.Equal(shared.Script, []string{"terrace pipelines run"}) {
		t.Errorf("the jobs share %+v", shared)
	}
	if group := file.Apply.ResourceGroup; group == "" || strings.Contains(group, "$") || file.Apply.Extends != ".terrace" || file.Plan.Extends != ".terrace" {
		t.Errorf("the jobs are %+v and %+v", file.Plan, file.Apply)
	}
	if output, err := exec.CommandContext(t.Context(), "sh", "-n", "-c", strings.Join(shared.BeforeScript, "\n")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestTheWorkflowsInstallPackagesThatExist(t *testing.T) {
	for _, name := range []string{"github-actions.yml", "gitlab-ci.yml"} {
		packages := regexp.MustCompile(`\$terrace/(\S+)@`).FindAllSubmatch(read(t, name), -1)
		if len(packages) == 0 {
			t.Errorf("%s installs nothing", name)
		}
		for _, pkg := range packages {
			if _, err := os.Stat(filepath.Join(testkit.Root(t), string(pkg[1]), "main.go")); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
