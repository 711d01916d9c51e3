package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testkit"
)

func TestTheDemoRunsUpdatesAndApproves(t *testing.T) {
	w := newWorld(t)
	cmd := exec.Command(filepath.Join(testkit.Root(t), "examples/demo/demo.sh"))
	cmd.Env = []string{"DEMO_DIR=" + filepath.Join(w.dir, "a folder")}
	for _, variable := range w.env {
		if path, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			variable = "PATH=" + filepath.Dir(w.command().Path) + ":" + path
		}
		cmd.Env = append(cmd.Env, variable)
	}
	w.launch(cmd).wait().exited(0).says("[data] waits for approval", "[data] applied: 1 to replace").omits("correct-horse", "warning")
}
