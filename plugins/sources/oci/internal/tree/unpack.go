package tree

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/terrace-iac/terrace/internal/archive"
	"github.com/terrace-iac/terrace/plugins/internal/ignore"
	"github.com/terrace-iac/terrace/plugins/internal/sourcetar"
)

// Unpack reads a tar, a gzipped tar or a zip, whichever the layer turns out to
// be. It leaves out .git, empty folders and what is ignored.
func (s *Store) Unpack(ctx context.Context, layer *io.SectionReader, ignored ignore.Rules) (*Tree, error) {
	b := &builder{store: s, ignored: ignored, root: newFolder("."), files: map[string]node{}, members: newBudget(), folders: newBudget()}
	err := archive.Read(layer, b.members, func(member *tar.Header, content io.Reader) error {
		return b.add(ctx, member, content)
	})
	if errors.As(err, &archive.FormatError{}) {
		return nil, fmt.Errorf("the layer is no whole tar, tar+gzip or zip (%w); push a folder, or an archive of one", err)
	}
	if err != nil {
		return nil, err
	}
	return b.finish()
}

func newBudget() *archive.Budget {
	return &archive.Budget{
		MaxBytes: sourcetar.MaxBytes, MaxEntries: sourcetar.MaxEntries,
		Subject: "the artifact", Fix: "leave large files and generated folders out of it",
	}
}
