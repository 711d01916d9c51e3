package registrytest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// Files is a tree, by path.
type Files = map[string]plugintest.File

// Text makes a tree of ordinary files.
func Text(contents map[string]string) Files {
	files := Files{}
	for name, content := range contents {
		files[name] = plugintest.File{Content: []byte(content)}
	}
	return files
}

func modeOf(file plugintest.File) fs.FileMode {
	switch {
	case file.Target != "":
		return fs.ModeSymlink | 0o777
	case file.Executable:
		return 0o755
	}
	return 0o644
}

// TarGzip packs a tree. Equal trees give equal bytes.
func TarGzip(t testing.TB, files Files) []byte {
	t.Helper()
	var packed bytes.Buffer
	deflated, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	archive := tar.NewWriter(deflated)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		header := &tar.Header{Name: name, Mode: int64(modeOf(file).Perm()), Size: int64(len(file.Content)), Linkname: file.Target}
		if file.Target != "" {
			header.Typeflag = tar.TypeSymlink
		}
		err = errors.Join(err, archive.WriteHeader(header))
		_, failed := archive.Write(file.Content)
		err = errors.Join(err, failed)
	}
	if err := errors.Join(err, archive.Close(), deflated.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// Zip packs a tree, and saves time by storing a large file as it is.
func Zip(t testing.TB, files Files) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, header := files[name], &zip.FileHeader{Name: name}
		header.SetMode(modeOf(file))
		if len(file.Content) < 1<<20 {
			header.Method = zip.Deflate
		}
		if file.Target != "" {
			file.Content = []byte(file.Target)
		}
		member, err := archive.CreateHeader(header)
		if err == nil {
			_, err = member.Write(file.Content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}
