// Package archive reads tar and zip files within limits, and unpacks them so
// that nothing lands outside of a folder.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
)

// MaxPathBytes is the longest path that a system takes. Of a longer link in a zip, one byte more is read.
const MaxPathBytes = 4096

// maxTrailingBytes bounds what is read behind a tar to reach the checksum of its gzip.
const maxTrailingBytes = 1 << 30

var (
	zipMagic  = []byte("PK\x03\x04")
	gzipMagic = []byte("\x1f\x8b")
	tarMagic  = []byte("ustar")
)

// Visit takes one entry, whose content lasts until it returns. A zip's entries have tar headers too.
type Visit func(header *tar.Header, content io.Reader) error

// FormatError says that the bytes are no whole archive.
type FormatError struct{ error }

func (e FormatError) Unwrap() error { return e.error }

// Is says whether a file starts like a tar, a gzip or a zip.
func Is(file io.ReaderAt) bool {
	head := make([]byte, 262)   // A tar's magic ends here.
	_, _ = file.ReadAt(head, 0) // What cannot be read stays zero, and matches nothing.
	return bytes.HasPrefix(head, zipMagic) || bytes.HasPrefix(head, gzipMagic) || bytes.HasSuffix(head, tarMagic)
}

// Read visits the entries of a tar, a gzipped tar or a zip, whichever the file turns out to be.
func Read(file *io.SectionReader, budget *Budget, visit Visit) error {
	stream := bufio.NewReader(file)
	head, err := stream.Peek(len(zipMagic))
	switch {
	case err != nil:
		return FormatError{err}
	case bytes.HasPrefix(head, zipMagic):
		return ReadZip(file, budget, visit)
	case bytes.HasPrefix(head, gzipMagic):
		return readGzip(stream, budget, visit)
	default:
		return ReadTar(stream, budget, visit)
	}
}

func readGzip(stream io.Reader, budget *Budget, visit Visit) error {
	inflated, err := gzip.NewReader(stream)
	if err != nil {
		return FormatError{err}
	}
	if err := ReadTar(inflated, budget, visit); err != nil {
		return err
	}
	// gzip checks its CRC at the end. Some tars pad the file after that, which is no header.
	_, err = io.Copy(io.Discard, io.LimitReader(inflated, maxTrailingBytes))
	if err != nil && !errors.Is(err, gzip.ErrHeader) {
		return FormatError{err}
	}
	return nil
}

// ReadTar visits the entries of a tar.
func ReadTar(stream io.Reader, budget *Budget, visit Visit) error {
	entries := tar.NewReader(stream)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return FormatError{err}
		}
		if err := budget.Spend(header.Name, header.Size); err != nil {
			return err
		}
		if err := visit(header, entries); err != nil {
			return err
		}
	}
}

// ReadZip visits the entries of a zip.
func ReadZip(file *io.SectionReader, budget *Budget, visit Visit) error {
	entries, err := zip.NewReader(file, file.Size())
	if err != nil {
		return FormatError{err}
	}
	for _, entry := range entries.File {
		if err := visitZipped(entry, budget, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZipped(entry *zip.File, budget *Budget, visit Visit) error {
	header := &tar.Header{Name: entry.Name, Mode: int64(entry.Mode().Perm()), Size: int64(min(entry.UncompressedSize64, math.MaxInt64))}
	if err := budget.Spend(header.Name, header.Size); err != nil {
		return err
	}
	content, err := entry.Open()
	if err != nil {
		return Unreadable(entry.Name, err)
	}
	defer content.Close()
	switch entry.Mode().Type() {
	case 0:
		header.Typeflag = tar.TypeReg
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		target, err := io.ReadAll(io.LimitReader(content, MaxPathBytes+1))
		if err != nil {
			return Unreadable(entry.Name, err)
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	default:
		header.Typeflag = tar.TypeFifo // No reader tells a pipe from a device.
	}
	return visit(header, content)
}

// Unreadable is the error for an entry whose content cannot be read.
func Unreadable(name string, cause error) error { return fmt.Errorf("unpack %q: %w", name, cause) }
