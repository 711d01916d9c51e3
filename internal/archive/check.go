package archive

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
)

// Budget counts the entries of one archive against its limits, before their content is read.
// A nil Budget has no limits.
type Budget struct {
	// MaxBytes is the size unpacked, in whole GiB.
	MaxBytes   int64
	MaxEntries int
	// Subject and Fix go into a refusal: NAME takes SUBJECT past the limit of LIMIT; FIX.
	Subject, Fix string

	bytes   int64
	entries int
}

// Spend counts one entry.
func (b *Budget) Spend(name string, size int64) error {
	if b == nil {
		return nil
	}
	if size > b.MaxBytes-b.bytes {
		return fmt.Errorf("%q takes %s past the limit of %d GiB unpacked; %s", name, b.Subject, b.MaxBytes>>30, b.Fix)
	}
	if b.entries >= b.MaxEntries {
		return fmt.Errorf("%q takes %s past the limit of %d files; %s", name, b.Subject, b.MaxEntries, b.Fix)
	}
	b.bytes += max(size, 0) // An entry without content can claim any size.
	b.entries++
	return nil
}

// CheckPath refuses all but a clean relative path that stays in its tree.
func CheckPath(name string) error {
	if !fs.ValidPath(name) || !filepath.IsLocal(name) {
		return fmt.Errorf("the path %q leaves its tree or is not a clean relative path", name)
	}
	return nil
}

// CheckFileName is [CheckPath] for what is no folder.
func CheckFileName(name string) error {
	if name == "." {
		return fmt.Errorf("%q cannot be the name of a file", name)
	}
	return CheckPath(name)
}

// CheckEntry refuses all but a file, a folder or a link that stays in the tree.
func CheckEntry(header *tar.Header) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return CheckPath(header.Name)
	case tar.TypeReg:
		return CheckFileName(header.Name)
	case tar.TypeSymlink:
		if path.IsAbs(header.Linkname) || !filepath.IsLocal(path.Join(path.Dir(header.Name), header.Linkname)) {
			return linkLeaves(header)
		}
		return CheckFileName(header.Name)
	default:
		return fmt.Errorf("%q is not a file, a folder or a symbolic link; remove it", header.Name)
	}
}

func linkLeaves(link *tar.Header) error {
	return fmt.Errorf("the link %q points to %q, which leads to no place inside its source; replace it with the file", link.Name, link.Linkname)
}
