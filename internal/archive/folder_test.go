package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAFolderPastTheLimitIsRefusedAtBothEndsBeforeItsContentIsRead(t *testing.T) {
	const refusal = `"huge" takes the folder past the limit of 16 GiB`
	dir := t.TempDir()
	expect.OK(t, os.WriteFile(filepath.Join(dir, "huge"), nil, 0o600))
	expect.OK(t, os.Truncate(filepath.Join(dir, "huge"), maxFolderBytes+1))
	if err := PackFolder(io.Discard, dir, nil); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("packing: %v", err)
	}

	// The archive ends after the header, so reading on would be another error.
	var headerAlone bytes.Buffer
	zipped, err := zstd.NewWriter(&headerAlone)
	expect.OK(t, err)
	expect.OK(t, tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: "huge", Size: maxFolderBytes + 1}))
	expect.OK(t, zipped.Close())
	if err := UnpackFolder(&headerAlone, t.TempDir()); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("unpacking: %v", err)
	}
}

func TestEmptyEntriesCountToo(t *testing.T) {
	spent := Budget{MaxEntries: 1}
	expect.OK(t, spent.Spend("last", 0))
	if spent.Spend("one more", 0) == nil {
		t.Error("an entry past the limit is let through")
	}
}
