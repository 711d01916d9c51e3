package tools

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/terrace-iac/terrace/internal/archive"
)

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// measure passes on what write writes, and returns its SHA-256 and its size.
func measure(to io.Writer, write func(io.Writer) error) (sum string, size int64, err error) {
	hash, count := sha256.New(), new(counter)
	err = write(io.MultiWriter(to, hash, count))
	return hex.EncodeToString(hash.Sum(nil)), int64(*count), err
}

func copyMeasured(to io.Writer, from io.Reader) (sum string, err error) {
	sum, _, err = measure(to, func(w io.Writer) error {
		_, err := io.Copy(w, from)
		return err
	})
	return sum, err
}

// extract writes only the executable, so no path in the archive is ever used. It returns its SHA-256.
func extract(zipped io.ReaderAt, size int64, kind Kind, to io.Writer) (sum string, err error) {
	err = archive.ReadZip(io.NewSectionReader(zipped, 0, size), nil, func(member *tar.Header, content io.Reader) (err error) {
		if sum != "" || member.Name != kind.Program() || member.Typeflag != tar.TypeReg {
			return nil
		}
		if member.Size > largestArchive {
			return fmt.Errorf("%s is larger than %d GiB", member.Name, largestArchive>>30)
		}
		sum, err = copyMeasured(to, content)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("unpack the archive: %w", err)
	}
	if sum == "" {
		return "", fmt.Errorf("the archive holds no program called %s", kind.Program())
	}
	return sum, nil
}
