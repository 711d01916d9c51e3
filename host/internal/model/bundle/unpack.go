package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Files returns the step's own files.
func (b *Bundle) Files() (Files, error) {
	files := Files{}
	err := b.readFolder(filesFolder, func(name string, header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg {
			return damaged(fmt.Errorf("%q is not a file", name))
		}
		raw, err := io.ReadAll(content)
		files[name] = File{Content: raw, Executable: executable(header)}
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
	if err := b.unpack(archiveFolder(b.Modules, b.Modules[index]), dir); err != nil {
		return errors.Join(fmt.Errorf("unpack module %s: %w", name, err), os.RemoveAll(dir))
	}
	return nil
}

type link struct{ name, target string }

func (b *Bundle) unpack(folder, dir string) error {
	root, err := openRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var links []link
	err = b.readFolder(folder, func(name string, header *tar.Header, content io.Reader) error {
		switch header.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(name, 0o755)
		case tar.TypeSymlink:
			links = append(links, link{name, header.Linkname})
			return root.MkdirAll(path.Dir(name), 0o755)
		default:
			return writeFile(root, name, fileMode(executable(header)), content)
		}
	})
	if err != nil {
		return err
	}
	return makeLinks(root, links)
}

// makeLinks comes last, so that nothing is ever written through a link.
func makeLinks(root *os.Root, links []link) error {
	for _, l := range links {
		if err := root.Symlink(l.target, l.name); err != nil {
			return err
		}
	}
	// Links that each look harmless can lead outside together.
	for _, l := range links {
		if _, err := root.Stat(l.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return linkLeaves(l.name, l.target)
		}
	}
	return nil
}

// readFolder visits the checked entries below folder, named from there.
func (b *Bundle) readFolder(folder string, visit func(string, *tar.Header, io.Reader) error) error {
	var spent budget
	digest, err := scan(b.Path, func(entries *tar.Reader) error {
		return eachEntry(entries, func(header *tar.Header, content io.Reader) error {
			name, inside := strings.CutPrefix(header.Name, folder)
			if err := spent.spend(name, header.Size); err != nil {
				return err
			}
			if !inside {
				return checkPath(name)
			}
			if err := checkEntry(name, header); err != nil {
				return err
			}
			return visit(name, header, content)
		})
	})
	if err == nil && digest != b.Digest {
		return fmt.Errorf("bundle %s changed after it was opened; run the command again", b.Path)
	}
	return err
}

// ModuleFile returns a file of the first module's archive, or nil if that has none of this name.
func (b *Bundle) ModuleFile(name string) (content []byte, err error) {
	err = b.readFolder(archiveFolder(b.Modules, b.Modules[0]), func(found string, _ *tar.Header, file io.Reader) (err error) {
		if found == name {
			content, err = io.ReadAll(file)
		}
		return err
	})
	return content, err
}
