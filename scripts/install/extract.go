package main

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// extract copies a program, or a folder of them, out of a .conda package: a
// zip that holds the files as pkg-NAME.tar.zst.
func extract(archive, take, to string) error {
	outer, err := zip.OpenReader(archive)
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
	return extractTar(tar.NewReader(unpacked), take, to)
}

func extractTar(entries *tar.Reader, take, to string) error {
	found := false
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && found:
			return nil
		case errors.Is(err, io.EOF):
			return fmt.Errorf("it has no %s", take)
		case err != nil:
			return err
		}
		rest, below := strings.CutPrefix(header.Name, take)
		wanted := below && (rest == "" || strings.HasSuffix(take, "/") && filepath.IsLocal(rest))
		if !wanted || header.Typeflag != tar.TypeReg {
			continue
		}
		found = true
		if err := writeProgram(filepath.Join(to, rest), entries); err != nil {
			return err
		}
	}
}

// writeProgram renames the file into place, since the old one may be running.
func writeProgram(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
