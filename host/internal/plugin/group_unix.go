//go:build unix

package plugin

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// guardScript waits for the host to go, and then ends its own process group.
// The SDK does the same from inside, but cannot in a plugin that is frozen,
// stuck before Serve, or written without it.
const guardScript = `trap '' HUP INT TERM
read -r _
[ -z "$1" ] || rm -rf -- "$1"
kill -s TERM 0
sleep 3
kill -s KILL 0`

// group is a plugin's process group. Signals to the host's group miss it.
type group struct {
	// guard leads the group. It is nil on a system with no shell.
	guard *exec.Cmd

	mu sync.Mutex
	// id is 0 before the group has a member, and after its end.
	id int
}

func newGroup(lifeline *os.File, privateDir string) *group {
	guard := exec.Command("/bin/sh", "-c", guardScript, "terrace-guard", privateDir)
	guard.Stdin, guard.Dir = lifeline, "/"
	guard.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if guard.Start() != nil {
		return &group{}
	}
	return &group{guard: guard, id: guard.Process.Pid}
}

func (g *group) start(cmd *exec.Cmd) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		return err
	}
	if g.id == 0 {
		g.id = cmd.Process.Pid
	}
	return nil
}

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.id != 0 {
		_ = syscall.Kill(-g.id, syscall.SIGKILL) // Fails only if all are gone.
	}
}

// end kills what is left. The guard is reaped last, because until then no
// other process can be given the group's number.
func (g *group) end() {
	g.kill()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.id = 0
	if g.guard != nil {
		_ = g.guard.Wait()
	}
}
