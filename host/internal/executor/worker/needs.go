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
	// movable are the keys of those whose source can give other files tomorrow.
	movable []string
}

// findNeeds reads the root and the modules that it calls. dirs gives the folders
// of installed modules by key; an installed module that it lacks is passed over.
func (t *tofu) findNeeds(root moduleConfig, dirs map[string]string) needs {
	var found needs
	// A folder is visited for each call of it, since what it calls is fetched for each.
	open := map[string]bool{".": true}
	scanned := map[string]moduleConfig{}
	scan := func(dir string) moduleConfig {
		if _, known := scanned[dir]; !known {
			scanned[dir] = scanModule(t.folder.resolve(dir), t.job.Terraform)
		}
		return scanned[dir]
	}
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
				if !call.isLocal() && !call.isImmutable() {
					found.movable = append(found.movable, key)
				}
			}
			// A loop of calls is for OpenTofu to refuse.
			if target != "" && !open[target] && strings.Count(key, ".") < maxModuleDepth && len(found.modules) < maxModuleCalls {
				open[target] = true
				visit(key+".", target, scan(target))
				open[target] = false
			}
		}
	}
	visit("", ".", root)
	return found
}

const (
	maxModuleDepth = 32
	maxModuleCalls = 100_000
)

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

func (n needs) usesProviders() bool { return len(n.providers()) > 0 }

func (n needs) providers() (all []string) {
	for _, module := range n.modules {
		all = append(all, module.providers...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// refusal is that of a module with a file past HCL's limits.
func (n needs) refusal() error {
	for _, module := range n.modules {
		if module.refusal != nil {
			return module.refusal
		}
	}
	return nil
}
