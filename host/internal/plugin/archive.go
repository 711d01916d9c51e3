package plugin

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/terrace-iac/terrace/internal/archive"
	"github.com/terrace-iac/terrace/internal/protocol"
)

// The limits of an archive, unpacked. What is no plugin counts too, since a tar is read through it.
const (
	largestUnpacked = 4 << 30
	mostMembers     = 10_000
)

var errNoArchive = errors.New("no archive")

// eachPluginIn hands over each regular file called terrace or terrace-plugin-NAME
// in a tar, tar.gz or zip. Paths in the archive are never used, so none can escape.
func eachPluginIn(file io.ReaderAt, size int64, take func(name string, content io.Reader) error) error {
	if !archive.Is(file) {
		return errNoArchive
	}
	budget := &archive.Budget{MaxBytes: largestUnpacked, MaxEntries: mostMembers, Subject: "it", Fix: "pack the plugins alone"}
	return archive.Read(io.NewSectionReader(file, 0, size), budget, func(member *tar.Header, content io.Reader) error {
		name, isPlugin := pluginName(member.Name)
		if !isPlugin || member.Typeflag != tar.TypeReg {
			return nil
		}
		if member.Size > largestPlugin {
			return fmt.Errorf("the plugin %s is larger than %d MiB", name, largestPlugin>>20)
		}
		return take(name, content)
	})
}

func pluginName(member string) (string, bool) {
	name, found := strings.CutPrefix(path.Base(member), protocol.BinaryPrefix)
	return name, (found || name == workerName) && protocol.CheckName(name) == nil
}
