package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAGzipMayBePaddedButNotDamaged(t *testing.T) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipped)
	expect.OK(t, errors.Join(entries.WriteHeader(&tar.Header{Name: "a"}), entries.Close(), zipped.Close()))
	read := func(file []byte) error {
		return Read(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), nil, func(*tar.Header, io.Reader) error { return nil })
	}
	expect.OK(t, read(slices.Concat(packed.Bytes(), make([]byte, 512))))

	damaged := packed.Bytes()
	damaged[len(damaged)-5]++ // This is a byte of the CRC.
	expect.Error(t, read(damaged), "checksum")
}

func TestANegativeSizeEarnsNoRoom(t *testing.T) {
	budget := Budget{MaxBytes: 1 << 30, MaxEntries: 2}
	expect.OK(t, budget.Spend("folder", -10))
	expect.Error(t, budget.Spend("file", 1<<30+1), "limit of 1 GiB")
}
