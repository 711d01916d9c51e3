package stack

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/sdk"
)

const readersAtOnce = 8

// readSteps has a step or a failure for each of the config's, but neither where
// a module has no source. Only validation goes on past that.
func (s *Stack) readSteps(ctx context.Context, r release.Release) ([]*Step, []error) {
	versions := map[*config.Module]string{}
	for module, pin := range r.Modules {
		versions[module] = pin.Version
	}
	steps, failures := make([]*Step, len(s.env.Config.Steps)), make([]error, len(s.env.Config.Steps))
	var group errgroup.Group
	group.SetLimit(readersAtOnce)
	for i, configured := range s.env.Config.Steps {
		read := func() error {
			steps[i], failures[i] = s.readStep(ctx, configured, r, versions)
			return nil
		}
		switch {
		case slices.ContainsFunc(configured.Modules, func(module *config.Module) bool { _, placed := r.Modules[module]; return !placed }):
		case s.latest == nil:
			group.Go(read)
		default:
			_ = read() // Later passes have most of their files already.
		}
	}
	_ = group.Wait()
	return steps, failures
}

func (s *Stack) readStep(ctx context.Context, configured *config.Step, r release.Release, versions map[*config.Module]string) (*Step, error) {
	step := &Step{Name: configured.Name, Config: configured, stack: s, input: render.Input{
		Config: s.env.Config, Step: configured, Backend: s.env.Description, Versions: versions,
		Modules: map[string]render.Module{}, Providers: map[string]render.SourceFile{},
	}}
	var diags diag.List
	for _, entry := range configured.Modules {
		module := &Module{Name: entry.Name, Config: entry, Pin: r.Modules[entry]}
		files, err := s.readModule(ctx, configured, module)
		diags.Include(entry.Source.Pos, err)
		step.Modules, step.input.Modules[entry.Name] = append(step.Modules, module), files
	}
	if err := diags.Err(); err != nil {
		return step, err
	}
	if configured.Type.Value != config.TypeTerraform {
		return step, nil
	}
	for _, name := range render.ProviderFiles(step.input.Modules) {
		for _, pin := range s.providerSources(step, r) {
			file, err := s.readSourceFile(ctx, pin, "providers/"+name)
			if errors.Is(err, sdk.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			step.input.Providers[name] = file
			break
		}
	}
	return step, nil
}

func (s *Stack) readModule(ctx context.Context, step *config.Step, module *Module) (render.Module, error) {
	if module.Config.External() {
		external, err := source.ParseExternal(module.Config.Source.Value, module.Pin.Ref)
		module.URL, module.dir, module.Pin.Ref = external.URL, external.Dir, external.Ref
		module.Pin.Version = external.Ref
		return render.Module{Location: sdk.Location{ModuleSource: external.Address}}, err
	}
	from := s.sources[module.Pin.Source]
	module.URL, module.dir = from.Config().URL.Value, module.Config.Dir(step)
	if from.Config().InRegistry() && s.runsTerraform(step) {
		return render.Module{}, diag.Errorf(module.Config.Source.Pos, "run the step with OpenTofu, or take the module from a git repository",
			"step %s runs Terraform, which cannot read modules from %s", step.Name, module.URL)
	}
	revision, err := from.Revision(ctx, module.Pin.Ref)
	if err != nil {
		return render.Module{}, err
	}
	contents, err := from.ReadTop(ctx, revision, module.dir, func(name string) bool { return render.Reads(name, step) })
	if errors.Is(err, sdk.ErrNotFound) {
		return render.Module{}, diag.Errorf(module.Config.Source.Pos, "give the module a lower version, or step over the release with the source's skip_versions",
			"release %s of %s cannot supply the module %q: %v", module.Pin.Version, module.URL, module.Config.Source.Value, err)
	} else if err != nil {
		return render.Module{}, err
	}
	read := render.Module{Files: map[string]render.SourceFile{}}
	for name, content := range contents {
		read.Files[name] = render.SourceFile{Name: fileName(from, module.Pin.Ref, path.Join(module.dir, name)), Content: content}
	}
	read.Location, err = from.Locate(ctx, module.Pin.Ref, module.dir)
	return read, err
}

func (s *Stack) runsTerraform(step *config.Step) bool {
	return step.Type.Value == config.TypeTerraform && (s.env.Config.ToolOf(step).Kind == tools.Terraform || strings.HasPrefix(step.Tool.Value, string(tools.Terraform)))
}

// providerSources says where to look for a provider file: a local source
// first, then the step's own sources, then the others, each from the last.
func (s *Stack) providerSources(step *Step, r release.Release) []release.Pin {
	pins, own := slices.Clone(r.Sources), map[int]bool{}
	for _, module := range step.Modules {
		if i := module.Pin.Source; i >= 0 && (!own[i] || module.Pin.After(pins[i])) {
			pins[i], own[i] = module.Pin, true
		}
	}
	rank := func(pin release.Pin) int {
		switch {
		case s.sources[pin.Source].Config().Local():
			return 0
		case own[pin.Source]:
			return 1
		}
		return 2
	}
	slices.SortFunc(pins, func(a, b release.Pin) int { return cmp.Or(rank(a)-rank(b), b.Source-a.Source) })
	return pins
}

func (s *Stack) readSourceFile(ctx context.Context, pin release.Pin, file string) (render.SourceFile, error) {
	from := s.sources[pin.Source]
	revision, err := from.Revision(ctx, pin.Ref)
	if err != nil {
		return render.SourceFile{}, err
	}
	content, err := from.ReadFile(ctx, revision, file)
	return render.SourceFile{Name: fileName(from, pin.Ref, file), Content: content}, err
}

// fileName is what messages call a file of a source.
func fileName(from *source.Source, ref, file string) string {
	url := strings.TrimSuffix(from.Config().URL.Value, "/")
	if from.Config().Local() {
		return url + "/" + file
	}
	return url + "@" + ref + "/" + file
}
