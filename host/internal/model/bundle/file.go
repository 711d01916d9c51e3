package bundle

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/internal/archive"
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
	root, err := archive.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.CheckFileName(name); err != nil {
			return err
		}
		file := files[name]
		mode := archive.FileMode(file.Executable) & 0o700
		if Holds(root.FS(), name, mode, file.Content) {
			continue
		}
		if err := archive.WriteFile(root, name, mode, bytes.NewReader(file.Content)); err != nil {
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
