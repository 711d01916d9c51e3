// Package machine tells whether a process in a record runs on this machine.
package machine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
)

// Process names a terrace process in a record.
type Process struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Space differs wherever the same PID could mean another process: between
	// machines, boots and containers.
	Space string `json:"space"`
}

// Self returns this process.
var Self = sync.OnceValue(func() Process {
	host, _ := os.Hostname()
	// These exist on Linux only; elsewhere the host's name has to do.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", host, boot, namespace))
	return Process{Host: host, PID: os.Getpid(), Space: hex.EncodeToString(sum[:8])}
})

// Here says whether the process was started on this machine.
func (p Process) Here() bool { return p.Space == Self().Space }

// Dead is true only when the process is known to have ended.
func (p Process) Dead() bool {
	return p.Here() && p.PID > 0 && (errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH) || isZombie(p.PID))
}

// isZombie finds a process that ended and that nobody collected, as happens in
// a container without an init process.
func isZombie(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nState:\tZ"))
}

func (p Process) String() string { return fmt.Sprintf("process %d on %s", p.PID, p.Host) }
