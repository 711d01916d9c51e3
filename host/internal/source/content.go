package source

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/internal/archive"
)

// Content hashes a tree's files. Unlike the tree's digest, which is made of its
// plugin's, it is equal for a copy in any kind of source.
func (s *Source) Content(ctx context.Context, revision string, tree Tree) (string, error) {
	return s.sums.Get(tree.Digest, func() (string, error) {
		files, err := sumFiles(func(w io.Writer) error { return s.Archive(ctx, revision, tree, w) })
		slices.Sort(files)
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", files))), err
	})
}

// sumFiles leaves out folders, since git has no empty ones.
func sumFiles(write func(io.Writer) error) (files []string, err error) {
	buffer := make([]byte, 32<<10)
	// No content is kept, so the limits are left to the bundle.
	err = bundle.VisitArchive(write, func(member *tar.Header, content io.Reader) error {
		name := path.Clean(member.Name)
		switch member.Typeflag {
		case tar.TypeSymlink:
			files = append(files, fmt.Sprintf("%q link %q", name, member.Linkname))
		case tar.TypeReg:
			checked, err := bundle.CheckContent(name, member.Size, content)
			if err != nil {
				return err
			}
			hash := sha256.New()
			if _, err := io.CopyBuffer(hash, checked, buffer); err != nil {
				return err
			}
			files = append(files, fmt.Sprintf("%q %t %x", name, archive.Executable(member), hash.Sum(nil)))
		}
		return nil
	})
	return files, err
}
