package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/forgetest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// shortSessions is an STS whose sessions are said to last two seconds, and an S3 with a bucket for each account.
// A key works until the test ends it, so nothing races the clock.
type shortSessions struct {
	mu sync.Mutex
	// accounts has the account of each key, whose index is its name.
	accounts []string
	ended    int
	failed   bool
	objects  map[string]string
}

var signingKey = regexp.MustCompile(`Credential=ASIA(\d+)`)

func (s *shortSessions) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	refuse := func(status int, code string) {
		reply.WriteHeader(status)
		fmt.Fprintf(reply, "<ErrorResponse><Code>%s</Code><Error><Code>%[1]s</Code></Error></ErrorResponse>", code)
	}
	if r.Method == http.MethodPost && r.FormValue("Action") == "AssumeRoleWithWebIdentity" {
		if !s.failed {
			s.failed = true
			refuse(http.StatusBadRequest, "InvalidIdentityToken")
			return
		}
		account := strings.Split(r.FormValue("RoleArn"), ":")[4]
		fmt.Fprintf(reply, `<R><AssumeRoleWithWebIdentityResult><AssumedRoleUser><Arn>arn:aws:sts::%s:assumed-role/r/s</Arn></AssumedRoleUser><Credentials>
<AccessKeyId>ASIA%d</AccessKeyId><SecretAccessKey>a-session's-secret</SecretAccessKey><SessionToken>a-session's-token</SessionToken><Expiration>%s</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></R>`, account, len(s.accounts), time.Now().Add(2*time.Second).UTC().Format(time.RFC3339Nano))
		s.accounts = append(s.accounts, account)
		return
	}
	signed := signingKey.FindStringSubmatch(r.Header.Get("Authorization"))
	if signed == nil {
		refuse(http.StatusForbidden, "InvalidAccessKeyId")
		return
	}
	key, _ := strconv.Atoi(signed[1])
	object, found := s.objects[r.URL.Path]
	switch {
	case key < s.ended:
		refuse(http.StatusBadRequest, "ExpiredToken")
	case r.Method == http.MethodPost:
		fmt.Fprintf(reply, "<R><GetCallerIdentityResult><Account>%s</Account></GetCallerIdentityResult></R>", s.accounts[key])
	case !strings.HasPrefix(r.URL.Path, "/"+s.accounts[key]):
		refuse(http.StatusForbidden, "AccessDenied")
	case r.URL.Query().Has("list-type"):
		fmt.Fprint(reply, "<ListBucketResult></ListBucketResult>")
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		s.objects[r.URL.Path] = string(body)
	case !found:
		refuse(http.StatusNotFound, "NoSuchKey")
	default:
		reply.Header().Set("Content-Length", strconv.Itoa(len(object)))
		fmt.Fprint(reply, object)
	}
}

func (s *shortSessions) issued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.accounts)
}

// signInWorld is a CI runner without the aws plugin.
type signInWorld struct {
	*world
	forge *forgetest.Forge
}

func newSignInWorld(t *testing.T) signInWorld {
	w := signInWorld{newWorld(t), forgetest.GitHub(t)}
	w.dir = w.repo.Dir
	w.env = append(w.env, "HTTPS_PROXY=http://127.0.0.1:9", "AWS_EC2_METADATA_DISABLED=true",
		"PATH="+w.variable("PATH")+":"+filepath.Dir(testkit.Program(t, "terragrunt")))
	return w
}

func (w signInWorld) push(files map[string]string) {
	before := w.repo.Git("rev-parse", "HEAD")
	w.repo.Write(files)
	w.repo.Git("add", "--all")
	w.repo.Git("commit", "--quiet", "--message", "change")
	w.env = append(w.env, w.forge.Push("main", before, w.repo.Git("rev-parse", "HEAD"))...)
}

func TestAPipelinesApplyOutlastsItsSession(t *testing.T) {
	const (
		roles = `unit {
  authentication {
    aws_oidc {
      account_id         = "%[1]s"
      plan_iam_role_arn  = "arn:aws:iam::%[1]s:role/plan"
      apply_iam_role_arn = "arn:aws:iam::%[1]s:role/apply"
    }
  }
}`
		backend = `terraform {
  backend "s3" {
    bucket                      = %q
    key                         = "state"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
    max_retries                 = 1
  }
}
`
		net, prod = "111111111111", "222222222222"
	)
	w := newSignInWorld(t)
	cloud := &shortSessions{objects: map[string]string{
		"/" + net + "/state": `{"version": 4, "serial": 1, "lineage": "a", "outputs": {"id": {"value": "the-vpc", "type": "string"}}}`,
	}}
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	w.addToPluginPath("./plugins/aws/cmd/terrace-plugin-aws")
	w.env = append(w.env, "AWS_ENDPOINT_URL="+server.URL, "TERRACE_OIDC_TOKEN=header.claims.signature", "AWS_ACCESS_KEY_ID=the-job's", "AWS_SECRET_ACCESS_KEY=the-job's")
	w.push(map[string]string{"vpc/gruntwork.hcl": fmt.Sprintf(roles, net), "vpc/terragrunt.hcl": "", "vpc/main.tf": fmt.Sprintf(backend, net)})
	hold := w.newLatch()
	w.push(map[string]string{
		"db/gruntwork.hcl":  fmt.Sprintf(roles, prod),
		"db/terragrunt.hcl": "dependency \"vpc\" { config_path = \"../vpc\" }\n" + `inputs = { value = "${dependency.vpc.outputs.id} from ${get_aws_account_id()}" }`,
		"db/main.tf": fmt.Sprintf(backend, prod) + fmt.Sprintf(`variable "value" {}
resource "terraform_data" "this" {
  input = var.value
  provisioner "local-exec" { command = "cat $TERRACE_AWS_SESSION_FILE; %s }
}`, strings.TrimPrefix(hold.input(), `script: "`)),
	})

	run := w.start("pipelines", "run", "--comment=false")
	run.until("the apply began", hold.begun)
	sofar := cloud.issued()
	run.until("the sessions so far are over", func() bool { return cloud.issued() >= sofar+2 })
	cloud.mu.Lock()
	cloud.ended = sofar
	cloud.mu.Unlock()
	hold.open()
	run.wait().exited(0).omits("a-session's")
	server.Close()
	expect.Text(t, "the state", cloud.objects["/"+prod+"/state"], "the-vpc from "+prod)
	for name, content := range w.tree(w.home) {
		if strings.Contains(content, "a-session's") {
			t.Errorf("%s still holds a session", name)
		}
	}
}

func TestAPipelineOutsideAWS(t *testing.T) {
	w := newSignInWorld(t)
	w.addToPluginPath("./plugins/notifiers/github/cmd/terrace-plugin-github")
	w.env = append(w.env, "DNS_LOGIN=the-job's")
	states := t.TempDir()
	module := func(name string) string {
		return fmt.Sprintf(`terraform {
  backend "local" { path = "%s/%s" }
}
resource "terraform_data" "this" {
  provisioner "local-exec" { command = "echo %[2]s signs in as $DNS_LOGIN; echo $DNS_LOGIN >%[1]s/%[2]s.login" }
}`, states, name)
	}
	w.repo.Write(map[string]string{".gruntwork/scripts/login": "#!/bin/sh\n" + `echo "{\"envs\": {\"DNS_LOGIN\": \"made-for-$TERRACE_PIPELINES_ACTION\"}}"`})
	w.check(os.Chmod(filepath.Join(w.repo.Dir, ".gruntwork/scripts/login"), 0o700))
	w.push(map[string]string{
		".gruntwork/main.hcl":   "environment \"all\" {\n  filter { paths = [\"**\"] }\n  authentication {}\n}\n",
		".gruntwork/config.yml": "pipelines: {}\n",
		"own/terragrunt.hcl":    "", "own/main.tf": module("own"),
		"custom/terragrunt.hcl": "", "custom/main.tf": module("custom"),
		"custom/gruntwork.hcl": "unit {\n  authentication {\n    custom { auth_provider_cmd = \"./scripts/login\" }\n  }\n}\n",
	})
	w.forge.Merge(7, w.repo.Git("rev-parse", "HEAD"))
	w.ok("pipelines", "run", "--print-logs").says("custom signs in as", ".gruntwork/config.yml is not read").omits("made-for-apply")
	expect.Equal(t, "the logins", w.read(states+"/own.login")+w.read(states+"/custom.login"), "the-job's\nmade-for-apply\n")
	expect.Text(t, "the job summary", w.forge.JobSummary(), ".gruntwork/config.yml is not read")
	expect.Text(t, "the comment", w.forge.Only(7).Body, ".gruntwork/config.yml is not read")
	w.ok("pipelines", "config").says("auth_provider_cmd", "custom/gruntwork.hcl:3", ".gruntwork/config.yml is not read")
}
