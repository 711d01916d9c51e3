package hclfile

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// IsNative says whether a path is that of a module's code in HCL's own syntax.
func IsNative(name string) bool { return path.Ext(name) == ".tf" || path.Ext(name) == ".tofu" }

// IsCode says whether a path is that of a module's code, in either syntax.
func IsCode(name string) bool { return IsNative(withoutJSON(name)) }

// IsLoaded says whether a tool loads the file of this name in a module's folder: it passes over hidden ones.
func IsLoaded(name string) bool { return IsCode(name) && !strings.HasPrefix(name, ".") }

// IsVariables says whether a path is that of a variable file, in either syntax.
func IsVariables(name string) bool { return path.Ext(withoutJSON(name)) == ".tfvars" }

// IsOverride says whether the code of this name is laid over the module's other files.
func IsOverride(name string) bool {
	return stem(name) == "override" || strings.HasSuffix(stem(name), "_override")
}

func withoutJSON(name string) string { return strings.TrimSuffix(name, ".json") }

func stem(name string) string {
	native := withoutJSON(name)
	return strings.TrimSuffix(native, path.Ext(native))
}

// inLoadOrder lists the files that a tool reads, with override files last. Only
// OpenTofu reads NAME.tofu, and then in place of NAME.tf.
func inLoadOrder(files map[string][]byte, terraform bool) []string {
	var primary, overrides []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		native := withoutJSON(name)
		isTF := path.Ext(native) == ".tf"
		_, shadowed := files[stem(name)+".tofu"+name[len(native):]]
		switch {
		case !IsLoaded(name), terraform && !isTF, !terraform && isTF && shadowed:
		case IsOverride(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
}
