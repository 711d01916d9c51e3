package main

import (
	"archive/tar"
	"archive/zip"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/terrace-iac/terrace/internal/archive"
)

// extract copies a program, or a folder of them, out of a package.
func extract(pkg, take, to string) error {
	found := false
	err := walkPackage(pkg, func(header *tar.Header, content io.Reader) error {
		rest, below := strings.CutPrefix(header.Name, take)
		wanted := below && (rest == "" || strings.HasSuffix(take, "/") && filepath.IsLocal(rest))
		if !wanted || header.Typeflag != tar.TypeReg {
			return nil
		}
		found = true
		return writeFile(filepath.Join(to, rest), content, 0o755)
	})
	if err == nil && !found {
		return fmt.Errorf("it has no %s", take)
	}
	return err
}

// walkPackage reads a .tar.bz2, or a .conda: a zip that holds the files as pkg-NAME.tar.zst.
// Its checksum is known to be right, so it needs no limits.
func walkPackage(pkg string, visit archive.Visit) error {
	if strings.HasSuffix(pkg, ".tar.bz2") {
		file, err := os.Open(pkg)
		if err != nil {
			return err
		}
		defer file.Close()
		return archive.ReadTar(bzip2.NewReader(file), nil, visit)
	}
	outer, err := zip.OpenReader(pkg)
	if err != nil {
		return err
	}
	defer outer.Close()
	names, err := fs.Glob(outer, "pkg-*.tar.zst")
	if err != nil || len(names) != 1 {
		return errors.New("it is no conda package")
	}
	packed, err := outer.Open(names[0])
	if err != nil {
		return err
	}
	defer packed.Close()
	unpacked, err := zstd.NewReader(packed)
	if err != nil {
		return err
	}
	defer unpacked.Close()
	return archive.ReadTar(unpacked, nil, visit)
}

// writeFile renames the file into place, since the old one may be running.
func writeFile(path string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
