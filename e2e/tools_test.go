package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/releasetest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const (
	managedTofu      = "opentofu@1.11.5"
	managedTerraform = "terraform@1.15.5"
	thisPlatform     = runtime.GOOS + "/" + runtime.GOARCH
)

// useReleases leaves the machine with no tool, and has the environment trust a site.
func (w *world) useReleases(site *releasetest.Site) {
	w.env = append(w.env, "PATH="+w.t.TempDir(), "TERRACE_TOOL_MIRROR="+site.URL)
	w.ok("tool", "key", "opentofu", site.Path(releasetest.OpenTofuKey)).says(site.Key.Fingerprint())
	w.ok("tool", "key", "terraform", site.Path(releasetest.TerraformKey))
}

// toolIn returns what a step's record says of the tool that ran.
func (w *world) toolIn(record string) string {
	var step struct {
		Receipt struct {
			Versions struct{ Tool string }
			Tool     struct {
				Managed string
				By      string `json:"chosen_by"`
			}
		}
	}
	w.check(json.Unmarshal([]byte(record), &step))
	program, _, _ := strings.Cut(step.Receipt.Versions.Tool, " ")
	return strings.Join([]string{program, step.Receipt.Tool.Managed, step.Receipt.Tool.By}, " ")
}

func TestTwoManagedToolsRunOneEnvironment(t *testing.T) {
	t.Parallel()
	site := releasetest.Start(t)
	site.Publish(managedTofu, testkit.Program(t, "tofu"), thisPlatform)
	site.Publish(managedTerraform, testkit.Program(t, "terraform"), thisPlatform)
	net, web := step("net", "app", ""), step("web", "app", "", "tool: "+managedTerraform)
	equip := func(w *world) {
		w.configure(net, web)
		w.useReleases(site)
		w.exits(1, "run").says("`terrace tool add opentofu@latest --default", "has no tool "+managedTerraform)
		w.ok("tool", "add", "opentofu@latest", "--default").says("downloading "+site.URL, "is signed by")
		w.ok("tool", "add", managedTerraform).says("step web", "Following the default, "+managedTofu+": step net")
	}

	t.Run("here", func(t *testing.T) {
		w := newWorld(t)
		equip(w)
		cache := t.TempDir()
		w.env = append(w.env, "TOOL_CACHE_DIR="+cache)
		w.ok("run").says("the managed tool "+managedTofu+", the default", "the managed tool "+managedTerraform+", chosen by name").omits("warning")
		expect.Equal(t, "net's tool", w.toolIn(w.read(w.object("terrace/steps/net.json"))), "tofu "+managedTofu+" default")
		expect.Equal(t, "web's tool", w.toolIn(w.read(w.object("terrace/steps/web.json"))), "terraform "+managedTerraform+" name")
		unpacked, _ := filepath.Glob(filepath.Join(cache, "*", "t*"))
		expect.Equal(t, "programs in the cache", len(unpacked), 2)

		w.configureWith("enable_opentofu: true", net, step("web", "app", ""))
		w.ok("plan", "--steps", "web").says("its state was written by version 1.15", "OpenTofu 1.11.5 is older")
		w.ok("tool", "disable", managedTerraform)
		w.configure(step("net", "app", "", "tool: "+managedTerraform), web)
		w.exits(1, "run", "--steps", "web").says("config.yaml:7", "is disabled, and net did not use it before")

		// Only its record still knows the tool of a step that has left the config.
		w.configure(net)
		w.ok("run")
		w.exits(1, "tool", "delete", managedTerraform).says("it is used by step web")
		w.ok("drift", "--steps", "web").says(managedTerraform + ", chosen by name")
		w.ok("destroy", "--steps", "web", "--yes").says(managedTerraform + ", chosen by name")
		w.ok("tool", "delete", managedTerraform).omits(managedTerraform)
		w.ok("history").says("tool key", "tool add", "tool download", "tool default", "tool disable", "tool delete")

		archives, _ := filepath.Glob(w.object("terrace/tools/archives/*"))
		w.check(os.WriteFile(archives[0], []byte("another archive"), 0o600))
		w.check(os.RemoveAll(cache))
		w.exits(1, "run").says("its archive in the bucket was changed").omits("[net]")
	})

	t.Run("in CodeBuild", func(t *testing.T) {
		w := newAWSWorld(t)
		equip(w.world)
		w.ok("bootstrap").omits("Uploading tofu", "Uploading terraform")
		w.lastAgentLog()
		record := func(step string) string {
			return w.account.CLI("s3", "cp", "s3://"+w.bucket+"/terrace/steps/"+step+".json", "-")
		}
		expect.Equal(t, "net's tool", w.toolIn(record("net")), "tofu "+managedTofu+" default")
		expect.Equal(t, "web's tool", w.toolIn(record("web")), "terraform "+managedTerraform+" name")
		w.noWorkHere()
	})
}

func TestADownloadThatWasKilledIsRetried(t *testing.T) {
	w, site := newWorld(t), releasetest.Start(t)
	w.write("program", "It is never run.")
	release := site.Publish(managedTofu, filepath.Join(w.dir, "program"), "darwin/amd64")
	w.env = append(w.env, "TERRACE_PREFIX=dev", "TERRACE_CLOUD=local", "TERRACE_TOOL_MIRROR="+site.URL)
	w.ok("tool", "available", "--os", "darwin", "--arch", "amd64").says(managedTofu)
	w.exits(1, "tool", "add", managedTofu, "--os", "darwin", "--arch", "amd64").says("not the pinned key of OpenTofu", "terrace tool key opentofu FILE")
	w.useReleases(site)

	asked, _ := site.Hold(release.Archive)
	killed := w.start("tool", "retry", managedTofu)
	select {
	case <-asked:
	case <-killed.done:
		killed.wait().exited(-1)
	}
	w.exits(1, "tool", "retry", managedTofu).says("its status is in_progress")
	w.check(killed.cmd.Process.Kill())
	killed.wait()
	w.ok("tool", "list").says("error", "the download died")
	w.ok("tool", "retry", managedTofu)
	shown := decode[struct {
		Tools []struct {
			Status    string
			Downloads []struct{ Log string }
		}
	}](w.ok("tool", "show", managedTofu, "--json")).Tools[0]
	expect.Equal(t, "the status", shown.Status, "ready")
	expect.Equal(t, "logs", len(shown.Downloads), 3)

	// No record of a unit is in any config.
	w.check(os.MkdirAll(w.object("terrace/steps"), 0o700))
	unit := `{"format": 1, "type": "unit", "receipt": {"tool": {"kind": "opentofu", "chosen_by": "name", "managed": "` + managedTofu + `"}}}`
	w.check(os.WriteFile(w.object("terrace/steps/db.json"), []byte(unit), 0o600))
	w.ok("tool", "disable", managedTofu).says("unit db")
	w.exits(1, "tool", "delete", managedTofu).says("it is used by unit db")
}
