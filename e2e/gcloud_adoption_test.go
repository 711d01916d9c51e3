package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// installInfralib leaves the project as the Infralib agent would, without any help from terrace.
func (w gcloudWorld) installInfralib() {
	bucket := w.project.InstallInfralib("dev", "net", "app")
	w.project.AddSecret("motto", "keep-going")
	w.project.AddSecret("entigo-infralib-dev-net-m-legacy", "square")
	state := "steps:\n"
	for name, inputs := range map[string]string{"net": "items = 2.000000\n  value = \"keep-going\"", "app": `shape = "square"`} {
		folder := "dev-" + name
		for file, content := range map[string]string{
			"provider.tf":  "terraform {\n  backend \"gcs\" {}\n}\n",
			"backend.conf": fmt.Sprintf("bucket=%q\nprefix=\"%s/terraform.tfstate\"\n", bucket, folder),
			"main.tf": fmt.Sprintf("module \"m\" {\n  source = \"git::%s.git//modules/test/app?ref=v1.0.0\"\n  prefix = \"%s-m\"\n  %s\n}\n", strings.TrimSuffix(w.url, ".git"), folder, inputs) +
				"output \"m__value\" { value = module.m.value }\noutput \"m__token\" {\n  value = module.m.token\n  sensitive = true\n}\n",
		} {
			w.write(folder+"/"+file, content)
			w.project.Put(bucket, "steps/"+folder+"/"+file, content)
		}
		w.tofuIn(folder, "init", "-backend-config=backend.conf")
		w.tofuIn(folder, "apply", "-auto-approve")
		w.project.Put(bucket, folder+"/terraform-output.json", w.tofuIn(folder, "output", "-json"))
		w.project.Put(bucket, folder+".tar.gz", "manifests")
		w.project.Put(bucket, folder+"-tf.tar.gz", "a plan")
		state += fmt.Sprintf("    - name: %s\n      applied_at: 2026-07-01T06:00:00Z\n      modules:\n        - name: m\n          version: v1.0.0\n          applied_version: v1.0.0\n          source: %s\n", name, w.url)
	}
	w.project.Put(bucket, "state.yaml", state)
	w.project.Put(bucket, "config.yaml", strings.Replace(fmt.Sprintf(infralibConfig, w.url), "? *", "*", 1))
}

func (w gcloudWorld) tofuIn(folder string, args ...string) string {
	w.t.Helper()
	tofu := exec.Command(testkit.Program(w.t, "tofu"), args...)
	tofu.Dir, tofu.Env = w.dir+"/"+folder, append(slices.Clone(w.env), "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT="+w.project.URL+"/storage/v1/")
	output, err := tofu.CombinedOutput()
	if err != nil {
		w.t.Fatalf("tofu %s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

func TestGcloudAnInfralibInstallationIsAdoptedWithAnEmptyPlan(t *testing.T) {
	w := newGcloudWorld(t)
	w.installInfralib()
	w.env = append(w.env, "AWS_PREFIX=dev")
	shared := func() map[string]string {
		objects := w.objects()
		maps.DeleteFunc(objects, func(key, _ string) bool { return strings.HasPrefix(key, "terrace/") })
		return objects
	}
	before := shared()

	expect.Equal(t, "the plan beside the old agent", w.plan().outcomes(), "net:unchanged app:unchanged")
	w.exits(1, "run", "--pipeline-type", "local").says("schedule dev-agent-update", "terrace bootstrap")
	end := w.project.Pend("dev-agent-update")
	w.exits(1, "bootstrap").says("has not ended")
	expect.Equal(t, "the bucket so far", shared(), before)

	end()
	w.ok("bootstrap", "--start=false").says("Deleted schedule dev-agent-update", "Deleted job dev-agent-run", "Created schedule")
	expect.Equal(t, "the first run", w.roll(0, "run"), "net:unchanged app:unchanged")
	expect.Equal(t, "the pipelines, for the way back", w.project.Inventory("pipeline"), []string{"dev-app", "dev-net"})
	after := shared()
	expect.Equal(t, "the bucket's layout", slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(before)))
	for key, content := range before {
		if rewritten := strings.HasSuffix(key, ".tf") || strings.HasSuffix(key, "output.json") || key == "state.yaml"; !rewritten {
			expect.Equal(t, key, after[key], content)
		}
	}
}
