package worker

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// layOut makes the folder hold the bundle. Files that the step itself wrote
// there, such as those of local_file resources, stay.
func (f *folder) layOut(b *bundle.Bundle) error {
	if f.root != f.dir {
		return f.checkOut(b)
	}
	files, err := b.Files()
	if err != nil {
		return err
	}
	if err := f.placeFiles(files); err != nil {
		return err
	}
	if err := f.placeModules(b); err != nil {
		return err
	}
	return f.saveRecord()
}

func (f *folder) placeFiles(files bundle.Files) error {
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if top, _, _ := strings.Cut(name, "/"); top == toolDir || top == ownDir || name == UnsavedStateFile {
			return fmt.Errorf("the step includes %s, but the name %s is reserved; remove it from the included files", name, top)
		}
	}
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return err
	}
	old := slices.Clone(f.record.Files)
	// Whoever put these here, OpenTofu would load them.
	for _, entry := range entries {
		if !entry.IsDir() && (hclfile.IsLoaded(entry.Name()) || hclfile.IsVariables(entry.Name())) {
			old = append(old, entry.Name())
		}
	}
	for _, name := range old {
		if _, kept := files[name]; !kept {
			if err := f.discardFile(name); err != nil {
				return err
			}
		}
	}
	for _, name := range names {
		if !isState(name) {
			continue
		}
		if current, err := os.ReadFile(f.path(name)); err == nil && !bytes.Equal(current, files[name].Content) {
			if err := f.discard(name); err != nil {
				return err
			}
		}
	}
	// Recorded first, so that a crash leaves no file unaccounted for.
	if !slices.Equal(f.record.Files, names) {
		f.record.Files = names
		if err := f.saveRecord(); err != nil {
			return err
		}
	}
	return bundle.WriteFiles(f.dir, files)
}

// discardFile also removes the folders that the file leaves empty.
func (f *folder) discardFile(name string) error {
	if err := f.discard(name); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		os.Remove(f.path(dir))
	}
	return nil
}

func (f *folder) hasUserLock() bool { return slices.Contains(f.record.Files, ProviderLockFile) }

// IsLoadedVariables says whether the tool loads a root module's file of this name as variables.
func IsLoadedVariables(name string) bool {
	native := strings.TrimSuffix(name, ".json")
	return native == "terraform.tfvars" || strings.HasSuffix(native, ".auto.tfvars")
}
