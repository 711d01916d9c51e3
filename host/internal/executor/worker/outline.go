package worker

import (
	"maps"
	"slices"
	"strings"
)

// Outline is what a module's files say without being run.
type Outline struct {
	// Backend is the type of its backend block, "cloud", or empty.
	Backend string
	// BackendArgs are that block's arguments. Those that are no constant text stand as they are written.
	BackendArgs map[string]string
	// Outputs says of each output whether it is sensitive.
	Outputs map[string]bool
	// LocalModules are the sources that start with ./ or ../.
	LocalModules []string
	// Broken says that a file did not parse, so the rest may be incomplete.
	Broken bool
}

// OutlineOf reads the files of one folder, by name.
func OutlineOf(files map[string][]byte, terraform bool) Outline {
	config := scanFiles("", files, terraform)
	outline := Outline{BackendArgs: config.backendArgs, Outputs: config.outputs, Broken: config.broken}
	if len(config.backends) > 0 {
		outline.Backend = config.backends[len(config.backends)-1]
	}
	for _, call := range config.calls {
		if call.isLocal() {
			outline.LocalModules = append(outline.LocalModules, call.source)
		}
	}
	return outline
}

// inLoadOrder lists the files that a tool reads, with override files last. Only
// OpenTofu reads NAME.tofu, and then in place of NAME.tf.
func inLoadOrder(files map[string][]byte, terraform bool) []string {
	var primary, overrides []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		native := strings.TrimSuffix(name, ".json")
		base, isTF := strings.CutSuffix(native, ".tf")
		_, shadowed := files[base+".tofu"+name[len(native):]]
		base = strings.TrimSuffix(base, ".tofu")
		switch {
		case !IsConfig(name), terraform && !isTF, !terraform && isTF && shadowed:
		case base == "override" || strings.HasSuffix(base, "_override"):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
}
