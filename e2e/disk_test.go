package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// smallDisk is a file system that can really fill up or turn read-only. It exists
// only in a user and mount namespace of its own, which needs no privileges.
type smallDisk struct {
	w   *world
	dir string
	// keeper is the process that holds the namespaces.
	keeper string
}

func (w *world) newSmallDisk() smallDisk {
	d := smallDisk{w: w, dir: w.t.TempDir()}
	keeper := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `command -v nsenter >/dev/null && mount -t tmpfs -o size=16m,mode=700 disk "$0" && echo mounted && exec cat`, d.dir)
	input, err := keeper.StdinPipe()
	w.check(err)
	output, err := keeper.StdoutPipe()
	w.check(err)
	keeper.Stderr = keeper.Stdout
	said := "unshare is missing"
	if keeper.Start() == nil {
		w.t.Cleanup(func() { _, _ = input.Close(), keeper.Wait() })
		said, _ = bufio.NewReader(output).ReadString('\n')
	}
	if said != "mounted\n" {
		fmt.Fprintf(os.Stderr, "SKIPPED %s: this system gives no mount namespace: %s\n", w.t.Name(), strings.TrimSpace(said))
		w.t.SkipNow()
	}
	d.keeper = fmt.Sprint(keeper.Process.Pid)
	return d
}

// start runs a program where the disk is mounted.
func (d smallDisk) start(line ...string) *process {
	d.w.t.Helper()
	enter := []string{"--target", d.keeper, "--user", "--mount", "--preserve-credentials", "sh", "-c", `cd "$0" && exec "$@"`, d.w.dir}
	cmd := exec.Command("nsenter", append(enter, line...)...)
	cmd.Env = d.w.env
	return d.w.launch(cmd)
}

func (d smallDisk) exits(code int, args ...string) result {
	d.w.t.Helper()
	return d.start(d.w.command(args...).Args...).wait().exited(code)
}

func (d smallDisk) shell(script string) {
	d.w.t.Helper()
	d.start("sh", "-c", script).wait().exited(0)
}

func (d smallDisk) fillScript() string {
	return fmt.Sprintf("cat /dev/zero >>'%s/filler'; true", d.dir)
}

func (d smallDisk) makeRoom() { d.shell(fmt.Sprintf("rm '%s/filler'", d.dir)) }

// outside returns the path by which the test reaches the disk.
func (d smallDisk) outside() string { return filepath.Join("/proc", d.keeper, "root", d.dir) }

// fillingWorld has a step whose next apply, once let go, runs a script and fills the disk.
type fillingWorld struct {
	*world
	disk smallDisk
	hold latch
	made string
}

func newFillingWorld(t *testing.T, variables []string, script string) fillingWorld {
	w := fillingWorld{world: newWorld(t), made: filepath.Join(t.TempDir(), "made")}
	w.disk, w.hold = w.newSmallDisk(), w.newLatch()
	for _, name := range variables {
		w.env = append(w.env, name+"="+w.disk.dir)
	}
	w.buckets = w.disk.outside()
	w.configure(step("net", "app", "", "manual_approve_run: never"))
	w.disk.exits(0, "run")
	// The state grows by more than the page that it has.
	inputs := fmt.Sprintf(`value: %s, %s; echo hook >>'%s'; %s %s"`, strings.Repeat("long", 5000), strings.TrimSuffix(w.hold.input(), `"`), w.made, script, w.disk.fillScript())
	w.configure(step("net", "app", inputs, "manual_approve_run: never"))
	return w
}

// recovers follows the advice of the next run, and returns it.
func (w fillingWorld) recovers() (push []string) {
	w.t.Helper()
	w.disk.makeRoom()
	push = w.disk.exits(1, "run").says("terrace/unsaved/net.tfstate").pushCommand()
	w.disk.exits(0, push...)
	w.disk.exits(0, "run").says("[net] unchanged")
	expect.Equal(w.t, "resources", w.resources("net"), []string{"hook", "item"})
	expect.Equal(w.t, "what was made", w.read(w.made), "hook\n")
	return push
}

// As by default, the home and the bucket share a disk.
var homeAndBucket = []string{"TERRACE_HOME", "LOCAL_DIR"}

func TestADiskThatFillsUpDuringAnApplyLosesNoState(t *testing.T) {
	for name, scene := range map[string]struct {
		variables []string
		script    string
	}{
		"the home's":   {homeAndBucket, ""},
		"the bucket's": {[]string{"LOCAL_DIR"}, ""},
		// A second link keeps the space that was set aside from coming free.
		"and stays full": {homeAndBucket, "ln .terrace/tmp/stdout $TERRACE_HOME/held;"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFillingWorld(t, scene.variables, scene.script)
			w.hold.open()
			push := w.disk.exits(1, "run").says("no space left on device").pushCommand()
			expect.Equal(t, "the next run's advice", w.recovers(), push)
		})
	}
}

func TestADiskThatFillsUpAfterTerraceWasKilledLosesNoState(t *testing.T) {
	w := newFillingWorld(t, homeAndBucket, "")
	killed := w.disk.start(w.command("run").Args...)
	killed.until("the apply", w.hold.begun)
	w.check(killed.cmd.Process.Kill())
	killed.wait()
	w.hold.open()
	// OpenTofu holds a lock on its output for as long as it runs.
	w.disk.shell(`flock "$TERRACE_HOME"/work/*/net/.terrace/tmp/stdout true`)
	w.recovers()
}

func TestAPushReplacesAStateThatWasCutShort(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""))
	w.ok("run")
	path := w.object("dev-net/terraform.tfstate")
	whole := w.read(path)
	w.write("saved.tfstate", whole)
	w.check(os.Truncate(path, 100))
	w.exits(1, "exec", "net", "--", "state", "push", filepath.Join(w.dir, "missing.tfstate"))
	expect.Equal(t, "the state after a push that failed", w.read(path), whole[:100])
	w.ok("exec", "net", "--", "state", "push", filepath.Join(w.dir, "saved.tfstate")).says("terraform.tfstate.broken")
	expect.Equal(t, "the run afterwards", w.roll(0, "run"), "net:unchanged")
}

func TestAHomeThatIsFullOrReadOnlyStopsARunBeforeItApplies(t *testing.T) {
	w := newWorld(t)
	disk := w.newSmallDisk()
	w.env = append(w.env, "TERRACE_HOME="+disk.dir)
	w.configure(step("net", "app", "", "manual_approve_run: never"))
	disk.exits(0, "run")
	w.configure(step("net", "app", "items: 2", "manual_approve_run: never"))
	state := w.read(w.object("dev-net/terraform.tfstate"))

	disk.shell(disk.fillScript())
	disk.exits(1, "run").says("no space left on device", disk.dir)
	disk.shell(fmt.Sprintf("truncate -s -2M '%s/filler'", disk.dir))
	disk.exits(1, "run").says("nothing was applied", "no space left on device")
	disk.makeRoom()

	disk.shell(fmt.Sprintf("mount -o remount,bind,ro '%s'", disk.dir))
	disk.exits(1, "run").says("read-only file system", "TERRACE_HOME")
	disk.exits(0, "history")
	expect.Equal(t, "the state", w.read(w.object("dev-net/terraform.tfstate")), state)
	expect.Equal(t, "lease", exists(w.object("terrace/lease.json")), false)

	disk.shell(fmt.Sprintf("mount -o remount,bind,rw '%s'", disk.dir))
	disk.exits(0, "run")
	expect.Equal(t, "resources", w.resources("net"), []string{"item", "item"})
}
