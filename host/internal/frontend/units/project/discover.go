package project

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// MarkerFile makes its folder a project's root. Its content is not read.
const MarkerFile = "nyl.toml"

// The API versions of the documents.
const (
	UnitsAPI      = "units.gitops.nyl/v1"
	ProjectAPI    = "gitops.nyl/v1"
	ControllerAPI = "infra.argocd.io/v1alpha1"
)

var (
	kinds = map[string][]string{
		UnitsAPI:      {"OpenTofu", "Terraform"},
		ProjectAPI:    {"Environment", "GitRepository"},
		ControllerAPI: {"Terraform"},
	}
	// worthParsing also lets in a unit whose apiVersion is misspelt or missing.
	worthParsing = regexp.MustCompile(`\.nyl|infra\.argocd|OpenTofu|Terraform`)
	namesGroup   = regexp.MustCompile(`(^|[^\w.-])((units\.)?gitops\.nyl|infra\.argocd\.io)/v\d`)
)

// file is a YAML file that holds documents.
type file struct {
	// path has no links in it, and name is what messages call it.
	path, name string
	content    []byte
}

// document is one of a known kind.
type document struct {
	file *file
	// index is its place among all documents of the file.
	index     int
	api, kind string
	root      *value.Value
	// unreadable has the parts of root that are Unknown.
	unreadable diag.List
}

// findRoots returns the project's root and the worktree's.
func findRoots(dir string) (root, worktree string, err error) {
	if dir, err = realPath(dir); err != nil {
		return "", "", err
	}
	for at := dir; ; at = filepath.Dir(at) {
		if root == "" && holds(at, MarkerFile) {
			root = at
		}
		switch {
		case holds(at, ".git") && root == "":
			return at, at, nil
		case holds(at, ".git"):
			return root, at, nil
		case at == filepath.Dir(at) && root == "":
			return dir, dir, nil
		case at == filepath.Dir(at):
			return root, root, nil
		}
	}
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func holds(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// shown is what messages call a path.
func (l *loader) shown(path string) string {
	if relative, err := filepath.Rel(l.current, path); err == nil {
		return relative
	}
	return path
}

func (l *loader) cannotRead(path string, err error) {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	l.mistakes.Add(diag.Pos{File: l.shown(path)}, "cannot look for documents here: "+err.Error(), "make it readable, or move it out of the project")
}

// discover reads the documents below a folder, in the order of their files' names.
func (l *loader) discover(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.cannotRead(dir, err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch extension := strings.ToLower(filepath.Ext(path)); {
		case entry.IsDir():
			if !strings.HasPrefix(entry.Name(), ".") && !holds(path, MarkerFile) && !holds(path, ".git") {
				l.discover(path)
			}
		case extension == ".yaml" || extension == ".yml":
			if err := l.readFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				l.cannotRead(path, err)
			}
		}
	}
}

func (l *loader) readFile(found string) error {
	path, err := filepath.EvalSymlinks(found)
	if err != nil {
		return err
	}
	if l.seen[path] {
		return nil
	}
	l.seen[path] = true
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	if info.Size() > value.MaxFileSize {
		return l.passOver(path, l.shown(found))
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	documents := l.parse(&file{path: path, name: l.shown(found), content: content})
	if len(documents) == 0 {
		return nil
	}
	within, err := filepath.Rel(l.Worktree, path)
	if err == nil && filepath.IsLocal(within) {
		l.documents, l.Documents = append(l.documents, documents...), append(l.Documents, filepath.ToSlash(within))
	} else {
		l.mistakes.Add(diag.Pos{File: l.shown(found)}, "this link leads to documents outside the worktree", "put the file itself here")
	}
	return nil
}

// passOver refuses a file that is too large to parse, unless it is another tool's.
func (l *loader) passOver(path, name string) error {
	const overlap = 128 // More than a group's name takes in UTF-16.
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for pieces := bufio.NewReaderSize(file, 64<<10); ; {
		piece, err := pieces.Peek(pieces.Size())
		switch {
		case namesGroup.Match(withoutZeros(piece)):
			l.mistakes = append(l.mistakes, value.TooLarge(name)...)
			return nil
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		_, _ = pieces.Discard(len(piece) - overlap) // It is in the buffer.
	}
}

// withoutZeros lets UTF-16 be searched too.
func withoutZeros(content []byte) []byte { return bytes.ReplaceAll(content, []byte{0}, nil) }

func (l *loader) parse(f *file) (documents []*document) {
	letters := withoutZeros(f.content)
	if !worthParsing.Match(letters) {
		return nil
	}
	parsed, mistakes := value.ParseStream(f.name, f.content)
	if namesGroup.Match(letters) {
		l.mistakes = append(l.mistakes, forDocuments(mistakes, letters)...)
	}
	for i, each := range parsed {
		if api, kind, known := l.identify(each.Root); known {
			documents = append(documents, &document{file: f, index: i, api: api, kind: kind, root: each.Root, unreadable: forDocuments(each.Mistakes, letters)})
		} else if each.Root.Kind == value.Unknown && namesGroup.Match(letters) {
			l.mistakes = append(l.mistakes, forDocuments(each.Mistakes, letters)...)
		}
	}
	return documents
}

// forDocuments turns advice about a config's tags into advice about templates.
func forDocuments(mistakes diag.List, content []byte) diag.List {
	if len(mistakes) == 0 {
		return nil
	}
	lines := strings.Split(string(content), "\n")
	for i, mistake := range mistakes {
		mistakes[i].Fix = strings.ReplaceAll(mistake.Fix, ".config.prefix", "values.region")
		if mistake.Line > 0 && mistake.Line <= len(lines) && strings.HasPrefix(strings.TrimSpace(lines[mistake.Line-1]), "{%") {
			mistakes[i].Message, mistakes[i].Fix = blockMessage, blockFix
		}
	}
	return mistakes
}
