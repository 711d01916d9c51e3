package pipelines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// accessKeys are the settings with which a CI system's checkout reaches its server. Those that name
// no URL are left out, but for ssh's, since they would go to any host that a .gitmodules names.
const accessKeys = `^((http|url|credential)\..+\..+|core\.sshcommand)$`

// gitSettings holds the values of each key.
type gitSettings map[string][]string

// checkOutSubmodules fills the submodules of a new work tree. original is the git folder of the same repository
// in the user's clone. A submodule that is there is copied, and only what is missing is fetched, with the clone's access.
func (c clone) checkOutSubmodules(ctx context.Context, original string, outer gitSettings) error {
	if !isFile(c.top + "/.gitmodules") {
		return nil
	}
	access := c.accessOf(ctx, original, outer)
	paths := c.settings(ctx, "config", "--file", ".gitmodules", "--null", "--get-regexp", `^submodule\..+\.path$`)
	for _, key := range slices.Sorted(maps.Keys(paths)) {
		name := strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path")
		path := paths[key][len(paths[key])-1]
		// A .gitmodules may still list one that is gone, or name any folder at all.
		entry, _ := c.git(ctx, "--literal-pathspecs", "ls-tree", "HEAD", "--", path)
		if !strings.HasPrefix(entry, "160000 ") || !filepath.IsLocal(path) || !filepath.IsLocal(name) {
			continue
		}
		source := filepath.Join(original, "modules", name)
		if err := c.checkOutSubmodule(ctx, path, source, c.accessOf(ctx, source, access)); err != nil {
			return diag.Errorf(diag.Pos{File: ".gitmodules"},
				"check it out with the clone: `submodules: recursive` and a token that reads it for actions/checkout, or `GIT_SUBMODULE_STRATEGY: recursive` on GitLab; "+
					"if no unit needs it, give it `update = none`", "cannot check out the submodule %s: %v", path, err)
		}
		inner := clone{top: filepath.Join(c.top, path), env: c.env}
		if err := inner.checkOutSubmodules(ctx, source, access); err != nil {
			return err
		}
	}
	return nil
}

func (c clone) checkOutSubmodule(ctx context.Context, path, source string, access gitSettings) error {
	c.env = access.addTo(c.env)
	// If there is nothing to copy, or git does not trust its owner, the update fetches it.
	if origin, copied := c.copySubmodule(ctx, path, source); copied {
		if err := c.setOrigin(ctx, path, origin); err != nil {
			return err
		}
	}
	_, err := c.git(ctx, "-c", "core.hooksPath="+os.DevNull, "--literal-pathspecs", "submodule", "--quiet", "update", "--init", "--force", "--", path)
	return err
}

func (c clone) copySubmodule(ctx context.Context, path, source string) (origin string, copied bool) {
	origin, err := c.git(ctx, "config", "--file", filepath.Join(source, "config"), "remote.origin.url")
	if err != nil {
		return "", false
	}
	_, err = c.git(ctx, "clone", "--quiet", "--no-checkout", "--origin", "origin", "--", source, path)
	return origin, err == nil
}

// setOrigin lets a copy fetch a commit that it lacks. The URL may hold a token, so it stays off the command line.
func (c clone) setOrigin(ctx context.Context, path, origin string) error {
	if _, err := c.git(ctx, "-C", path, "config", "--unset", "remote.origin.url"); err != nil {
		return err
	}
	config, err := os.OpenFile(filepath.Join(c.top, path, ".git", "config"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(config, "[remote \"origin\"]\n\turl = %q\n", origin)
	return errors.Join(err, config.Close())
}

// accessOf lays the access settings of a git folder over those of the repository around it.
func (c clone) accessOf(ctx context.Context, gitDir string, outer gitSettings) gitSettings {
	access := gitSettings{}
	maps.Copy(access, outer)
	if isDir(gitDir) {
		maps.Copy(access, c.settings(ctx, "--git-dir", gitDir, "--work-tree", c.top, "config", "--local", "--includes", "--null", "--get-regexp", accessKeys))
	}
	return access
}

// settings reads what `git config --null` prints. That fails if it finds nothing.
func (c clone) settings(ctx context.Context, args ...string) gitSettings {
	listed, _ := c.git(ctx, args...)
	found := gitSettings{}
	for entry := range strings.SplitSeq(listed, "\x00") {
		if key, value, isSet := strings.Cut(entry, "\n"); isSet {
			found[key] = append(found[key], value)
		}
	}
	return found
}

// addTo passes the settings in variables, which keeps their tokens off the command line.
func (s gitSettings) addTo(env []string) []string {
	count := 0
	for _, pair := range env {
		if given, isCount := strings.CutPrefix(pair, "GIT_CONFIG_COUNT="); isCount {
			count, _ = strconv.Atoi(given)
		}
	}
	env = slices.Clone(env)
	for _, key := range slices.Sorted(maps.Keys(s)) {
		for _, value := range s[key] {
			env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
			count++
		}
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", count))
}
