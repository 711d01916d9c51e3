package stack

import (
	"context"
	"maps"

	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// SensitiveVariables names the variables that one of the step's modules declares as sensitive.
func (s *Step) SensitiveVariables(module string) []string {
	return s.input.Modules[module].SensitiveVariables()
}

// readDeclarations gives a rendering the files of an external module, which say what is sensitive.
func (r *Rendered) readDeclarations(ctx context.Context, module *Module, fetched Fetched) error {
	contents, err := fetched.from.ReadTop(ctx, fetched.Revision, module.dir, func(name string) bool { return render.Reads(name, r.step.Config) })
	if err != nil {
		return err
	}
	files := map[string]render.SourceFile{}
	for name, content := range contents {
		files[name] = render.SourceFile{Name: name, Content: content}
	}
	r.declarations.Modules = maps.Clone(r.declarations.Modules)
	r.declarations.Modules[module.Name] = render.Module{Files: files}
	return nil
}

// LearnSensitive makes secrets of what the step passes to sensitive variables, and of the texts around short secrets.
func (r *Rendered) LearnSensitive() {
	secrets := r.step.stack.env.Secrets
	secrets.AddParts(r.Secrets...)
	render.LearnSensitive(r.declarations, r.Files, secrets)
}

// WithoutSensitive returns the step's files with a marker for each input of a
// sensitive variable, and for each secret that a masker would miss.
func (r *Rendered) WithoutSensitive(facts render.Facts) (bundle.Files, error) {
	if !r.HasUnmaskable {
		return render.HideSensitive(r.declarations, r.Files), nil
	}
	files, err := render.WithoutUnmaskable(r.step.input, r.withOutputsRead(facts))
	if err != nil {
		return nil, err
	}
	return render.HideSensitive(r.declarations, files), nil
}
