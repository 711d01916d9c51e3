// Package awstest is an AWS account on loopback: a gateway in front of moto,
// which records and checks every call and serves what moto lacks.
//
// Its CodeBuild really runs builds, as processes of this machine. Calls with
// the key of a user or a role are held to that principal's own policies, with
// every condition taken as true. Signatures are not verified.
package awstest

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// The administrator has two keys: one for the code under test, and one for [Cloud.CLI].
const adminKey, cliKey = "AKIAADMINFORTESTS000", "AKIAADMINFORTHECLI00"

const adminSecret = "secret-of-the-test-administrator"

// Cloud is one account, which no other test sees.
type Cloud struct {
	URL     string
	Account string
	// Region may be changed before the first call.
	Region string

	// ImageEnv stands for the image of every build, whichever it names. Its
	// PATH has the system's programs and the aws command; see [Cloud.UseRealDownloads].
	ImageEnv []string
	// BeforeBuild is called, on the build's own goroutine, as it leaves the queue.
	BeforeBuild func(Build)

	t        testing.TB
	moto     *moto
	faults   faults
	policies policies
	// largeObjects maps a request's path to a largeObject.
	largeObjects sync.Map
	// imageBin holds the image's aws command.
	imageBin string

	mu            sync.Mutex
	calls         []Call
	callers       map[string]caller
	sessionLength time.Duration
	// newRoles has the refusals that each role has yet to meet.
	newRoles   map[string]int
	settings   map[settingKey]reply
	logKeys    map[string]string
	pipelines  map[string]pipeline
	projects   map[string]project
	clusters   []cluster
	builds     []*build
	buildQuota int
	hold       chan struct{}
	codeBuildQuirks
}

// Call is a request that reached the Cloud.
type Call struct {
	// Service and Operation name the API, such as "s3" and "HeadObject".
	Service, Operation string
	// Action and Resource are what a policy must allow, such as "s3:GetObject" and
	// an ARN. Of a call that takes several rights, they are the first or the one denied.
	Action, Resource string
	AccessKey        string
	// Principal is the ARN of the user or role that has the key.
	Principal string
	// ByTool marks a call of OpenTofu, Terraform or a provider.
	ByTool bool
	// Denied marks a call that a policy refused, and Failed one that Fail or FailAt did.
	Denied, Failed bool
}

// Mutates says whether the operation is one that changes the account.
func (c Call) Mutates() bool {
	reads := []string{"Get", "Head", "List", "Describe", "BatchGet", "Filter", "Query", "Scan", "Assume", "Simulate", "Encrypt", "Decrypt", "GenerateDataKey"}
	return !slices.ContainsFunc(reads, func(verb string) bool { return strings.HasPrefix(c.Operation, verb) })
}

// Start returns an empty account, which ends with the test.
func Start(t testing.TB) *Cloud {
	t.Helper()
	c := &Cloud{
		Account: "123456789012", Region: "eu-north-1", t: t, moto: borrowMoto(t), buildQuota: -1,
		policies: policies{byARN: map[string][]statement{}}, callers: map[string]caller{}, newRoles: map[string]int{},
		settings: map[settingKey]reply{}, logKeys: map[string]string{}, pipelines: map[string]pipeline{}, projects: map[string]project{},
	}
	server := httptest.NewServer(http.HandlerFunc(c.serve))
	t.Cleanup(func() {
		// The first time frees the server of the builds' requests; the second ends what started meanwhile.
		c.stopBuilds()
		server.Close()
		c.stopBuilds()
	})
	c.URL = server.URL
	c.ImageEnv = c.stockImage()
	return c
}

// Env returns the variables under which a client acts as the account's administrator.
func (c *Cloud) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + c.URL,
		// The Go SDK's credential chain heeds only this one.
		"AWS_ENDPOINT_URL_STS=" + c.URL,
		"AWS_REGION=" + c.Region,
		"AWS_ACCESS_KEY_ID=" + adminKey,
		"AWS_SECRET_ACCESS_KEY=" + adminSecret,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Calls returns every request so far, in order. Those of [Cloud.CLI] are
// among them; the Cloud's other methods make none.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// BucketRequests counts the requests to S3 so far, but for those of a tool
// and the writes of the lease, which depend on how long a command takes.
func (c *Cloud) BucketRequests() int {
	return len(slices.DeleteFunc(c.Calls(), func(call Call) bool {
		return call.Service != "s3" || call.ByTool || call.Operation == "PutObject" && strings.HasSuffix(call.Resource, "/terrace/lease.json")
	}))
}

// CLI runs the aws command as the administrator, and returns its trimmed output.
// It is for arranging a test: it is never throttled, and its roles work at once.
func (c *Cloud) CLI(args ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(testkit.Program(c.t, "aws"), args...)
	cmd.Env = append(c.Env(), "PATH="+os.Getenv("PATH"), "HOME="+c.t.TempDir(), "AWS_PAGER=", "AWS_ACCESS_KEY_ID="+cliKey)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("aws %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// arn names a resource of this account and region.
func (c *Cloud) arn(service, resource string) string {
	region := c.Region
	if service == "iam" || service == "sts" {
		region = ""
	}
	return strings.Join([]string{"arn", c.partition(), service, region, c.Account, resource}, ":")
}

func (c *Cloud) partition() string {
	switch {
	case strings.HasPrefix(c.Region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(c.Region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}
