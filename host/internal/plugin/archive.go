package plugin

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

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
func eachPluginIn(file *os.File, take func(name string, content io.Reader) error) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	head := make([]byte, 262)
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	whole := io.NewSectionReader(file, 0, info.Size())
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return eachPluginInZip(whole, take)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		unzipped, err := gzip.NewReader(whole)
		if err != nil {
			return err
		}
		if err := eachPluginInTar(unzipped, take); err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, io.LimitReader(unzipped, largestPlugin)) // gzip checks its CRC at the end.
		return err
	case bytes.HasSuffix(head, []byte("ustar")):
		return eachPluginInTar(whole, take)
	default:
		return errNoArchive
	}
}

func eachPluginInTar(content io.Reader, take func(string, io.Reader) error) error {
	archive := tar.NewReader(content)
	var spent budget
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := spent.spend(member.Name, uint64(member.Size)); err != nil {
			return err
		}
		if name, ok := pluginName(member.Name); ok && member.Typeflag == tar.TypeReg {
			if err := take(name, archive); err != nil {
				return err
			}
		}
	}
}

func eachPluginInZip(content *io.SectionReader, take func(string, io.Reader) error) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return err
	}
	var spent budget
	for _, member := range archive.File {
		if err := spent.spend(member.Name, member.UncompressedSize64); err != nil {
			return err
		}
		name, ok := pluginName(member.Name)
		if !ok || !member.Mode().IsRegular() {
			continue
		}
		content, err := member.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(take(name, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// budget counts members against the limits, before their content is read.
type budget struct {
	bytes   uint64
	members int
}

func (b *budget) spend(member string, size uint64) error {
	if name, ok := pluginName(member); ok && size > largestPlugin {
		return fmt.Errorf("the plugin %s is larger than %d MiB", name, largestPlugin>>20)
	}
	b.members++
	if b.members > mostMembers || size > largestUnpacked-b.bytes {
		return fmt.Errorf("%q takes it past the limit of %d GiB and %d files; pack the plugins alone", member, largestUnpacked>>30, mostMembers)
	}
	b.bytes += size
	return nil
}

func pluginName(member string) (string, bool) {
	name, found := strings.CutPrefix(path.Base(member), protocol.BinaryPrefix)
	return name, (found || name == workerName) && protocol.CheckName(name) == nil
}
