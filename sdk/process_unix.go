//go:build unix

package sdk

import (
	"os"
	"os/signal"
	"syscall"
)

// surviveTermination outlasts a service manager that signals every process at
// once: the host still needs its backend to save records and free its lease.
// A handler, unlike signal.Ignore, is not inherited by children.
func surviveTermination() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
}

func keepFromChildren(descriptor int) { syscall.CloseOnExec(descriptor) }

// exitWithGroup ends the process group that the host made for this plugin.
func exitWithGroup() {
	_ = syscall.Kill(0, syscall.SIGKILL)
	os.Exit(0)
}
