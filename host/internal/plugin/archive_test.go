package plugin

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
)

// The members overstate their size, so reading one would be another error.
func TestAnArchivePastTheLimitsIsRefusedBeforeItsContentIsRead(t *testing.T) {
	for refusal, members := range map[string][]tar.Header{
		"the plugin big is larger than 1024 MiB":       {{Name: "terrace-plugin-big", Size: largestPlugin + 1}},
		`"notes.iso" takes it past the limit of 4 GiB`: {{Name: "notes.iso", Size: largestUnpacked + 1}},
		"takes it past the limit of 10000 files":       slices.Repeat([]tar.Header{{Name: "a"}}, mostMembers+1),
	} {
		var tarred, zipped bytes.Buffer
		toTar, toZip := tar.NewWriter(&tarred), zip.NewWriter(&zipped)
		for _, member := range members {
			if err := toTar.WriteHeader(&member); err != nil {
				t.Fatal(err)
			}
			if _, err := toZip.CreateRaw(&zip.FileHeader{Name: member.Name, UncompressedSize64: uint64(member.Size)}); err != nil {
				t.Fatal(err)
			}
		}
		if err := toZip.Close(); err != nil {
			t.Fatal(err)
		}
		take := func(name string, _ io.Reader) error {
			t.Errorf("%s is unpacked", name)
			return nil
		}
		for _, packed := range [][]byte{tarred.Bytes(), zipped.Bytes()} {
			err := eachPluginIn(bytes.NewReader(packed), int64(len(packed)), take)
			if err == nil || !strings.Contains(err.Error(), refusal) {
				t.Errorf("got %v, want %s", err, refusal)
			}
		}
	}
}
