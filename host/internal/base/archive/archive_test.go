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
	expect.OK(t, os.Truncate(filepath.Join(dir, "huge"), maxBytes+1))
	if err := Pack(io.Discard, dir, nil); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("packing: %v", err)
	}

	// The archive ends after the header, so reading on would be another error.
	var headerAlone bytes.Buffer
	zipped, err := zstd.NewWriter(&headerAlone)
	expect.OK(t, err)
	expect.OK(t, tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: "huge", Size: maxBytes + 1}))
	expect.OK(t, zipped.Close())
	if err := Unpack(&headerAlone, t.TempDir()); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("unpacking: %v", err)
	}
}

func TestEmptyEntriesCountToo(t *testing.T) {
	spent := budget{entries: maxEntries - 1}
	expect.OK(t, spent.spend(&tar.Header{Name: "last"}))
	if spent.spend(&tar.Header{Name: "one more"}) == nil {
		t.Error("an entry past the limit is let through")
	}
}
