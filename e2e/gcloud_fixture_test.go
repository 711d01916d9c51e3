package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/gcloudtest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const gcloudBucket = "dev-" + gcloudtest.Project + "-" + gcloudtest.Location

// gcloudWorld is a machine with the owner's credentials for an empty project.
type gcloudWorld struct {
	*world
	project *gcloudtest.Cloud
}

func newGcloudWorld(t *testing.T) gcloudWorld {
	t.Helper()
	needJobPlatform(t)
	testkit.Program(t, "curl")
	w := gcloudWorld{newWorld(t), gcloudtest.Start(t)}
	w.cloud = "gcloud"
	w.project.ImageEnv = append(w.project.ImageEnv, "TF_CLI_CONFIG_FILE="+w.variable("TF_CLI_CONFIG_FILE"))
	w.signIn()
	return w
}

func (w gcloudWorld) otherMachine() gcloudWorld {
	w.world = w.world.otherMachine()
	w.signIn()
	return w
}

func (w gcloudWorld) signIn() {
	w.useCloud("gcloud", w.project.Env())
}

// withoutDefaults leaves the machine with no metadata server, so that only a key signs in.
func (w gcloudWorld) withoutDefaults() { w.env = append(w.env, "GCE_METADATA_HOST=127.0.0.1:1") }

func (w gcloudWorld) objects() map[string]string { return w.project.Objects(gcloudBucket) }

func (w gcloudWorld) jobCloud() jobCloud {
	return jobCloud{jobs: func() int { return len(w.project.Executions()) }, awaitJobs: w.project.AwaitExecutions, objects: w.objects}
}

func (w gcloudWorld) mutations() int {
	return len(slices.DeleteFunc(w.project.Calls(), func(call gcloudtest.Call) bool { return !call.Mutates() }))
}

// agentSaid waits for all jobs, and wants a phrase in the log of an agent job's latest execution.
func (w gcloudWorld) agentSaid(job, phrase string) {
	w.t.Helper()
	w.project.AwaitExecutions()
	runs := slices.DeleteFunc(w.project.Executions(), func(e gcloudtest.Execution) bool { return !strings.HasSuffix(e.Job, "/"+job) })
	if last := runs[len(runs)-1]; last.SucceededCount != 1 || !strings.Contains(last.Log, phrase) {
		w.t.Fatalf("%s failed, or does not say %q:\n%s", job, phrase, last.Log)
	}
}
