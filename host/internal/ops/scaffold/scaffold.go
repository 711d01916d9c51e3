// Package scaffold writes a new environment that works with no account.
package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ops/schema"
)

//go:embed starter
var starter embed.FS

const (
	schemaFile = "config.schema.json"
	// Cloud is the backend that the starter's config names.
	Cloud = "local"
)

var notInPrefix = regexp.MustCompile(`[^a-z0-9]+`)

// Prefix names an environment after its folder, with a number if that name is taken.
func Prefix(dir string, taken func(string) bool) string {
	absolute, _ := filepath.Abs(dir) // Without it the name is "dev".
	name := cmp.Or(strings.Trim(notInPrefix.ReplaceAllString(strings.ToLower(filepath.Base(absolute)), "-"), "-"), "dev")
	name, _, _ = config.NormalizePrefix(name) // It holds only what a prefix may.
	for n, suffix := 2, ""; ; n, suffix = n+1, strconv.Itoa(n) {
		stem := name
		if _, cut, _ := config.NormalizePrefix(name + suffix); cut {
			stem = name[:len(name)-len(suffix)]
		}
		if prefix := strings.TrimRight(stem, "-") + suffix; !taken(prefix) {
			return prefix
		}
	}
}

// Write puts the environment into dir, and returns the paths of its files.
// It writes all of them or none, and replaces nothing.
func Write(dir, prefix string) ([]string, error) {
	files, err := contents(dir, prefix)
	if err != nil {
		return nil, err
	}
	paths := slices.Sorted(maps.Keys(files))
	if i := slices.IndexFunc(paths, exists); i >= 0 {
		return nil, diag.Errorf(diag.Pos{}, "name a new folder, as in `terrace init NAME`", "nothing was written, because %s exists", paths[i])
	}
	var made creation
	for _, path := range paths {
		if err := made.file(path, files[path]); err != nil {
			made.undo()
			return nil, diag.Errorf(diag.Pos{}, "name a folder that you can write", "nothing was written: %v", err)
		}
	}
	return paths, nil
}

func contents(dir, prefix string) (map[string][]byte, error) {
	described, err := schema.JSON()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{filepath.Join(dir, schemaFile): described}
	return files, fs.WalkDir(starter, "starter", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return nil
		}
		content, err := starter.ReadFile(name)
		files[filepath.Join(dir, strings.TrimPrefix(name, "starter/"))] = bytes.Replace(content, []byte(`"PREFIX"`), fmt.Appendf(nil, "%q", prefix), 1)
		return err
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// creation is the files and folders that have been made, in that order.
type creation []string

func (c *creation) folder(path string) error {
	if exists(path) || filepath.Dir(path) == path {
		return nil
	}
	if err := c.folder(filepath.Dir(path)); err != nil {
		return err
	}
	err := os.Mkdir(path, 0o755)
	if err == nil {
		*c = append(*c, path)
	}
	return err
}

func (c *creation) file(path string, content []byte) error {
	if err := c.folder(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	*c = append(*c, path)
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func (c *creation) undo() {
	for _, path := range slices.Backward(*c) {
		os.Remove(path)
	}
}
