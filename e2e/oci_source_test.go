package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestOCIRunUpdateAndMoveBetweenGitAndARegistry(t *testing.T) {
	w := newWorld(t)
	git := w.url
	registry := w.useRegistry()
	net := step("net", "app", "", "manual_approve_update: removes")
	registry.Release("lib", "v1.0.0", w.releasedFiles("v1.0.0"))
	w.configureWith(registryLogin, net)
	w.ok("run").omits(registrytest.Password)
	w.wantModuleSource("net", w.url+"/test/app?tag=1.0.0")

	var last registrytest.Index
	for i, files := range []map[string]string{extra("app", "second"), {"README.md": "two"}} {
		version := fmt.Sprintf("v1.%d.0", i+1)
		w.release(version, files)
		last = registry.Release("lib", version, w.releasedFiles(version))
	}
	expect.Equal(t, "update", w.roll(0, "update"), "net:applied net:skipped")
	expect.Equal(t, "resources", w.resources("net"), []string{"item", "second"})
	expect.Equal(t, "versions", w.versions(), "v1.2.0")

	w.tofuRuns()
	w.url = git
	w.configure(net)
	expect.Equal(t, "moved to git", w.roll(0, "run"), "net:unchanged")
	expect.Equal(t, "versions in git", w.versions(), "v1.2.0")

	// The login now comes from the user's Docker config.
	w.write("docker/config.json", registry.DockerConfig())
	w.env, w.url = append(w.env, "DOCKER_CONFIG="+filepath.Join(w.dir, "docker")), registry.URL("lib")
	w.configureWith("    use_oci_digests: true", net)
	expect.Equal(t, "moved back", w.roll(0, "run"), "net:unchanged")
	w.wantModuleSource("net", w.url+"/test/app?digest="+last.Packages["test/app"])
	expect.Equal(t, "applies after the moves", w.tofuRuns()["apply"], nil)

	for _, root := range []string{w.home, w.buckets} {
		for name, content := range w.tree(root) {
			if strings.Contains(name+content, registrytest.Password) {
				t.Errorf("%s holds the password", name)
			}
		}
	}
}

func TestOCIProxyIsUsedInTheRunThatAppliesIt(t *testing.T) {
	w := newWorld(t)
	registry := w.useRegistry()
	registry.Release("lib", "v1.0.0", w.releasedFiles("v1.0.0"))
	backend := testkit.Build(t, "./plugins/local/cmd/terrace-plugin-local", "-overlay=e2e/testdata/local-with-proxy/overlay.json")
	w.env = append(w.env, "PROXIED_REGISTRY="+registry.Host)
	// Nothing listens there: the files still come from the origin.
	const proxy = "127.0.0.1:9/cache"
	w.configureWith(registryLogin+"use_oci_proxy: true", step("proxy", "other", `value: "`+proxy+`"`), step("net", "app", ""))
	expect.Equal(t, "run", w.roll(0, "run", "--plugin-dir", filepath.Dir(backend)), "proxy:applied net:applied")
	w.wantModuleSource("proxy", w.url+"/test/other?tag=1.0.0")
	w.wantModuleSource("net", "oci://"+proxy+"/lib/test/app?tag=1.0.0")
}

func TestOCISourceOf200MBLeavesTheHostSmall(t *testing.T) {
	if !exists("/proc/self/status") {
		t.Skip("one process's peak memory is read from /proc")
	}
	const size, limitKB = 200 << 20, 150_000
	w := newWorld(t)
	registry, files := w.useRegistry(), w.releasedFiles("v1.0.0")
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // Never fails.
	files["modules/test/app/large.bin"] = plugintest.File{Content: noise}
	files["modules/test/app/measure.tf"] = plugintest.File{Content: []byte(`resource "terraform_data" "measure" {
  provisioner "local-exec" { command = "test $(wc -c <${path.module}/large.bin) -eq ` + fmt.Sprint(size) + `" }
}`)}
	registry.PushIndex("lib", "1.0.0", files)
	w.configureWith(registryLogin, step("net", "app", ""))

	// The figure that wait gives would take in the plugins and OpenTofu.
	run, peakKB := w.start("run"), 0
	run.until("its end", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.cmd.Process.Pid))
		_, peak, alive := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(peak, &peakKB)
		return !alive
	})
	run.wait().exited(0)
	expect.Equal(t, "resources", w.resources("net"), []string{"item", "measure"})
	t.Logf("the host's peak was %d kB", peakKB)
	if peakKB == 0 || peakKB > limitKB {
		t.Errorf("want at most %d kB", limitKB)
	}
}
