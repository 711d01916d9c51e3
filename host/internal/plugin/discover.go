package plugin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/internal/words"
)

// PathEnv lists further folders to search.
const PathEnv = "TERRACE_PLUGIN_PATH"

// thisPlatform is OS/ARCH, as the lock and the index write it.
const thisPlatform = runtime.GOOS + "/" + runtime.GOARCH

// candidate is a file that may be a plugin. It has not been executed.
type candidate struct {
	name string
	// version comes from the path, and is empty for a binary that lies
	// directly in a searched folder.
	version string
	dir     string
	path    string
}

// binary is a plugin that has described itself.
type binary struct {
	protocol.Manifest
	found  candidate
	sha256 string
}

func (b binary) String() string { return "plugin " + b.Name + " " + b.Version }

// searchPath lists the folders to search, in order.
func (in *Installs) searchPath() []string {
	wanted := slices.Concat(in.options.Dirs, filepath.SplitList(os.Getenv(PathEnv)), []string{in.installDir()})
	if self, err := executable(); err == nil {
		wanted = append(wanted, filepath.Dir(self))
	}
	var dirs []string
	for _, dir := range wanted {
		if absolute, err := filepath.Abs(dir); dir != "" && err == nil && !slices.Contains(dirs, absolute) {
			dirs = append(dirs, absolute)
		}
	}
	return dirs
}

func executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(self)
}

func (in *Installs) installDir() string {
	if in.options.Home == "" {
		return ""
	}
	dir, _ := filepath.Abs(filepath.Join(in.options.Home, "plugins"))
	return dir
}

// versionedPath is where a version lies below a searched folder or a mirror.
func versionedPath(name, version, platform string) string {
	return name + "/" + version + "/" + strings.ReplaceAll(platform, "/", "_") + "/" + binaryName(name)
}

// candidatesIn lists a folder's versions of a plugin, newest first, and then
// the binary that lies directly in it.
func candidatesIn(dir, name string) []candidate {
	if dir == "" {
		return nil
	}
	var found []candidate
	versions, _ := os.ReadDir(filepath.Join(dir, name))
	for _, entry := range versions {
		if protocol.CheckVersion(entry.Name()) == nil {
			found = append(found, candidate{name, entry.Name(), dir, filepath.Join(dir, versionedPath(name, entry.Name(), thisPlatform))})
		}
	}
	slices.SortFunc(found, func(a, b candidate) int { return newestFirst(a.version, b.version) })
	found = append(found, candidate{name, "", dir, filepath.Join(dir, protocol.BinaryPrefix+name)})
	return slices.DeleteFunc(found, func(c candidate) bool {
		info, err := os.Stat(c.path)
		return err != nil || !info.Mode().IsRegular()
	})
}

// names lists every plugin that the searched folders hold, sorted.
func (in *Installs) names() []string {
	var names []string
	for _, dir := range in.searchPath() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name := strings.TrimPrefix(entry.Name(), protocol.BinaryPrefix)
			if protocol.CheckName(name) == nil && name != workerName && len(candidatesIn(dir, name)) > 0 {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// choose picks the binary that a run starts.
func (in *Installs) choose(ctx context.Context, name string) (binary, error) {
	if in.pins != nil {
		return in.choosePinned(ctx, name)
	}
	return in.chooseInstalled(ctx, name)
}

func (in *Installs) chooseInstalled(ctx context.Context, name string) (binary, error) {
	return in.chooseWithin(ctx, name, in.searchPath())
}

// chooseWithin takes the newest allowed version in the first folder that has one.
func (in *Installs) chooseWithin(ctx context.Context, name string, dirs []string) (binary, error) {
	wanted := in.constraints[name]
	var refused []string
	for _, dir := range dirs {
		var best *candidate
		var described binary
		for _, found := range candidatesIn(dir, name) {
			if found.version == "" {
				var err error
				if described, err = in.inspect(ctx, found); err != nil {
					return binary{}, err
				}
				found.version = described.Version
			}
			if !wanted.allows(found.version) {
				refused = append(refused, found.version)
			} else if best == nil || newestFirst(found.version, best.version) < 0 {
				best = &found
			}
		}
		switch {
		case best == nil:
		case best.path == described.found.path:
			return described, nil
		default:
			return in.inspect(ctx, *best)
		}
	}
	return binary{}, in.notInstalled(name, refused)
}

// missingError says that no allowed version of a plugin is installed.
type missingError struct{ diag.List }

func (e *missingError) Unwrap() error { return e.List }

func (in *Installs) notInstalled(name string, refused []string) error {
	wanted := in.constraints[name]
	message, fix := "the plugin "+name+" is not installed", "terrace plugin install "+name
	if wanted.Value != "" {
		message = fmt.Sprintf("no installed version of the plugin %s satisfies %q", name, wanted.Value)
		fix = fmt.Sprintf("terrace plugin install '%s@%s'", name, wanted.Value)
	}
	if len(refused) > 0 {
		message += " (found " + strings.Join(refused, ", ") + ")"
	}
	message += "; searched:\n    " + strings.Join(in.searchPath(), "\n    ")
	if in.options.Index == "" && in.options.Mirror == "" {
		fix += " --plugin-index INDEX, or terrace plugin install FILE"
	}
	if nearest := words.Nearest(name, in.names()); nearest != "" && nearest != name {
		fix += fmt.Sprintf("; or did you mean %q?", nearest)
	}
	return &missingError{diag.List{{Pos: wanted.Pos, Message: message, Fix: fix}}}
}
