package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
)

var (
	globSymbol = regexp.MustCompile(`[*?\[\]{}\\]`)
	// lateParent matches a .. whose meaning depends on what a wildcard matches.
	lateParent = regexp.MustCompile(`[*?\[{](.*[/,{])?\.\.([/,}]|$)`)
)

// base is the folder that a relative path starts from, within the source's root.
func (r *reading) base() string {
	if !r.local {
		return "."
	}
	within, _ := filepath.Rel(r.project.Worktree, r.project.Root) // Both are absolute.
	return filepath.ToSlash(within)
}

// fromRoot applies the local path rule. The result is empty if the path leaves the source.
func (r *reading) fromRoot(o *config.Object, base string, written config.Text) config.Text {
	if strings.HasPrefix(written.Value, "/") {
		base = "."
	}
	joined := path.Join(base, written.Value)
	if filepath.IsLocal(joined) {
		return config.Text{Value: joined, Pos: written.Pos}
	}
	if r.local {
		o.Refuse(written.Pos, fmt.Sprintf("%q leaves the worktree", written.Value), "write a path from the project's root, or from the worktree's with a / in front")
	} else {
		o.Refuse(written.Pos, fmt.Sprintf("%q leaves the repository", written.Value), "write a path from the repository's root")
	}
	return config.Text{}
}

// resolve turns the path of a file or folder into one from the source's root.
func (r *reading) resolve(o *config.Object, written config.Text) config.Text {
	if written.Value == "" || !plainPath(o, written) {
		return config.Text{}
	}
	resolved := r.fromRoot(o, r.base(), written)
	if resolved.Value != "" && r.onDisk {
		r.checkLinks(o, resolved.Pos, resolved.Value)
	}
	return resolved
}

func plainPath(o *config.Object, written config.Text) bool {
	odd := strings.ContainsAny(written.Value, "\\\x00\r\n")
	if odd {
		o.Refuse(written.Pos, "a path cannot hold a backslash or a line break", "write it on one line, with / between its folders")
	}
	return !odd
}

func (r *reading) readPaths(o *config.Object, key string) (paths []config.Text) {
	for _, written := range o.Texts(key) {
		if resolved := r.resolve(o, written); resolved.Value != "" {
			paths = append(paths, resolved)
		}
	}
	return paths
}

func (r *reading) readPatterns(o *config.Object, key string) (patterns []config.Text) {
	for _, written := range o.Texts(key) {
		switch {
		case !doublestar.ValidatePattern(written.Value):
			o.Refuse(written.Pos, fmt.Sprintf("%q is not a valid pattern", written.Value), `close each [ and {, or put a \ before one that is part of a name`)
		case strings.HasPrefix(written.Value, "!"):
			o.Refuse(written.Pos, "a pattern cannot leave files out with !", "list the files that count")
		case lateParent.MatchString(written.Value):
			o.Refuse(written.Pos, fmt.Sprintf("%q has .. after a wildcard", written.Value), "put .. only at the start")
		default:
			if pattern := r.fromRoot(o, globSymbol.ReplaceAllString(r.base(), `\$0`), written); pattern.Value != "" {
				r.checkMatches(o, pattern)
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

// checkMatches looks at the links that a pattern passes or matches. Those that
// the tool makes to its cache of providers are never read.
func (r *reading) checkMatches(o *config.Object, pattern config.Text) {
	if fixed, _ := doublestar.SplitPattern(pattern.Value); !r.onDisk || !r.checkLinks(o, pattern.Pos, fixed) {
		return
	}
	// The pattern is valid, and errors of reading are passed over.
	_ = doublestar.GlobWalk(os.DirFS(r.project.Worktree), pattern.Value, func(name string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() && !slices.Contains(strings.Split(name, "/"), ".terraform") {
			r.checkLinks(o, pattern.Pos, name)
		}
		return nil
	}, doublestar.WithNoFollow())
}

// checkLinks refuses a path that a link leads out of the worktree. A missing
// file is left to whoever reads it, since a teardown needs none.
func (r *reading) checkLinks(o *config.Object, pos diag.Pos, name string) bool {
	root, err := os.OpenRoot(r.project.Worktree)
	if err == nil {
		defer root.Close()
		_, err = root.Stat(filepath.FromSlash(name))
	}
	// An escape is the one failure of a root that is not the system's.
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system {
		return true
	}
	o.Refuse(pos, fmt.Sprintf("%q leaves the worktree through a symbolic link", name), "make the link relative, with its target in the worktree, or put the files themselves there")
	return false
}
