package worker

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve sets disk space aside for what will be written to a file. It fails only for lack of space.
func reserve(file *os.File, bytes int64) error {
	err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, bytes)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	return nil
}
