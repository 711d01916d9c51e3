package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"
)

// The limits of a packed folder, unpacked. It holds a step's providers, of up to 1 GiB each.
const (
	maxFolderBytes   = 16 << 30
	maxFolderEntries = 500_000
	// maxWindow is the most memory that an archive may ask for. PackFolder asks for 4 MiB.
	maxWindow = 32 << 20
)

func folderBudget() *Budget {
	return &Budget{MaxBytes: maxFolderBytes, MaxEntries: maxFolderEntries, Subject: "the folder", Fix: "keep large files out of the step's folder"}
}

// PackFolder writes the files, folders and links below dir as a tar.zst, to move them from
// one job to another. It leaves out those for which skip, which may be nil, is true.
func PackFolder(w io.Writer, dir string, skip func(name string) bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	zipped, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	entries, budget := tar.NewWriter(zipped), folderBudget()
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case skip == nil || !skip(name):
			return add(entries, budget, root, name)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
	return errors.Join(err, entries.Close(), zipped.Close())
}

func add(entries *tar.Writer, budget *Budget, root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm())}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = root.Readlink(name); err != nil {
			return err
		}
	default:
		return nil
	}
	if err := budget.Spend(name, header.Size); err != nil {
		return err
	}
	if err := entries.WriteHeader(header); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeReg {
		return nil
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(entries, file)
	return err
}

// UnpackFolder writes what [PackFolder] wrote into dir. Nothing lands outside of it.
// Unlike [Extract], it keeps modes, and links that lead to a cache of providers.
func UnpackFolder(r io.Reader, dir string) error {
	root, err := OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	unzipped, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer unzipped.Close()
	err = ReadTar(unzipped, folderBudget(), func(header *tar.Header, content io.Reader) error {
		return restore(root, header, content)
	})
	if err != nil {
		return fmt.Errorf("unpack into %s: %w", dir, err)
	}
	return nil
}

func restore(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(header.Name, 0o700)
	}
	if err := errors.Join(root.MkdirAll(path.Dir(header.Name), 0o700), root.RemoveAll(header.Name)); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// Providers hash the modes of the files that they pack, so the umask must not change them.
	return errors.Join(err, file.Chmod(header.FileInfo().Mode().Perm()), file.Close())
}
