package bundle

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
)

// The limits of one bundle, unpacked. They are far above real use.
const (
	maxBytes         = 1 << 30
	maxEntries       = 200_000
	maxManifestBytes = 64 << 20
)

// budget counts entries against the limits, before their content is read.
type budget struct {
	bytes   int64
	entries int
}

func (b *budget) spend(name string, size int64) error {
	if size > maxBytes-b.bytes {
		return fmt.Errorf("%q takes the step past the limit of %d GiB unpacked; keep large files out of modules and includes", name, maxBytes>>30)
	}
	b.bytes += size
	b.entries++
	if b.entries > maxEntries {
		return fmt.Errorf("%q takes the step past the limit of %d files; keep generated folders out of modules and includes", name, maxEntries)
	}
	return nil
}

func checkPath(name string) error {
	if !fs.ValidPath(name) || !filepath.IsLocal(name) {
		return fmt.Errorf("the path %q leaves its tree or is not a clean relative path", name)
	}
	return nil
}

func checkFileName(name string) error {
	if name == "." {
		return fmt.Errorf("%q cannot be the name of a file", name)
	}
	return checkPath(name)
}

// checkEntry looks at an entry of a module's archive, named from the archive's root.
func checkEntry(name string, header *tar.Header) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return checkPath(name)
	case tar.TypeReg:
		return checkFileName(name)
	case tar.TypeSymlink:
		if path.IsAbs(header.Linkname) || !filepath.IsLocal(path.Join(path.Dir(name), header.Linkname)) {
			return linkLeaves(name, header.Linkname)
		}
		return checkFileName(name)
	default:
		return fmt.Errorf("%q is not a file, a folder or a symbolic link; remove it from the module", name)
	}
}

func linkLeaves(name, target string) error {
	return fmt.Errorf("the link %q points to %q, which leads to no place inside its source; replace it with the file", name, target)
}
