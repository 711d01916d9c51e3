package plugin

import (
	"os"
	"path/filepath"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// checkPermissions refuses a binary that somebody else could replace between
// its check and its start. It looks at the file, at each folder up to the
// searched one, and at where a link leads.
func checkPermissions(found candidate) error {
	target, err := filepath.EvalSymlinks(found.path)
	if err != nil {
		return err
	}
	var paths []string
	for dir := filepath.Dir(found.path); len(dir) > len(found.dir); dir = filepath.Dir(dir) {
		paths = append(paths, dir)
	}
	for _, path := range append(paths, found.dir, filepath.Dir(target), target) {
		if err := checkPrivate("the plugin "+found.name+" is refused", path); err != nil {
			return err
		}
	}
	return nil
}

func checkPrivate(consequence, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if who, fix := otherWriters(info); who != "" {
		return diag.Errorf(diag.Pos{}, fix+" "+path, "%s, because %s can write to %s", consequence, who, path)
	}
	return nil
}
