package pipelines

import (
	"path"
	"slices"
	"strings"
)

// uses is what a unit reads beside its own folder. All paths are absolute.
type uses struct {
	// includes are the files that it includes, and configs all that Terragrunt evaluates for it.
	includes, configs []string
	// merging are the configs that it only reads, and that may add mocks to a dependency's outputs.
	merging []string
	// modules are the folders of its local module and of those that this calls.
	modules []string
	// files are files or folders, and may have unknown parts.
	files []string
	// unknown says that it may read any file.
	unknown bool
	// names are those of the blocks and attributes in its own file and in the included ones.
	names map[string]bool
}

func (u *uses) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return u.names[name] })
}

func (u *uses) addFile(pattern string) {
	switch {
	case strings.Contains(pattern, anything) && strings.TrimRight(pattern, unknown) != pattern:
		u.unknown = true
	case !slices.Contains(u.files, pattern):
		u.files = append(u.files, pattern)
	}
}

// cause says how the unit reads a file or a submodule, and is empty if it is not known to.
func (u *uses) cause(file string, isSubmodule bool) Cause {
	switch {
	case slices.ContainsFunc(u.includes, func(included string) bool { return within(included, file) }):
		return IncludedFile
	case slices.ContainsFunc(u.modules, func(dir string) bool { return overlap(dir, file) }):
		return ModuleFile
	case slices.ContainsFunc(u.files, func(pattern string) bool { return mayName(pattern, file, isSubmodule) }):
		return ReadFile
	}
	return ""
}

// mayName compares only what a pattern has before its first unknown part and after its last.
func mayName(pattern, file string, isSubmodule bool) bool {
	first := strings.IndexAny(pattern, unknown)
	if first < 0 {
		return overlap(pattern, file)
	}
	start, end := pattern[:first], pattern[strings.LastIndexAny(pattern, unknown)+1:]
	if strings.Contains(pattern, anything) || strings.Contains(pattern[first:], "..") {
		start = ""
	}
	if isSubmodule {
		return strings.HasPrefix(file, start) || within(start, file)
	}
	if strings.Contains(end, "/") {
		end = "/" + path.Base(end)
	}
	rest, starts := strings.CutPrefix(file, start)
	return starts && (strings.HasSuffix(rest, end) || strings.Contains(rest, end+"/"))
}

func within(file, dir string) bool {
	return strings.HasPrefix(file, dir) && (len(file) == len(dir) || file[len(dir)] == '/')
}

// overlap goes both ways, since a submodule or a link to a folder is one changed path.
func overlap(a, b string) bool { return within(a, b) || within(b, a) }
