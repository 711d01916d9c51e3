package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestInitThenItsNextCommands(t *testing.T) {
	w := newWorld(t)
	type initialized struct {
		Format      int
		Prefix      string
		Files, Next []string
	}
	made := decode[initialized](w.ok("init", "dev", "--json"))
	files := w.tree(w.dir)
	expect.Equal(t, "format, files", []int{made.Format, len(made.Files)}, []int{1, len(files)})
	expect.Equal(t, "the schema", files["dev/config.schema.json"], w.ok("schema").stdout)
	w.ok("schema", "--json").says(`"format": 1`, `"$schema"`)
	w.exits(1, "init", "dev").says("nothing was written")
	expect.Equal(t, "the files", w.tree(w.dir), files)

	top := w.dir
	for _, next := range made.Next {
		if words := strings.Fields(next); words[0] == "cd" {
			w.dir = filepath.Join(w.dir, words[1])
		} else {
			w.ok(words[1:]...).omits("warning")
		}
	}
	expect.Equal(t, "servers", w.resources("apps"), []string{"server", "server"})
	w.ok("output", "apps").says("10.0.0.11")
	expect.Equal(t, "a second run", w.roll(0, "run"), "net:unchanged apps:unchanged")

	w.dir = top
	expect.Equal(t, "a name that is taken", decode[initialized](w.ok("init", "more/dev", "--json")).Prefix, "dev2")
	w.exits(1, "init", "third", "--prefix", "dev").says("already an environment dev")
	expect.Equal(t, "a name that is taken and was never run", decode[initialized](w.ok("init", "again/dev", "--json")).Prefix, "dev3")
	w.exits(1, "init", "third", "--prefix", "production-eu").says("cut to production")
	w.exits(1, "init", "third", "--prefix", "a b").says("prefix")
	expect.Equal(t, "the refused folder", exists(filepath.Join(top, "third")), false)
}

// checkup runs doctor, and returns each check with its status.
func (w *world) checkup(code int, args ...string) string {
	w.t.Helper()
	report := decode[struct {
		Format  int
		Healthy bool
		Checks  []struct{ Name, Status, Detail, Fix string }
	}](w.exits(code, append([]string{"doctor", "--json"}, args...)...))
	expect.Equal(w.t, "format and health", report.Format == 1 && report.Healthy == (code == 0), true)
	var outcomes []string
	for _, check := range report.Checks {
		outcomes = append(outcomes, check.Name+":"+check.Status)
		if check.Status == "failed" && check.Fix == "" {
			w.t.Errorf("no way out of: %s", check.Detail)
		}
	}
	return strings.Join(outcomes, " ")
}

func TestDoctorChangesNothing(t *testing.T) {
	w := newWorld(t)
	const healthy = "tool:ok home:ok config:ok plugin:ok plugin:ok credentials:ok bucket:ok source:ok modules:ok"
	expect.Equal(t, "no config", w.checkup(0), "tool:ok home:ok config:skipped plugin:ok plugin:ok credentials:skipped bucket:skipped")
	w.configureWith("    repo_path: ./clone", step("net", "app", ""))
	expect.Equal(t, "before a run", w.checkup(0), healthy)
	expect.Equal(t, "home, buckets, clone", []bool{exists(w.home), exists(w.object("")), exists(filepath.Join(w.dir, "clone"))}, []bool{false, false, false})

	w.ok("run")
	bucket, home := w.tree(w.buckets), w.tree(w.home)
	expect.Equal(t, "the stored config", w.checkup(0, "--prefix", "dev", "--cloud", "local"), healthy)
	w.ok("doctor").says("tofu 1.", "nobody holds its lease", "No check failed")
	expect.Equal(t, "the bucket", w.tree(w.buckets), bucket)
	expect.Equal(t, "the home", w.tree(w.home), home)
}

func TestDoctorReportsABrokenSettingsFile(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""))
	w.check(os.MkdirAll(w.home, 0o700))
	for _, broken := range []string{"jobs: many", "jobs: [", "jbos: 2"} {
		w.check(os.WriteFile(filepath.Join(w.home, "settings.yaml"), []byte(broken), 0o600))
		expect.Text(t, broken, w.checkup(1), "home:ok settings:failed config:ok", "credentials:ok")
		w.exits(1, "status").says("settings.yaml:")
	}
}

func TestDoctorChecksAnEnvironmentOfUnits(t *testing.T) {
	w := newWorld(t)
	w.check(os.CopyFS(w.dir, os.DirFS(filepath.Join(testkit.Root(t), "examples", "units"))))
	expect.Equal(t, "as it comes", w.checkup(0, "-e", "staging"), "tool:ok home:ok config:ok plugin:ok credentials:ok bucket:ok source:skipped")
	expect.Equal(t, "home and bucket", []bool{exists(w.home), exists(filepath.Join(w.buckets, "buckets", "staging"))}, []bool{false, false})
	w.exits(1, "doctor", "-e", "stagign").says(`did you mean "staging"?`, "tofu 1.")

	w.ok("unit", "reconcile", "network", "-e", "staging")
	w.write("units.yaml", strings.Replace(w.read(filepath.Join(w.dir, "units.yaml")), "  files:", "  version: 0.1.0\n  files:", 1))
	w.exits(1, "doctor", "-e", "staging").says("nobody holds its lease", "version 0.1.0 is asked for", "1 check failed")
}

func TestDoctorGoesOnAfterFailures(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "ap", ""))
	w.exits(1, "doctor").says("test/app", "1 check failed")
	expect.Equal(t, "an unknown prefix", w.checkup(1, "--prefix", "nope", "--cloud", "local"), "tool:ok home:ok config:failed plugin:ok credentials:ok bucket:skipped")
	expect.Equal(t, "no such config", w.checkup(1, "--config", "nope.yaml"), "tool:ok home:ok config:failed plugin:ok plugin:ok credentials:skipped bucket:skipped")
	expect.Equal(t, "a backend that does not open", w.checkup(1, "--local-dir", "config.yaml"),
		"tool:ok home:ok config:ok plugin:ok plugin:ok credentials:failed bucket:skipped source:ok modules:failed")

	const password = "git-Password-77ab"
	w.withInput(password, "add-custom", "--key", "login").exited(0)
	w.configureWith(`  - {url: "`+w.url+`/{{ .output-custom.login }}/missing.git"}
  - url: ./missing
notifications: [{name: ops, pager: {}}]`, step("net", "app", "", "aprove: never"))
	w.write("bin/tofu", "not a program")
	w.env = append(w.env, "PATH="+filepath.Join(w.dir, "bin"), "LOGGING=debug")
	expect.Equal(t, "everything at once", w.checkup(1),
		"tool:failed home:ok config:failed plugin:ok plugin:ok plugin:failed credentials:ok bucket:ok source:ok source:failed source:failed modules:skipped")
	w.exits(1, "doctor").says("install OpenTofu", `did you mean "approve"?`, "terrace-plugin-pager is not installed", "5 checks failed").omits(password)
}
