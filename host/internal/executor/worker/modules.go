package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// placedModule is a bundled module in a work folder.
type placedModule struct {
	Digest string `json:"digest"`
	Dir    string `json:"dir"`
	// Absolute marks a source that is an absolute path.
	Absolute bool `json:"absolute,omitempty"`
	// Placed is the module's path.module.
	Placed string `json:"placed"`
}

// manifest is OpenTofu's modules.json. It takes a module as installed if an
// entry has the source of the module block and names a folder that exists,
// whatever kind of source that is. So no source argument is ever rewritten.
type manifest struct {
	Modules []manifestEntry
}

type manifestEntry struct {
	// Key is the path of module calls from the root, joined by dots.
	Key     string
	Source  string
	Version string `json:",omitempty"`
	Dir     string
}

// readManifest takes a missing or damaged file as an empty one.
func (f *folder) readManifest() manifest {
	var m manifest
	raw, err := f.read(manifestFile)
	if err != nil || json.Unmarshal(raw, &m) != nil {
		return manifest{}
	}
	return m
}

// placeModules leaves alone each module whose content is in place already,
// with whatever init has fetched for it.
func (f *folder) placeModules(b *bundle.Bundle) error {
	m := f.readManifest()
	if len(m.Modules) == 0 || f.record.Modules == nil {
		m = manifest{Modules: []manifestEntry{{Dir: "."}}}
		f.record.Modules, f.record.InitKey = map[string]placedModule{}, ""
		if err := errors.Join(f.saveRecord(), f.discard(modulesDir)); err != nil {
			return err
		}
	}
	wanted := map[string]bundle.Module{}
	for _, module := range b.Modules {
		if module.Bundled() {
			wanted[module.Name] = module
		}
	}
	for name, placed := range f.record.Modules {
		if !placed.holds(wanted[name]) || !f.exists(placed.Placed) {
			if err := f.dropModule(name, &m); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if _, present := f.record.Modules[name]; !present {
			if err := f.dropModule(name, &m); err != nil {
				return err
			}
			placed, err := f.unpackModule(b, wanted[name])
			if err != nil {
				return err
			}
			f.record.Modules[name] = placed
		}
		m.Modules = slices.DeleteFunc(m.Modules, func(entry manifestEntry) bool { return entry.Key == name })
		m.Modules = append(m.Modules, manifestEntry{Key: name, Source: wanted[name].Source, Dir: f.record.Modules[name].Placed})
	}
	return f.writeJSON(manifestFile, m)
}

func (p placedModule) holds(module bundle.Module) bool {
	return p.Digest == module.Digest && p.Dir == module.Dir && p.Absolute == filepath.IsAbs(module.Source)
}

// dropModule removes a module and those that it calls.
func (f *folder) dropModule(name string, m *manifest) error {
	delete(f.record.Modules, name)
	f.record.InitKey = ""
	if err := f.saveRecord(); err != nil {
		return err
	}
	unwanted := []string{name}
	m.Modules = slices.DeleteFunc(m.Modules, func(entry manifestEntry) bool {
		nested := strings.HasPrefix(entry.Key, name+".") && !strings.Contains(entry.Key, "/")
		if nested {
			unwanted = append(unwanted, entry.Key)
		}
		return nested || entry.Key == name
	})
	for _, key := range unwanted {
		if err := f.discard(path.Join(modulesDir, key)); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) unpackModule(b *bundle.Bundle, module bundle.Module) (placedModule, error) {
	home := path.Join(modulesDir, module.Name)
	placed := placedModule{
		Digest: module.Digest, Dir: module.Dir, Absolute: filepath.IsAbs(module.Source),
		Placed: path.Join(home, module.Dir),
	}
	tree := f.path(tempDir + "/module")
	if err := b.UnpackModule(module.Name, tree); err != nil {
		return placed, err
	}
	if info, err := os.Stat(filepath.Join(tree, module.Dir)); err != nil || !info.IsDir() {
		return placed, fmt.Errorf("the files of module %s have no folder %s", module.Name, module.Dir)
	}
	// OpenTofu installs an absolute path as a package of that one folder. A
	// module that reaches outside of it needs its surroundings all the same.
	if placed.Absolute && holdsOnly(tree, module.Dir) {
		tree, placed.Placed = filepath.Join(tree, module.Dir), home
	}
	if err := os.MkdirAll(f.path(modulesDir), 0o700); err != nil {
		return placed, err
	}
	return placed, os.Rename(tree, f.path(home))
}

// holdsOnly says whether everything in tree lies in its folder dir.
func holdsOnly(tree, dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		siblings, err := fs.ReadDir(os.DirFS(tree), path.Dir(dir))
		if err != nil || len(siblings) != 1 || !siblings[0].IsDir() {
			return false
		}
	}
	return true
}
