package unit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/environment/store"
	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

const sensitiveOverride = "~terrace_override.tf.json"

// folder is all of a unit that does not depend on other units.
type folder struct {
	*origin
	unit *project.Unit
	// tree is what the unit runs on, and keyed the part of it in its execution key.
	tree, keyed source.Tree
	// files are laid over its folder.
	files   bundle.Files
	outline hclfile.Module
	// code holds the files of the root module and of the local modules that it calls, by path.
	code map[string][]byte
	// variables is a map that still holds the unit's references.
	variables *value.Value
	settings  executor.UnitSettings
	// state is empty for a unit that has the environment's backend.
	state stateAddress
	// cluster is the one that its variables or its source's login were read from, if any.
	cluster placement.ClusterIdentity
}

func (s *Set) folder(ctx context.Context, u *project.Unit) (*folder, error) {
	return s.folders.Get(u.Name, func() (f *folder, err error) {
		f = &folder{unit: u, files: bundle.Files{}, code: map[string][]byte{}, settings: s.settings(u)}
		if f.origin, err = s.origin(ctx, u.Source); err != nil {
			return nil, err
		}
		if f.variables, err = s.variables(ctx, u); err != nil {
			return nil, err
		}
		if readsInputsFromStore(u) {
			if f.cluster, err = s.env.Store(store.Config(s.Store)).Cluster(ctx); err != nil {
				return nil, at(u.Pos, err)
			}
		}
		for _, stage := range []func(context.Context, *folder) error{s.readRoot, s.addVarFiles, s.pick, s.guardOutputs, s.chooseBackend} {
			if err := stage(ctx, f); err != nil {
				return nil, at(u.Source.Path.Pos, err)
			}
		}
		return f, nil
	})
}

// readsInputsFromStore leaves out secret files, which are read where the unit runs.
func readsInputsFromStore(u *project.Unit) bool {
	return len(u.VarsFrom) > 0 || u.Source.Credentials != nil || u.Source.ArgoCDCredentials ||
		slices.ContainsFunc(u.Vars, func(v project.Var) bool { return v.From != nil })
}

func (s *Set) settings(u *project.Unit) executor.UnitSettings {
	settings := executor.UnitSettings{
		Checkout: worker.Checkout{Workspace: u.Workspace, Passthrough: slices.Sorted(slices.Values(u.Passthrough))},
		Secrets:  map[string]string{},
	}
	for name, parameter := range u.Secrets {
		settings.Secrets[name] = parameter.Value
	}
	for _, mapping := range u.Mappings {
		settings.Files = append(settings.Files, executor.SecretFile{Secret: refOf(mapping.Object), Key: mapping.Key, Home: mapping.Home, Path: mapping.Path})
	}
	if u.CLIConfig != nil {
		settings.CLIConfig = new(refOf(*u.CLIConfig))
	}
	if settings.CLIConfig != nil || len(settings.Files) > 0 {
		settings.Store = store.Config(s.Store)
	}
	return settings
}

func (f *folder) dir() string { return f.unit.Source.Path.Value }

func (f *folder) terraform() bool { return f.unit.Tool.Kind == tools.Terraform }

// readRoot outlines the root module, with the main.tf that its template makes.
func (s *Set) readRoot(ctx context.Context, f *folder) error {
	code, err := f.ReadTop(ctx, f.revision.ID, f.dir(), func(name string) bool {
		return hclfile.IsLoaded(name) || f.unit.Controller && name == templateFile
	})
	if errors.Is(err, sdk.ErrNotFound) || err == nil && len(code) == 0 {
		return diag.Errorf(f.unit.Source.Path.Pos, "name the folder that holds the root module", "%s has no .tf files in %s", f.Config().URL.Value, f.dir())
	} else if err != nil {
		return err
	}
	if template, found := code[templateFile]; found {
		if code[mainFile], err = renderTemplate(path.Join(f.dir(), templateFile), template, f.variables); err != nil {
			return err
		}
		f.files[mainFile] = bundle.File{Content: code[mainFile]}
	}
	if err := f.addCode(f.dir(), code); err != nil {
		return err
	}
	f.outline = hclfile.ScanFiles("", code, f.terraform())
	return f.readModules(ctx, f.dir(), f.outline, map[string]bool{f.dir(): true})
}

func (f *folder) addCode(dir string, files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := hclfile.Check(path.Join(dir, name), files[name]); err != nil {
			return err
		}
		f.code[path.Join(dir, name)] = files[name]
	}
	return nil
}

// readModules adds the code of the local modules that a folder calls, and so on from each of them.
func (f *folder) readModules(ctx context.Context, dir string, caller hclfile.Module, seen map[string]bool) error {
	for _, call := range caller.Calls {
		if !call.IsLocal() {
			continue
		}
		module := path.Join(dir, call.Source)
		if !filepath.IsLocal(module) {
			return diag.Errorf(f.unit.Source.Path.Pos, "move the module into it", "%s calls the module %s, which leaves the source", dir, call.Source)
		}
		if seen[module] {
			continue
		}
		seen[module] = true
		code, err := f.ReadTop(ctx, f.revision.ID, module, hclfile.IsLoaded)
		if errors.Is(err, sdk.ErrNotFound) {
			return diag.Errorf(f.unit.Source.Path.Pos, "correct its source", "%s calls the module %s, and there is no such folder", dir, call.Source)
		} else if err != nil {
			return err
		}
		if err := f.addCode(module, code); err != nil {
			return err
		}
		if err := f.readModules(ctx, module, hclfile.ScanFiles("", code, f.terraform()), seen); err != nil {
			return err
		}
	}
	return nil
}

// guardOutputs checks the declared outputs against the module's. It has the tool
// treat those declared sensitive as such, so that no plan or log shows them.
func (s *Set) guardOutputs(_ context.Context, f *folder) error {
	var diags diag.List
	marked := map[string]map[string]bool{}
	for _, declared := range f.unit.Outputs {
		switch sensitive, exists := f.outline.Outputs[declared.Name]; {
		case f.outline.Broken:
		case !exists:
			diags.Add(declared.Pos, fmt.Sprintf("%s has no output %q", f.dir(), declared.Name), words.Suggest(declared.Name, slices.Sorted(maps.Keys(f.outline.Outputs))))
		case sensitive && !declared.Sensitive:
			diags.Add(declared.Pos, fmt.Sprintf("output %s is sensitive in %s, and is not declared so", declared.Name, f.dir()), "add sensitive: true")
		case declared.Sensitive && !sensitive:
			marked[declared.Name] = map[string]bool{"sensitive": true}
		}
	}
	if err := diags.Err(); err != nil {
		return err
	}
	if len(marked) == 0 {
		return nil
	}
	override, err := json.Marshal(map[string]map[string]map[string]bool{"output": marked})
	f.files[sensitiveOverride] = bundle.File{Content: override}
	return err
}
