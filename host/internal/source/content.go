package source

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// Content hashes a tree's files. Unlike the tree's digest, which is made of its
// plugin's, it is equal for a copy in any kind of source.
func (s *Source) Content(ctx context.Context, revision string, tree Tree) (string, error) {
	return s.sums.Get(tree.Digest, func() (string, error) {
		reader, writer := io.Pipe()
		defer reader.Close()
		go func() { writer.CloseWithError(s.Archive(ctx, revision, tree, writer)) }()
		files, err := sumFiles(tar.NewReader(reader))
		if err == nil {
			// The source may still fail after the end of the tar.
			_, err = io.Copy(io.Discard, reader)
		}
		slices.Sort(files)
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", files))), err
	})
}

// sumFiles leaves out folders, since git has no empty ones.
func sumFiles(archive *tar.Reader) (files []string, err error) {
	buffer := make([]byte, 32<<10)
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		switch name := path.Clean(member.Name); member.Typeflag {
		case tar.TypeSymlink:
			files = append(files, fmt.Sprintf("%q link %q", name, member.Linkname))
		case tar.TypeReg:
			content, err := bundle.CheckContent(name, member.Size, archive)
			if err != nil {
				return nil, err
			}
			hash := sha256.New()
			if _, err := io.CopyBuffer(hash, content, buffer); err != nil {
				return nil, err
			}
			files = append(files, fmt.Sprintf("%q %t %x", name, member.Mode&0o100 != 0, hash.Sum(nil)))
		}
	}
}
