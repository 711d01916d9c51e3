package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace-iac/terrace/sdk"
)

// CacheVariable names the folder in which tools are unpacked.
const CacheVariable = "TOOL_CACHE_DIR"

const lockPollEvery = 50 * time.Millisecond

// Unpack returns the path of a build's executable in the cache, which any number
// of processes may share. It reads the bucket only if no sound copy is there.
func Unpack(ctx context.Context, storage Storage, build *Build, cache string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(cache, fmt.Sprintf("%s_%s_%.16s", build.Name.Kind, build.Name.Version, build.Archive.SHA256)))
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, build.Name.Kind.Program())
	if isProgram(program, build.Archive.ProgramSHA256) {
		return program, nil
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	err = os.MkdirAll(dir, 0o755)
	if err == nil {
		_, err = lock.TryLockContext(ctx, lockPollEvery)
	}
	if err != nil {
		return "", fmt.Errorf("unpack %s: %w; set %s to a folder that you can write", build.Name, err, CacheVariable)
	}
	defer lock.Close()
	if isProgram(program, build.Archive.ProgramSHA256) {
		return program, nil
	}
	os.Remove(program)
	if err := unpack(ctx, storage, build, program); err != nil {
		return "", fmt.Errorf("unpack %s: %w", build, err)
	}
	return program, nil
}

func isProgram(path, sum string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Mode()&0o100 == 0 {
		return false
	}
	found, err := copyMeasured(io.Discard, file)
	return err == nil && found == sum
}

// unpack runs under the lock, so its files have fixed names, and replace those of a process that died.
func unpack(ctx context.Context, storage Storage, build *Build, program string) error {
	archive, err := os.Create(program + ".zip")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	sum, size, err := measure(archive, func(w io.Writer) error { return storage.Archive(build.Archive.ID).Download(ctx, w) })
	if errors.Is(err, sdk.ErrNotFound) {
		return fmt.Errorf("%w\n`terrace tool add %s %s` stores it anew", err, build.Name, platformFlags(build.Platform))
	} else if err != nil {
		return err
	}
	if sum != build.Archive.SHA256 {
		return changed(build, "its archive in the bucket", sum, build.Archive.SHA256)
	}
	fresh, err := os.Create(program + ".new")
	if err != nil {
		return err
	}
	defer os.Remove(fresh.Name())
	sum, err = extract(archive, size, build.Name.Kind, fresh)
	if err = errors.Join(err, fresh.Close()); err != nil {
		return err
	}
	if sum != build.Archive.ProgramSHA256 {
		return changed(build, "the program in its archive", sum, build.Archive.ProgramSHA256)
	}
	if err := os.Chmod(fresh.Name(), 0o755); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), program)
}

func changed(build *Build, what, found, wanted string) error {
	return fmt.Errorf("%s was changed after it was verified: its SHA-256 is %s, and not %s. Nothing of it was run.\n"+
		"Find out who changed it. Then `terrace tool add %s %s` stores it anew", what, found, wanted, build.Name, platformFlags(build.Platform))
}
