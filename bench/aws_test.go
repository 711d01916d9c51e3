package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/awstest"
	"github.com/terrace-iac/terrace/internal/testing/ladder"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const (
	awsVersion  = "6.46.0"
	awsProvider = "provider \"aws\" {}\n"
	awsResource = `resource "aws_ssm_parameter" "this" {
  name           = "/ladder/${var.prefix}"
  type           = "String"
  insecure_value = "after ${var.upstream}"
}
`
)

func BenchmarkAWSProvider(b *testing.B) {
	module := ladder.WithProvider("aws", awsVersion, awsResource)
	url := ladder.NewSource(b, ladder.Steps, module, map[string]string{"providers/aws.tf": awsProvider}).ServeHTTP()
	env := append(awstest.Start(b).Env(), "TF_CLI_CONFIG_FILE="+testkit.ZippedMirror(b, "registry.opentofu.org/hashicorp/aws", awsVersion))
	m, watch := newLadder(b, url, ladder.Steps, env...), testkit.NewCacheWatch(b)
	// The watch adds a shell to each plan, which counts against terrace.
	m.env = testkit.PrependPath(m.env, watch.Dir)
	m.terrace("run")
	took := alternate(slowRounds(), m.doing("run"), newFloor(b, module, awsProvider, env...))

	copies, seen := len(testkit.ProviderCopies(b, m.home)), watch.Seen()
	report(b, "8 steps with the AWS provider: its copies on disk", "1", fmt.Sprint(copies), copies == 1)
	report(b, "those steps: processes in the provider cache", "never two at once",
		fmt.Sprintf("%d had it, %d wrote, %d overlapped", seen.Users, seen.Writers, seen.Overlaps), seen.Users > 0 && seen.Overlaps == 0)
	report(b, "those steps: `run` with nothing to change, over their floor", "at most 1.15", took[0].against(took[1]), took[0].over(took[1]).median() <= 1.15)
}

func BenchmarkBucketRequests(b *testing.B) {
	const few, many = 4, ladder.Steps
	url := newSource(b, many).ServeHTTP()
	for _, where := range []string{"local", "cloud"} {
		requests := map[int]int{}
		for _, steps := range []int{few, many} {
			account := awstest.Start(b)
			m := newMachine(b, append(account.Env(), "SKIP_BUCKET_CREATION_DELAY=true", "PIPELINE_TYPE="+where)...)
			account.ImageEnv = append(account.ImageEnv, m.env[slices.IndexFunc(m.env, isCLIConfig)])
			m.configure(ladder.Config("aws", url, steps))
			m.terrace("run")
			before := account.BucketRequests()
			m.terrace("run")
			requests[steps] = account.BucketRequests() - before
		}
		each := float64(requests[many]-requests[few]) / (many - few)
		report(b, "bucket requests of a `run` with nothing to change, with `--pipeline-type "+where+"`", "at most 6 a step, plus a constant",
			fmt.Sprintf("%.1f a step; %d for %d steps, %d for %d", each, requests[few], few, requests[many], many), each <= 6)
	}
}

func isCLIConfig(variable string) bool { return strings.HasPrefix(variable, "TF_CLI_CONFIG_FILE=") }
