package worker

import (
	"path"
	"slices"
	"strings"
)

// needs is what a tree of modules asks of init.
type needs struct {
	modules []moduleConfig
	// remote says that some module has to be fetched by OpenTofu.
	remote bool
}

// survey reads the root and the modules that it calls. dirs gives the folders
// of installed modules by key; an installed module that it lacks is passed over.
func (t *tofu) survey(root moduleConfig, dirs map[string]string) needs {
	var found needs
	seen := map[string]bool{".": true}
	var visit func(keyPrefix, dir string, config moduleConfig)
	visit = func(keyPrefix, dir string, config moduleConfig) {
		found.modules = append(found.modules, config)
		for _, call := range config.calls {
			key := keyPrefix + call.name
			target := dirs[key]
			if _, bundled := t.folder.record.Modules[key]; !bundled {
				if call.isLocal() {
					target = path.Join(dir, call.source)
				} else {
					found.remote = true
				}
			}
			// A loop of calls is for OpenTofu to refuse.
			if target != "" && !seen[target] && strings.Count(key, ".") < maxModuleDepth {
				seen[target] = true
				visit(key+".", target, scanModule(t.folder.resolve(target), t.job.Terraform))
			}
		}
	}
	visit("", ".", root)
	return found
}

const maxModuleDepth = 32

func (f *folder) resolve(dir string) string {
	if path.IsAbs(dir) {
		return dir
	}
	return f.path(dir)
}

func (f *folder) installedModules() map[string]string {
	dirs := map[string]string{}
	for _, entry := range f.readManifest().Modules {
		dirs[entry.Key] = entry.Dir
	}
	return dirs
}

// constraints is equal for equal sets of constraints, wherever each is written.
func (n needs) constraints() string {
	var all []string
	for _, module := range n.modules {
		all = append(all, module.constraints...)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "; ")
}

func (n needs) usesProviders() bool {
	return slices.ContainsFunc(n.modules, func(module moduleConfig) bool { return len(module.providers) > 0 })
}
