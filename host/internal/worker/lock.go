package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const lockPollInterval = 50 * time.Millisecond

// AwaitFolder returns once no child holds a work folder. It calls waiting,
// which may be nil, if it has to wait. A missing folder is free.
//
// A child holds the folder by a lock on its standard output. That is the one
// file that OpenTofu hands to none of its own children, so the lock ends with
// it, whatever daemons its provisioners leave behind.
func AwaitFolder(ctx context.Context, dir string, waiting func()) error {
	file, err := lockFile(ctx, filepath.Join(dir, stdoutFile), os.O_RDWR, waiting)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return unlock(file)
}

// lockFile opens a file and waits for its lock, calling waiting once if it must.
func lockFile(ctx context.Context, path string, flags int, waiting func()) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		locked, err := tryLock(file)
		if locked {
			return file, nil
		}
		if err == nil {
			if waiting != nil {
				waiting()
				waiting = nil
			}
			select {
			case <-time.After(lockPollInterval):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}
