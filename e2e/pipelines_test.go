package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/awstest"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/forgetest"
	"github.com/terrace-iac/terrace/internal/testing/releasetest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const (
	pipelineEnvironment = `environment "NAME" {
  filter { paths = ["NAME/*"] }
  authentication {
    aws_oidc {
      account_id         = aws.accounts.all.NAME.id
      plan_iam_role_arn  = "arn:aws:iam::${aws.accounts.all.NAME.id}:role/plan"
      apply_iam_role_arn = "arn:aws:iam::${aws.accounts.all.NAME.id}:role/apply"
    }
  }
}
`
	pipelineRoot = `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "OUT/${path_relative_to_include()}.tfstate" }
}
terraform {
  source = "${get_repo_root()}/modules//thing"
  before_hook "who" {
    commands = ["plan", "apply", "destroy"]
    execute  = ["sh", "-c", "echo ${path_relative_to_include()} ${get_terraform_command()} $AWS_ACCESS_KEY_ID $(cut -d'\"' -f6 $TERRACE_AWS_SESSION_FILE) $ACTIONS_ID_TOKEN_REQUEST_TOKEN $AWS_ROLE_ARN >>OUT/ran"]
  }
}
`
	// pipelineTofu notes who reads outputs, for which Terragrunt runs no hook.
	pipelineTofu = `#!/bin/sh
[ "$1" = output ] && echo "$(grep -o '[a-z]*/[a-z]*.tfstate' backend.tf | cut -d. -f1) output $AWS_ACCESS_KEY_ID" >>'%s/ran'
exec '%s/tofu' "$@"
`
	pipelineModule = `variable "value" {}
resource "terraform_data" "this" { input = var.value }
output "id" { value = "real-${var.value}" }
`
	pipelineUnit = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"
	pipelineVPC  = pipelineUnit + `inputs = { value = file(find_in_parent_folders("size.txt")) }`
	pipelineApp  = pipelineUnit + `dependency "vpc" {
  config_path  = "../../net/vpc"
  mock_outputs = { id = "mock" }
}
inputs = { value = dependency.vpc.outputs.id }
`
)

// pipelineWorld is a CI runner with a clone, and no credentials.
type pipelineWorld struct {
	*world
	sts   *awstest.Cloud
	forge *forgetest.Forge
	out   string
}

func newPipelineWorld(t *testing.T, forge func(testing.TB) *forgetest.Forge) pipelineWorld {
	w := pipelineWorld{world: newWorld(t), sts: awstest.Start(t), forge: forge(t), out: t.TempDir()}
	tokens := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer runner-secret" && r.URL.Query().Get("audience") == "sts.amazonaws.com" {
			fmt.Fprint(reply, `{"value": "header.claims.signature"}`)
		}
	}))
	t.Cleanup(tokens.Close)
	w.dir = w.repo.Dir
	w.addToPluginPath("./plugins/aws/cmd/terrace-plugin-aws")
	w.env = append(w.env, "AWS_ENDPOINT_URL="+w.sts.URL, "HTTPS_PROXY=http://127.0.0.1:9", "ACTIONS_ID_TOKEN_REQUEST_URL="+tokens.URL, "ACTIONS_ID_TOKEN_REQUEST_TOKEN=runner-secret",
		"AWS_ROLE_ARN=arn:aws:iam::123456789012:role/backend", "PATH="+w.dir+"/bin:"+w.variable("PATH")+":"+filepath.Dir(testkit.Program(t, "terragrunt")))
	w.commit(map[string]string{
		".gruntwork/aws.hcl":      "aws {\n  accounts \"all\" { path = \"accounts.yml\" }\n}\n",
		".gruntwork/accounts.yml": "net: {id: 011111111111}\nprod: {id: \"222222222222\"}\n",
		".gruntwork/net.hcl":      strings.ReplaceAll(pipelineEnvironment, "NAME", "net"),
		".gruntwork/prod.hcl":     strings.ReplaceAll(pipelineEnvironment, "NAME", "prod"),
		"root.hcl":                strings.ReplaceAll(pipelineRoot, "OUT", w.out), "modules/thing/main.tf": pipelineModule, "size.txt": "small",
		"bin/tofu": fmt.Sprintf(pipelineTofu, w.out, w.spy.Dir),
	})
	return w
}

// commit returns the commit before it.
func (w pipelineWorld) commit(files map[string]string) string {
	before := w.repo.Git("rev-parse", "HEAD")
	w.repo.Write(files)
	w.repo.Git("add", "--all")
	w.repo.Git("commit", "--quiet", "--message", "change")
	return before
}

func (w pipelineWorld) onPush(before string) {
	w.env = append(w.env, w.forge.Push("main", before, w.repo.Git("rev-parse", "HEAD"))...)
}

// phases returns what ran since the last call, each with the role to which STS gave its key.
func (w pipelineWorld) phases() (phases []string) {
	log := filepath.Join(w.out, "ran")
	defer os.Remove(log)
	for line := range strings.Lines(w.read(log)) {
		words := strings.Fields(line)
		if len(words) != 3 {
			w.t.Fatalf("want one key and nothing of the job's: %s", line)
		}
		form := url.Values{"Action": {"GetCallerIdentity"}, "Version": {"2011-06-15"}}
		request, err := http.NewRequest(http.MethodPost, w.sts.URL, strings.NewReader(form.Encode()))
		w.check(err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+words[2]+"/20260101/us-east-1/sts/aws4_request, SignedHeaders=host, Signature=0")
		response, err := http.DefaultClient.Do(request)
		w.check(err)
		response.Body.Close()
		calls := w.sts.Calls()
		phases = append(phases, words[0]+" "+words[1]+" "+strings.TrimPrefix(calls[len(calls)-1].Principal, "arn:aws:iam::"))
	}
	return slices.Compact(phases)
}

func TestPipelineFromPullRequestToDeletion(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitHub)
	run := []string{"pipelines", "run", "--prefix", "dev", "--cloud", "local"}
	vpc := []string{"net/vpc plan 011111111111:role/apply", "net/vpc apply 011111111111:role/apply"}
	read := []string{"net/vpc output 011111111111:role/apply"}
	app := []string{"prod/app plan 222222222222:role/apply", "prod/app apply 222222222222:role/apply"}

	w.repo.Git("switch", "--quiet", "--create", "feature")
	before := w.commit(map[string]string{"net/vpc/terragrunt.hcl": pipelineVPC, "prod/app/terragrunt.hcl": pipelineApp})
	w.reviewedOn(w.forge)
	w.exits(1, "pipelines", "run", "--apply").says("a pull request is never applied")
	w.exits(2, "pipelines", "run", "--detailed-exitcode").says("prod/app: 1 to add", "today's outputs of net/vpc").omits("runner-secret", "header.claims")
	expect.Equal(t, "the pull request", w.phases(), []string{"net/vpc plan 011111111111:role/plan", "net/vpc output 011111111111:role/plan", "prod/app plan 222222222222:role/plan"})
	if comment := w.forge.Only(7).Body; !strings.Contains(comment, "prod/app") || !strings.Contains(w.forge.JobSummary(), "net/vpc") {
		t.Errorf("the comment or the job summary lacks a unit:\n%s", comment)
	}

	w.repo.Git("switch", "--quiet", "main")
	w.repo.Git("merge", "--quiet", "feature")
	w.onPush(before)
	w.ok(run...).says(`"real-small"`)
	expect.Equal(t, "the merge", w.phases(), slices.Concat(vpc, read, app[:1], read, app[1:]))

	// This push's own run is lost, and the next one makes up for it.
	w.commit(map[string]string{"size.txt": "large"})
	w.onPush(w.commit(map[string]string{"README.md": "Nothing for any unit."}))
	w.ok(run...).says(`"large"`)
	expect.Equal(t, "the shared file", w.phases(), vpc)

	w.repo.Remove("net", "prod", ".gruntwork/prod.hcl")
	w.onPush(w.commit(nil))
	w.ok("pipelines", "run").says("Job 2 of 2: ModuleDeleted", "destroyed")
	expect.Equal(t, "the deletion", w.phases(), slices.Concat(read, app[:1], read, []string{"prod/app destroy 222222222222:role/apply"}, vpc[:1], []string{"net/vpc destroy 011111111111:role/apply"}))
	if state := w.read(filepath.Join(w.out, "prod", "app.tfstate")); strings.Contains(state, "terraform_data") {
		t.Errorf("the state still has a resource:\n%s", state)
	}

	// A dependency outside the run that has no outputs.
	w.commit(map[string]string{"net/vpc/terragrunt.hcl": pipelineVPC, ".gruntwork/prod.hcl": strings.ReplaceAll(pipelineEnvironment, "NAME", "prod")})
	w.onPush(w.commit(map[string]string{"prod/app/terragrunt.hcl": pipelineApp, "prod/web/terragrunt.hcl": pipelineUnit + `dependencies { paths = ["../app"] }`}))
	w.exits(1, "pipelines", "run", "--filter", "prod/*").says(`the mock of id from dependency "vpc"`, "[prod/web] skipped")
	expect.Equal(t, "the mock", w.phases(), slices.Concat(read, app[:1]))
	w.exits(1, "pipelines", "run", "--head", "HEAD~1").says("is behind the deploy branch")
}

// unitWith returns a unit that depends on none.
func unitWith(value string) string {
	return pipelineUnit + fmt.Sprintf("inputs = { value = %q }\n", value)
}

func (w pipelineWorld) hasResources(unit string) bool {
	content, _ := os.ReadFile(filepath.Join(w.out, unit+".tfstate"))
	return strings.Contains(string(content), "terraform_data")
}

func TestPipelineOnGitLabRevertsAPartlyAppliedCommit(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitLab)
	w.addToPluginPath("./plugins/notifiers/gitlab/cmd/terrace-plugin-gitlab")
	w.env = append(w.env, "ACTIONS_ID_TOKEN_REQUEST_URL=", "TERRACE_OIDC_TOKEN=header.claims.signature")
	run, base := []string{"pipelines", "run", "--prefix", "dev", "--cloud", "local"}, w.repo.Git("rev-parse", "HEAD")
	propose := func(files map[string]string) {
		w.commit(files)
		w.env = append(w.env, w.forge.PullRequest(7, base, w.repo.Git("rev-parse", "HEAD"))...)
	}

	w.repo.Git("switch", "--quiet", "--create", "feature")
	propose(map[string]string{".gruntwork/more.hcl": "repository { deploy_branch = 1 }"})
	w.exits(1, "pipelines", "run")
	expect.Text(t, "the comment", w.forge.Only(7).Body, ".gruntwork/more.hcl:1", "deploy_branch = 1")

	w.repo.Remove(".gruntwork/more.hcl")
	propose(map[string]string{
		"net/a/terragrunt.hcl":   unitWith("a"),
		"net/off/terragrunt.hcl": unitWith("off") + "exclude {\n  if = true\n  actions = [\"all\"]\n}\n",
	})
	expect.Equal(t, "the merge request", w.roll(0, "pipelines", "run"), "net/a:changes net/off:skipped")
	expect.Text(t, "the comment", w.forge.Only(7).Body, "net/a", "1 to add", "its exclude block")
	expect.Text(t, "the changes", w.ok("pipelines", "changes", "--json").stdout, `"format": 1`, `"change": "added"`, `"kind": "ModulesAddedOrChanged"`)
	expect.Text(t, "the configuration", w.ok("pipelines", "config", "net/a", "--json").stdout, `"value": "011111111111"`, `"file": ".gruntwork/net.hcl"`, `"from": null`)

	w.repo.Git("switch", "--quiet", "main")
	w.repo.Git("merge", "--quiet", "feature")
	w.commit(map[string]string{"net/z/terragrunt.hcl": `inputs = {}`, "net/z/main.tf": `resource "terraform_data" "lost" {}`})
	w.forge.Merge(7, w.repo.Git("rev-parse", "HEAD"))
	w.onPush(base)
	expect.Equal(t, "the push", w.roll(1, run...), "net/a:applied net/off:skipped net/z:failed")
	expect.Text(t, "the comment", w.forge.Only(7).Body, "applied", "keeps its state in the checkout")

	site := releasetest.Start(t)
	site.Publish(managedTofu, testkit.Program(t, "tofu"), thisPlatform)
	w.env = append(w.env, "TERRACE_TOOL_MIRROR="+site.URL)
	w.ok(slices.Concat([]string{"tool", "key", "opentofu", site.Path(releasetest.OpenTofuKey)}, run[2:])...)
	w.ok(slices.Concat([]string{"tool", "add", managedTofu, "--default"}, run[2:])...)
	w.tofuRuns()

	w.repo.Remove("net")
	w.onPush(w.commit(nil))
	expect.Equal(t, "the revert", w.roll(0, run...), "net/a:destroyed net/off:skipped net/z:skipped")
	unmanaged := w.tofuRuns()
	delete(unmanaged, "-version") // Terragrunt always looks for its default.
	expect.Equal(t, "the runs of the PATH's tofu", unmanaged, map[string][]string{})
	expect.Equal(t, "the worktrees", strings.Count(w.repo.Git("worktree", "list"), "\n"), 0)
}

func TestPipelineKeepsTheStateOfAMovedUnitAndAppliesNoMergedMock(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitHub)
	run := []string{"pipelines", "run", "--comment=false"}
	pinned := fmt.Sprintf("remote_state {\n  backend = \"local\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n  config = { path = %q }\n}\n", w.out+"/pinned.tfstate")
	w.onPush(w.commit(map[string]string{"net/old/terragrunt.hcl": unitWith("a") + pinned}))
	w.ok(run...)

	w.repo.Remove("net/old")
	needs := func(more string) string {
		return strings.Replace(pipelineApp, `mock_outputs = { id = "mock" }`, more, 1)
	}
	const merged = "mock_outputs_merge_strategy_with_state = \"shallow\"\n"
	w.onPush(w.commit(map[string]string{
		"net/vpc/terragrunt.hcl":     unitWith("a") + pinned,
		"prod/merged/terragrunt.hcl": needs(merged + `mock_outputs = { id = "mock", more = "mock" }`),
		"prod/reads/terragrunt.hcl":  pipelineUnit + "locals { shared = read_terragrunt_config(\"shared.hcl\") }\ninputs = { value = local.shared.dependency.vpc.outputs.id }",
		"prod/reads/shared.hcl":      "dependency \"vpc\" {\n  config_path = \"../merged\"\n  mock_outputs = { id = \"mock\" }\n}\n",
		"prod/hidden/terragrunt.hcl": pipelineUnit + "dependencies { paths = [\"../../net/vpc\"] }\n" +
			"locals { shared = read_terragrunt_config(\"../merging.hcl\") }\ninputs = { value = local.shared.dependency.vpc.outputs.hidden }",
		"prod/merging.hcl":          "dependency \"vpc\" {\nconfig_path = \"../net/vpc\"\n" + merged + "mock_outputs = { hidden = \"mock\" }\n}\n",
		"prod/skips/terragrunt.hcl": needs("skip_outputs = true\n" + `mock_outputs = { id = "mock" }`),
	}))
	w.exits(1, run...).says("its state now belongs to net/vpc", "the mock of more from", "the mock of id from", "the mock of hidden from", "mock outputs that shared.hcl gives")
	for unit, want := range map[string]bool{"pinned": true, "prod/merged": false, "prod/reads": false, "prod/hidden": false, "prod/skips": false} {
		expect.Equal(t, "resources in "+unit, w.hasResources(unit), want)
	}
}

func TestAnInterruptedPipelineLeavesNothingBehind(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitHub)
	hold, sockets := w.newLatch(), filepath.Join(w.out, "socket")
	module := fmt.Sprintf("variable \"value\" {}\nresource \"terraform_data\" \"this\" {\n  provisioner \"local-exec\" { command = \"echo $TERRACE_CREDENTIALS_SOCKET >%s; %s }\n}\n",
		sockets, strings.TrimPrefix(hold.input(), `script: "`))
	w.onPush(w.commit(map[string]string{"modules/thing/main.tf": module, "net/vpc/terragrunt.hcl": pipelineVPC, "prod/app/terragrunt.hcl": pipelineApp}))
	run := w.start("pipelines", "run", "--comment=false")
	run.until("the apply began", hold.begun)
	w.check(run.cmd.Process.Signal(os.Interrupt))
	run.untilSaid("Interrupt received")
	hold.open()
	run.wait().exited(1).says("interrupted by a signal")
	if !w.hasResources("net/vpc") || w.hasResources("prod/app") || exists(strings.TrimSpace(w.read(sockets))) || strings.Contains(w.repo.Git("worktree", "list"), "\n") {
		t.Error("the state is not saved, the next unit ran, or the socket or a checkout is left")
	}
}
