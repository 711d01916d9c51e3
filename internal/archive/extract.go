package archive

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// Extract writes the entries that read visits below dir, as git would check them out:
// of a file's mode only the executable bit counts. No link may lead outside.
func Extract(dir string, read func(Visit) error) error {
	root, err := OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var links []*tar.Header
	err = read(func(header *tar.Header, content io.Reader) error {
		if err := CheckEntry(header); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(header.Name, 0o755)
		case tar.TypeSymlink:
			links = append(links, header)
			return root.MkdirAll(path.Dir(header.Name), 0o755)
		default:
			return WriteFile(root, header.Name, FileMode(Executable(header)), content)
		}
	})
	if err != nil {
		return err
	}
	return makeLinks(root, links)
}

// makeLinks comes last, so that nothing is ever written through a link.
func makeLinks(root *os.Root, links []*tar.Header) error {
	for _, link := range links {
		if err := root.Symlink(link.Linkname, link.Name); err != nil {
			return err
		}
	}
	// Links that each look harmless can lead outside together.
	for _, link := range links {
		if _, err := root.Stat(link.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return linkLeaves(link)
		}
	}
	return nil
}

// OpenRoot opens a folder. One that it has to create is private to the owner.
func OpenRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// WriteFile makes a new file, so that neither an old mode nor a link survives.
func WriteFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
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

// Executable says whether an entry's owner may run it.
func Executable(header *tar.Header) bool { return header.Mode&0o100 != 0 }

// FileMode is the mode that git gives a file.
func FileMode(executable bool) fs.FileMode {
	if executable {
		return 0o755
	}
	return 0o644
}
