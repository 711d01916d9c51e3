package worker

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
)

// needs is what a tree of modules asks of init.
type needs struct {
	modules []hclfile.Module
	// remote says that some module has to be fetched by OpenTofu.
	remote bool
	// movable are the keys of those whose source can give other files tomorrow.
	movable []string
}

// findNeeds reads the root and the modules that it calls. dirs gives the folders
// of installed modules by key; an installed module that it lacks is passed over.
func (t *tofu) findNeeds(root hclfile.Module, dirs map[string]string) needs {
	var found needs
	// A folder is visited for each call of it, since what it calls is fetched for each.
	open := map[string]bool{".": true}
	scanned := map[string]hclfile.Module{}
	scan := func(dir string) hclfile.Module {
		if _, known := scanned[dir]; !known {
			scanned[dir] = hclfile.ScanFolder(t.folder.resolve(dir), t.job.Terraform)
		}
		return scanned[dir]
	}
	var visit func(keyPrefix, dir string, config hclfile.Module)
	visit = func(keyPrefix, dir string, config hclfile.Module) {
		found.modules = append(found.modules, config)
		for _, call := range config.Calls {
			key := keyPrefix + call.Name
			target := dirs[key]
			if _, bundled := t.folder.record.Modules[key]; !bundled {
				if call.IsLocal() {
					target = path.Join(dir, call.Source)
				} else {
					found.remote = true
				}
				if !call.IsLocal() && !isImmutable(call) {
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
		all = append(all, module.Constraints...)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "; ")
}

func (n needs) usesProviders() bool { return len(n.providers()) > 0 }

func (n needs) providers() (all []string) {
	for _, module := range n.modules {
		all = append(all, module.Providers...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// refusal is that of a module with a file past HCL's limits.
func (n needs) refusal() error {
	for _, module := range n.modules {
		if module.Refusal != nil {
			return module.Refusal
		}
	}
	return nil
}
