// Package dirstore keeps a bucket and parameters in folders. With it, a backend
// for any mounted file system is a page of code, and a test has a real store.
//
// Nothing is created before the first write. Files are private to their owner,
// writes are atomic and synced, and conditions hold across processes wherever
// the file system has flock.
package dirstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/sdk"
)

const longestKey = 1024

// Bucket keeps each object as the plain file dir/KEY. A version is a digest of
// the content, so files that others write there are objects too.
func Bucket(dir string) sdk.Bucket { return bucket{dir} }

type bucket struct{ dir string }

func (b bucket) Get(_ context.Context, key string) (io.ReadCloser, sdk.Object, error) {
	path, err := b.path(key)
	if err != nil {
		return nil, sdk.Object{}, err
	}
	// Checked before opening, which would block on a named pipe.
	if info, err := os.Stat(path); absent(err) || err == nil && !info.Mode().IsRegular() {
		return nil, sdk.Object{}, fmt.Errorf("object %s: %w", key, sdk.ErrNotFound)
	}
	file, err := os.Open(path)
	if absent(err) {
		return nil, sdk.Object{}, fmt.Errorf("object %s: %w", key, sdk.ErrNotFound)
	}
	if err != nil {
		return nil, sdk.Object{}, classify(err)
	}
	object, err := describe(key, file)
	if err != nil {
		return nil, sdk.Object{}, errors.Join(err, file.Close())
	}
	return file, object, nil
}

func (b bucket) Stat(ctx context.Context, key string) (sdk.Object, error) {
	content, object, err := b.Get(ctx, key)
	if err != nil {
		return sdk.Object{}, err
	}
	return object, content.Close()
}

// describe reads a file through, and leaves it at its start.
func describe(key string, file *os.File) (sdk.Object, error) {
	info, err := file.Stat()
	if err != nil {
		return sdk.Object{}, err
	}
	digest := sha256.New()
	size, err := io.Copy(digest, io.NewSectionReader(file, 0, info.Size()))
	return sdk.Object{Key: key, Version: hex.EncodeToString(digest.Sum(nil)), Size: size, Modified: info.ModTime()}, err
}

func (b bucket) path(key string) (string, error) {
	if !validKey(key) {
		return "", fmt.Errorf("%q is no valid key: it needs up to %d bytes of UTF-8, with no empty, . or .. segment, outside %s", key, longestKey, workDir)
	}
	return filepath.Join(b.dir, filepath.FromSlash(key)), nil
}

func validKey(key string) bool {
	top, _, _ := strings.Cut(key, "/")
	return len(key) <= longestKey && utf8.ValidString(key) && fs.ValidPath(key) && key != "." && top != workDir && !strings.ContainsRune(key, 0)
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func classify(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w", sdk.ErrDenied, err)
	}
	return err
}
