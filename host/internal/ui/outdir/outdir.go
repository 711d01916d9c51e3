// Package outdir writes files into folders that belong to the user.
package outdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// Surplus lists the files below dir that are not among the kept ones, leaving
// out hidden files and state.
func Surplus(dir string, kept bundle.Files) ([]string, error) {
	var surplus []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == dir {
			return nil
		}
		spared := strings.HasPrefix(entry.Name(), ".") || strings.Contains(entry.Name(), ".tfstate")
		if entry.IsDir() && spared {
			return fs.SkipDir
		}
		name, err := filepath.Rel(dir, path)
		if _, keep := kept[filepath.ToSlash(name)]; !keep && !spared && !entry.IsDir() {
			surplus = append(surplus, path)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return surplus, err
}

// Conflicts lists the files below dir that writing these would change.
func Conflicts(dir string, files bundle.Files) ([]string, error) {
	var conflicts []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("the file name %q leaves its folder", name)
		}
		path := filepath.Join(dir, filepath.FromSlash(name))
		if content, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && (err != nil || !bytes.Equal(content, files[name].Content)) {
			conflicts = append(conflicts, path)
		}
	}
	return conflicts, nil
}
