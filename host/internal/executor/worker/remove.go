package worker

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
)

// RemoveFolder deletes a work folder, which holds resolved inputs. It returns an
// *Unsaved, and deletes nothing, if the folder holds a step's newest state. A state
// that a module or a person left there stays, and kept is then the folder that holds it.
func RemoveFolder(ctx context.Context, dir string) (kept string, err error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	f, err := openFolder(ctx, &Job{Dir: dir, Log: io.Discard, Phase: func(string) {}})
	if err != nil {
		return "", err
	}
	defer func() { _ = f.close() }() // Only the lock is left to free.
	// A unit's terrace that was killed leaves its tree behind.
	if err := f.clearTree(); err != nil {
		return "", err
	}
	if left := CheckSaved(f.dir); left != nil {
		return "", left
	}
	// These hold only copies: what init fetched, and its note of the backend.
	if err := errors.Join(os.RemoveAll(f.path(toolDir)), os.RemoveAll(f.path(parkedToolDir))); err != nil {
		return "", err
	}
	if err := f.removeAllButStates(); err != nil {
		return "", err
	}
	states, err := statesIn(f.path(keptStatesDir))
	if err != nil {
		return f.path(keptStatesDir), err
	}
	if len(states) > 0 {
		return f.path(keptStatesDir), nil
	}
	return "", os.RemoveAll(f.dir)
}

func (f *folder) removeAllButStates() error {
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ownDir {
			continue
		}
		if err := f.discard(entry.Name()); err != nil {
			return err
		}
	}
	return os.RemoveAll(f.path(recordFile))
}
