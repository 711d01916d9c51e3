package pipelines

import (
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Overview is the answer of `pipelines config`.
type Overview struct {
	Root       string       `json:"root"`
	Repository Repository   `json:"repository"`
	Units      []UnitConfig `json:"units"`
	Warnings   []string     `json:"warnings,omitempty"`
}

// Describe returns what applies to the unit in dir or, with all, to every unit of its configuration.
func Describe(dir string, all bool) (Overview, error) {
	c, err := loadConfig(findRoot(dir))
	if err != nil {
		return Overview{}, err
	}
	names := []string{relative(c.Root, dir)}
	if all {
		names, err = unitFolders(c.Root)
		if err != nil {
			return Overview{}, err
		}
	} else if (&tree{root: dir}).fileOf(".") == "" {
		return Overview{}, diag.Errorf(diag.Pos{}, "name a folder that has one; `terrace pipelines config` lists them", "%s is no unit: it has no %s", dir, unitFile)
	}
	overview := Overview{Root: c.Root, Repository: c.Repository, Units: []UnitConfig{}, Warnings: c.Warnings}
	var diags diag.List
	for _, name := range names {
		unit, err := c.Unit(name)
		diags.Include(diag.Pos{}, err)
		overview.Units = append(overview.Units, unit)
	}
	return overview, diags.Err()
}

func unitFolders(root string) (names []string, err error) {
	err = filepath.WalkDir(root+"/", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".terraform", ".terragrunt-cache"}, entry.Name()):
			return fs.SkipDir
		case slices.Contains(unitFiles, entry.Name()) && filepath.Dir(file) != root:
			names = append(names, relative(root, filepath.Dir(file)))
		}
		return nil
	})
	return slices.Compact(names), err
}
