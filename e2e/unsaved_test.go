package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/forgetest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// pushCommand returns the arguments of the `terrace exec` that a command advised.
func (r result) pushCommand() []string {
	r.t.Helper()
	advised := regexp.MustCompile("`terrace (exec [^`]* state push [^`]*)`").FindStringSubmatch(r.stdout + r.stderr)
	if advised == nil {
		r.t.Fatalf("terrace %s does not say how to push the state:\n%s%s", strings.Join(r.args, " "), r.stdout, r.stderr)
	}
	return strings.Fields(strings.ReplaceAll(advised[1], "'", ""))
}

// serveState returns the block of an http backend that takes no state while refusing is set.
func (w *world) serveState() (block string, refusing *atomic.Bool) {
	var mu sync.Mutex
	var state []byte
	refusing = &atomic.Bool{}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case request.Method == http.MethodGet:
			_, _ = reply.Write(state)
		case refusing.Load():
			reply.WriteHeader(http.StatusForbidden)
		default:
			state, _ = io.ReadAll(request.Body)
		}
	}))
	w.t.Cleanup(server.Close)
	return fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n    retry_max = 0\n  }\n}\n", server.URL), refusing
}

func TestAStateThatWasRefusedHereStopsEveryMachineUntilItIsPushed(t *testing.T) {
	w := newUnitWorld(t)
	backend, refusing := w.serveState()
	made := filepath.Join(t.TempDir(), "made")
	w.write("echo/backend.tf", backend)
	w.declare(unit("net", fmt.Sprintf(`variables: {script: "echo item >>'%s'"}`, made)))
	refusing.Store(true)
	push := w.exits(1, "unit", "reconcile").says("terrace/unsaved/net.tfstate").pushCommand()

	other := w.otherMachine()
	other.dir = w.dir
	expect.Equal(t, "the advice on another machine", other.exits(1, "unit", "reconcile").pushCommand(), push)
	other.exits(1, push...)
	refusing.Store(false)
	other.ok(push...)
	expect.Equal(t, "the run afterwards", w.reconcile(0), "net:unchanged")
	expect.Equal(t, "what was made", w.read(made), "item\n")
}

func TestAStateThatTerragruntCouldNotSaveStopsTheNextRun(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitHub)
	backend, refusing := w.serveState()
	made := filepath.Join(t.TempDir(), "made")
	w.onPush(w.commit(map[string]string{"net/vpc/terragrunt.hcl": fmt.Sprintf(`inputs = { script = "echo item >>'%s'" }`, made), "net/vpc/main.tf": echoModule + backend}))
	run := []string{"pipelines", "run"}
	refusing.Store(true)
	failed := w.exits(1, run...).says("could not save its state")
	refusing.Store(false)
	kept := regexp.MustCompile("`terragrunt state push '?([^']*)'?` in net/vpc").FindStringSubmatch(failed.stdout + failed.stderr)
	if kept == nil {
		t.Fatalf("no advice:\n%s%s", failed.stdout, failed.stderr)
	}
	w.exits(1, run...).says(kept[0])

	push := exec.Command(testkit.Program(t, "terragrunt"), "state", "push", kept[1])
	push.Dir, push.Env = filepath.Join(w.dir, "net/vpc"), w.env
	w.launch(push).wait().exited(0)
	w.check(os.Remove(kept[1]))
	w.ok(run...)
	expect.Equal(t, "what was made", w.read(made), "item\n")
}

func TestAPipelineWithABackendKeepsAnUnsavedStateInItsBucket(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitHub)
	backend, refusing := w.serveState()
	w.onPush(w.commit(map[string]string{"net/vpc/terragrunt.hcl": "", "net/vpc/main.tf": echoModule + backend}))
	const key = "terrace/unsaved/net/vpc.tfstate"
	refusing.Store(true)
	w.exits(1, on("pipelines", "run")...).says(key)
	refusing.Store(false)
	w.check(os.RemoveAll(w.home))
	w.exits(1, on("pipelines", "run")...).says(key).omits("Creating")
	expect.Text(t, "the kept state", w.read(w.object(key)), "terraform_data")
}
