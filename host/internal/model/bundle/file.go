package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
)

// File is one of a step's own files, or one of a config's.
type File struct {
	Content    []byte
	Executable bool
}

// Files maps slash-separated relative paths to files.
type Files map[string]File

// WriteFiles writes files below dir, replacing those of the same name. What it
// creates is private to the owner, because inputs may hold secrets.
func WriteFiles(dir string, files Files) error {
	root, err := openRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := checkFileName(name); err != nil {
			return err
		}
		file := files[name]
		mode := fileMode(file.Executable) & 0o700
		if Holds(root.FS(), name, mode, file.Content) {
			continue
		}
		if err := writeFile(root, name, mode, bytes.NewReader(file.Content)); err != nil {
			return fmt.Errorf("write into %s: %w", dir, err)
		}
	}
	return nil
}

// Holds says whether writing a file would change nothing, at a fraction of the cost. It is false for a link.
func Holds(dir fs.FS, name string, mode fs.FileMode, content []byte) bool {
	if info, err := fs.Lstat(dir, name); err != nil || info.Mode() != mode || info.Size() != int64(len(content)) {
		return false
	}
	stored, err := fs.ReadFile(dir, name)
	return err == nil && bytes.Equal(stored, content)
}

func openRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

func fileMode(executable bool) fs.FileMode {
	if executable {
		return 0o755
	}
	return 0o644
}

// writeFile makes a new file, so that neither an old mode nor a link survives.
func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
