package source

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/terrace-iac/terrace/internal/archive"
	"github.com/terrace-iac/terrace/sdk"
)

// folder is a source that is a plain directory, with one revision: what is there now.
type folder struct {
	root string
	// written is the path as the config has it.
	written string
}

// OpenFolder returns a repository for a local path, which is relative to base.
func OpenFolder(base, written string) (sdk.Repository, error) {
	root := written
	if !filepath.IsAbs(root) {
		root = filepath.Join(base, written)
	}
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	return folder{root: root, written: strings.TrimSuffix(written, "/")}, nil
}

func (folder) Versions(context.Context) ([]string, error) { return nil, nil }

func (folder) Resolve(_ context.Context, ref sdk.Ref) (sdk.Revision, error) {
	return sdk.Revision{ID: ref.Any}, nil
}

func (f folder) Locate(_ context.Context, ref, dir string) (sdk.Location, error) {
	return sdk.Location{ModuleSource: f.written + "/" + dir, RepoURL: f.written, TargetRevision: ref, Path: dir}, nil
}

func (f folder) Stat(_ context.Context, _, name string) (sdk.Entry, error) {
	entries, err := f.describe(name)
	if err != nil {
		return sdk.Entry{}, err
	}
	return entries[0], nil
}

func (f folder) List(_ context.Context, _, dir string) ([]sdk.Entry, error) {
	entries, err := f.describe(dir)
	if err != nil {
		return nil, err
	}
	return entries[1:], nil
}

func (f folder) ReadFile(_ context.Context, _, name string) ([]byte, error) {
	content, err := os.ReadFile(f.path(name))
	return content, classify(err)
}

func (f folder) Archive(_ context.Context, _ string, paths []string, w io.Writer) error {
	out := tar.NewWriter(w)
	for _, name := range paths {
		entries, err := f.describe(name)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := f.pack(out, entry); err != nil {
				return err
			}
		}
	}
	return out.Close()
}

func (f folder) pack(out *tar.Writer, entry sdk.Entry) error {
	switch entry.Kind {
	case sdk.EntryDir:
		return out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: entry.Path + "/", Mode: 0o755})
	case sdk.EntryLink:
		return out.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: entry.Path, Linkname: entry.Target, Mode: 0o777})
	}
	return f.copyFile(entry.Path, out, func(size, mode int64) error {
		return out.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: entry.Path, Size: size, Mode: mode})
	})
}

// describe returns a path's entry, followed by all that lie below it.
func (f folder) describe(name string) ([]sdk.Entry, error) {
	parent := filepath.Dir(f.path(name))
	if resolved, err := filepath.EvalSymlinks(parent); err != nil || resolved != parent {
		return nil, fmt.Errorf("%s: %w", name, sdk.ErrNotFound)
	}
	info, err := os.Lstat(f.path(name))
	if err != nil {
		return nil, classify(err)
	}
	entries, hash := []sdk.Entry{{Path: name}}, sha256.New()
	switch {
	case info.IsDir():
		entries[0].Kind = sdk.EntryDir
		below, err := f.describeChildren(name)
		if err != nil {
			return nil, err
		}
		for _, child := range below {
			fmt.Fprintf(hash, "%q %s\n", strings.TrimPrefix(child.Path, name), child.Digest)
		}
		entries = append(entries, below...)
	case info.Mode()&fs.ModeSymlink != 0:
		entries[0].Kind = sdk.EntryLink
		entries[0].Target, err = os.Readlink(f.path(name))
		fmt.Fprintf(hash, "link %s", entries[0].Target)
	case info.Mode().IsRegular():
		err = f.copyFile(name, hash, func(_, mode int64) error {
			_, err := fmt.Fprintf(hash, "file %o\n", mode)
			return err
		})
	default:
		err = fmt.Errorf("%s is no file, folder or link; move it out of the source", f.path(name))
	}
	entries[0].Digest = hex.EncodeToString(hash.Sum(nil))
	return entries, err
}

func (f folder) describeChildren(dir string) ([]sdk.Entry, error) {
	children, err := os.ReadDir(f.path(dir))
	if err != nil {
		return nil, err
	}
	var entries []sdk.Entry
	for _, child := range children {
		if slices.Contains([]string{".git", ".terraform", ".DS_Store"}, child.Name()) {
			continue
		}
		below, err := f.describe(path.Join(dir, child.Name()))
		if err != nil {
			return nil, err
		}
		entries = append(entries, below...)
	}
	return entries, nil
}

// copyFile calls begin with a file's size and mode as git would keep it, then copies it.
func (f folder) copyFile(name string, w io.Writer, begin func(size, mode int64) error) error {
	file, err := os.Open(f.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mode := archive.FileMode(info.Mode()&0o100 != 0)
	if err := begin(info.Size(), int64(mode)); err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return err
}

func (f folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func classify(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return fmt.Errorf("%w: %w", sdk.ErrNotFound, err)
	}
	return err
}

// liesBeside says whether a path that leaves a folder on disk leads to something there.
func (s *Source) liesBeside(name string) bool {
	local, isFolder := s.repo.(folder)
	if !isFolder {
		return false
	}
	_, err := os.Lstat(local.path(name))
	return err == nil
}
