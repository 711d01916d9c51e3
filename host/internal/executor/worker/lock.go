package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const lockPollInterval = 50 * time.Millisecond

// AwaitFolder returns once neither a Session nor a child holds a work folder.
// It calls waiting, which may be nil, if it has to wait. A missing folder is free.
func AwaitFolder(ctx context.Context, dir string, waiting func()) error {
	if waiting != nil {
		waiting = sync.OnceFunc(waiting)
	}
	if err := awaitUnlocked(ctx, filepath.Join(dir, folderLockFile), waiting); err != nil {
		return err
	}
	return awaitChild(ctx, dir, waiting)
}

// awaitChild waits for a child that has outlived its terrace.
//
// A child holds the folder by a lock on its standard output. That is the one
// file that OpenTofu hands to none of its own children, so the lock ends with
// it, whatever daemons its provisioners leave behind.
func awaitChild(ctx context.Context, dir string, waiting func()) error {
	for _, name := range []string{stdoutFile, terragruntStdoutFile} {
		if err := awaitUnlocked(ctx, filepath.Join(dir, name), waiting); err != nil {
			return err
		}
	}
	noteLeftApply(dir)
	return rescueLeftState(dir)
}

func awaitUnlocked(ctx context.Context, path string, waiting func()) error {
	file, err := lockFile(ctx, path, os.O_RDWR, waiting)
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
