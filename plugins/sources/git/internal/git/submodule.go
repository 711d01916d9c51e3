package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/terrace-iac/terrace/sdk"
)

const gitModules = ".gitmodules"

// isClosed reports a submodule that shows as a folder, and cannot be looked into.
func (r *repository) isClosed(n node) bool {
	return n.mode == filemode.Submodule && !r.config.Submodules
}

func refuseSubmodule(found node) error {
	return fmt.Errorf("%w: %s is a git submodule; set submodules: true on the source, or leave it out with ignore", sdk.ErrUnsupported, found.path)
}

// enter returns the top folder of a submodule. Its error is never
// sdk.ErrNotFound, which would read as a missing module.
func (r *repository) enter(ctx context.Context, link node) (top node, err error) {
	if r.isClosed(link) {
		return node{}, refuseSubmodule(link)
	}
	where, err := link.submoduleAddress(ctx)
	var nested *repository
	if err == nil {
		nested, err = r.submodule(where)
	}
	if err == nil {
		top, err = nested.checkOut(ctx, link.hash.String(), link.path)
	}
	if errors.Is(err, sdk.ErrNotFound) {
		err = fmt.Errorf("%s has no commit %s; push it there", where, link.hash)
	}
	if err != nil {
		return node{}, fmt.Errorf("submodule %s: %w", link.path, err)
	}
	return top, nil
}

// submodule opens a repository once. The source's credentials go only to its own server.
func (r *repository) submodule(where address) (*repository, error) {
	if opened, known := r.submodules.Load(where.plain); known {
		return opened.(*repository), nil
	}
	config := sdk.SourceConfig{CACertificates: r.config.CACertificates, CacheDir: r.config.CacheDir, SSH: sdk.SSHLogin{KnownHosts: r.config.SSH.KnownHosts}}
	if where.sameServer(r.address) {
		config = r.config
		config.RepoPath = ""
		if where.username == "" {
			where.username, where.password = r.address.username, r.address.password
		}
	}
	fresh, err := newRepository(where, config)
	if err != nil {
		return nil, err
	}
	opened, _ := r.submodules.LoadOrStore(where.plain, fresh)
	return opened.(*repository), nil
}

func (n node) submoduleAddress(ctx context.Context) (address, error) {
	modules, err := n.in.modules(ctx)
	if err != nil {
		return address{}, err
	}
	parent := n.in.repository.address
	for _, module := range modules.Submodules {
		if path.Join(n.in.path, module.Path) != n.path {
			continue
		}
		where, err := parseAddress(parent.join(module.URL))
		if err == nil && where.scheme == "file" && parent.scheme != "file" {
			err = errors.New("it names a folder on this machine, which a fetched repository may not read")
		}
		return where, err
	}
	return address{}, errors.New(gitModules + " does not list it; add it there, or leave it out with ignore")
}

// modules reads .gitmodules, even if that is ignored.
func (c checkout) modules(ctx context.Context) (*gitconfig.Modules, error) {
	modules := gitconfig.NewModules()
	entries, err := node{path: c.path, hash: c.root, in: c}.entries(ctx)
	i := slices.IndexFunc(entries, func(entry node) bool { return path.Base(entry.path) == gitModules && !entry.isDir() })
	if err != nil {
		return modules, err
	}
	if i < 0 {
		return modules, nil
	}
	content, err := entries[i].content(ctx)
	if err == nil && modules.Unmarshal(content) != nil {
		err = errors.New(gitModules + " is malformed")
	}
	return modules, err
}

// join reads a submodule's URL, which may be relative to its repository's.
func (a address) join(written string) string {
	if path.IsAbs(written) {
		return "file://" + written
	}
	if !strings.HasPrefix(written, "./") && !strings.HasPrefix(written, "../") {
		return written
	}
	if base, err := url.Parse(a.plain); err == nil && strings.Contains(a.plain, "://") {
		return base.JoinPath(written).String()
	}
	return strings.TrimSuffix(a.plain, a.path) + path.Join(a.path, written)
}
