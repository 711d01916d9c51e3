// Package archive moves a folder as it is from one job to another.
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

// The limits of an archive, unpacked. A folder holds a step's providers, of up to 1 GiB each.
const (
	maxBytes   = 16 << 30
	maxEntries = 500_000
	// maxWindow is the most memory that an archive may ask for. Pack asks for 4 MiB.
	maxWindow = 32 << 20
)

// budget counts entries against the limits, before their content is read.
type budget struct {
	bytes   int64
	entries int
}

func (b *budget) spend(header *tar.Header) error {
	b.entries++
	if b.entries > maxEntries || header.Size > maxBytes-b.bytes {
		return fmt.Errorf("%q takes the folder past the limit of %d GiB and %d files; keep large files out of the step's folder", header.Name, maxBytes>>30, maxEntries)
	}
	b.bytes += header.Size
	return nil
}

// Pack writes the files, folders and links below dir as a tar.zst. It leaves
// out those for which skip, which may be nil, is true.
func Pack(w io.Writer, dir string, skip func(name string) bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	zipped, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	entries, spent := tar.NewWriter(zipped), &budget{}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case skip == nil || !skip(name):
			return add(entries, spent, root, name)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
	return errors.Join(err, entries.Close(), zipped.Close())
}

func add(entries *tar.Writer, spent *budget, root *os.Root, name string) error {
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
	if err := spent.spend(header); err != nil {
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

// Unpack writes what Pack wrote into dir. Nothing lands outside of it.
func Unpack(r io.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	unzipped, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer unzipped.Close()
	var spent budget
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = spent.spend(header)
		}
		if err == nil {
			err = extract(root, header, entries)
		}
		if err != nil {
			return fmt.Errorf("unpack into %s: %w", dir, err)
		}
	}
}

func extract(root *os.Root, header *tar.Header, content io.Reader) error {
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
