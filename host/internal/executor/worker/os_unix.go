//go:build unix

package worker

import (
	"errors"
	"os"
	"syscall"
)

// detached gives a child its own session, and so its own process group: the
// terminal's signals reach only terrace. Unlike a background group, a session
// without a terminal is not stopped when it reads from one.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// tryLock takes a lock that belongs to the open file, and so is shared with a
// child that is given the file.
func tryLock(file *os.File) (bool, error) {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return false, nil
	}
	return err == nil, err
}

// unlock frees the lock even if another process still has the file open.
func unlock(file *os.File) error {
	return errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
}
