package jobtest

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// killAll kills what a job's shell started, and waits until it is gone. It
// stops all of them first, so that none reacts to the death of another. Where
// there is no /proc it reaches only the shell's process group.
func killAll(dir string, shell int) {
	var held []int
	for more := true; more; {
		more = false
		for _, pid := range processesOf(dir, shell) {
			if !slices.Contains(held, pid) {
				held, more = append(held, pid), true
				_ = syscall.Kill(pid, syscall.SIGSTOP)
			}
		}
	}
	// A process group that loses its parent while stopped is woken, so children go first.
	for _, pid := range slices.Backward(held) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if shell != 0 {
		_ = syscall.Kill(-shell, syscall.SIGKILL)
	}
	for _, pid := range held {
		for _, alive := readProcess(pid); alive; _, alive = readProcess(pid) {
			time.Sleep(time.Millisecond)
		}
	}
}

type process struct{ pid, parent, session int }

func readProcess(pid int) (p process, alive bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// After the name come the state, the parent, the group and the session.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if err != nil || len(fields) < 4 || fields[0] == "Z" {
		return p, false
	}
	p.pid = pid
	p.parent, _ = strconv.Atoi(fields[1])
	p.session, _ = strconv.Atoi(fields[3])
	return p, true
}

// processesOf returns the shell's session, the orphans that work or write in
// the job's folder, and then all their descendants.
func processesOf(dir string, shell int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		p, alive := readProcess(pid)
		switch {
		case !alive:
		case shell != 0 && p.session == shell, uses(pid, dir):
			pids = append(pids, pid)
		default:
			children[p.parent] = append(children[p.parent], pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids
}

func uses(pid int, dir string) bool {
	return slices.ContainsFunc([]string{"cwd", "exe", "fd/1", "fd/2"}, func(link string) bool {
		target, _ := os.Readlink(filepath.Join("/proc", strconv.Itoa(pid), link))
		return strings.HasPrefix(target, dir+"/")
	})
}
