package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/internal/archive"
)

// Files returns the step's own files.
func (b *Bundle) Files() (Files, error) {
	files := Files{}
	err := b.readFolder(filesFolder, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg {
			return damaged(fmt.Errorf("%q is not a file", header.Name))
		}
		raw, err := io.ReadAll(content)
		files[header.Name] = File{Content: raw, Executable: archive.Executable(header)}
		return err
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}

// UnpackModule replaces dir with the archive of the named module. After an
// error dir does not exist.
func (b *Bundle) UnpackModule(name, dir string) error {
	index := slices.IndexFunc(b.Modules, func(m Module) bool { return m.Name == name && m.Bundled() })
	if index < 0 {
		return fmt.Errorf("bundle %s holds no files of module %s", b.Path, name)
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	folder := archiveFolder(b.Modules, b.Modules[index])
	err := archive.Extract(dir, func(visit archive.Visit) error { return b.readFolder(folder, visit) })
	if err != nil {
		return errors.Join(fmt.Errorf("unpack module %s: %w", name, err), os.RemoveAll(dir))
	}
	return nil
}

// readFolder visits the checked entries below folder, named from there.
func (b *Bundle) readFolder(folder string, visit archive.Visit) error {
	// The budget is spent here, so that a refusal has the name that the user knows.
	budget := newBudget()
	digest, err := scan(b.Path, func(stream io.Reader) error {
		return archive.ReadTar(stream, nil, func(header *tar.Header, content io.Reader) error {
			name, inside := strings.CutPrefix(header.Name, folder)
			if err := budget.Spend(name, header.Size); err != nil {
				return err
			}
			if !inside {
				return archive.CheckPath(name)
			}
			header.Name = name
			if err := archive.CheckEntry(header); err != nil {
				return err
			}
			return visit(header, content)
		})
	})
	if err == nil && digest != b.Digest {
		return fmt.Errorf("bundle %s changed after it was opened; run the command again", b.Path)
	}
	return err
}

// ModuleFile returns a file of the first module's archive, or nil if that has none of this name.
func (b *Bundle) ModuleFile(name string) (content []byte, err error) {
	err = b.readFolder(archiveFolder(b.Modules, b.Modules[0]), func(header *tar.Header, file io.Reader) (err error) {
		if header.Name == name {
			content, err = io.ReadAll(file)
		}
		return err
	})
	return content, err
}
